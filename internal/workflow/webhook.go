package workflow

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/workflow/document"
)

// The names that a webhook trigger's expressions read.
const (
	MessageBody    = "body"
	MessageHeaders = "headers"
)

type webhookConfig struct {
	Verify string         `json:"verify" enum:"wophost stripe github shopify slack svix" doc:"Whose signature the sender makes. The default also takes Standard Webhooks and OpenWOP's."`
	When   string         `json:"when" doc:"An expression over body and headers. A message for which it is false starts no run."`
	Inputs *document.Item `json:"inputs" doc:"The run's inputs by name, each an expression over body and headers. The default is the body's members."`
}

// Webhook says how a webhook trigger reads its sender's messages.
type Webhook struct {
	// Verify names the sender's way of signing. It is empty for this host's own.
	Verify string
	// When is nil if every message starts a run.
	When *expr.Program
	// Inputs gives an object. It is nil if the inputs are the body's members.
	Inputs *expr.Template
	// Reads lists what the two read of MessageBody and MessageHeaders.
	Reads []expr.Reference
}

// buildWebhook needs the variables.
func (c *compiler) buildWebhook(item *document.Item) (hook Webhook) {
	var config webhookConfig
	if item == nil || item.Kind() == 'n' || !document.Decode(item, &config, &c.report) {
		return hook
	}
	if config.Verify != "wophost" {
		hook.Verify = config.Verify
	}
	if item.Get("when") != nil {
		if text := c.messageText(&hook, item.At("when"), asExpression(config.When)); len(text.Parts) == 1 {
			hook.When = text.Parts[0].Program
		} else if len(text.Parts) > 1 {
			c.report.Unsafe(item.At("when"), "this is one expression; leave out the ${ and }")
		}
	}
	if config.Inputs != nil {
		c.buildMessageInputs(&hook, config.Inputs)
	}
	return hook
}

func asExpression(source string) string {
	if source = strings.TrimSpace(source); strings.HasPrefix(source, "${") {
		return source
	}
	return "${" + source + "}"
}

// readsMessage tells a bare expression, such as body.data.id, from a constant, such as EUR.
var readsMessage = regexp.MustCompile(`^\s*(body|headers)\s*$|\b(body|headers)(\.[?\w]|\[)|\((body|headers)\)`)

func (c *compiler) buildMessageInputs(hook *Webhook, inputs *document.Item) {
	value := inputs.JSON()
	switch inputs.Kind() {
	case '"':
		value = expr.String(asExpression(inputs.Text())).Real
	case '{':
		members := expr.Values{}
		for _, member := range inputs.Members() {
			members[member.Key] = expr.Plain(member.JSON())
			if text := member.Text(); member.Kind() == '"' && !strings.Contains(text, "${") && readsMessage.MatchString(text) {
				members[member.Key] = expr.String(asExpression(text))
			}
		}
		c.checkMessageInputs(inputs)
		value = members.Object().Real
	default:
		c.report.Unsafe(inputs.At(), "must give each input's name and its expression, as in {orderId: body.id}")
	}
	var err error
	hook.Inputs, err = expr.CompileTemplate(value, func(source string, path []string) (*expr.Text, error) {
		return c.messageText(hook, inputs.At(path...), source), nil
	})
	if err != nil {
		c.report.Unsafe(inputs.At(), "%v", err)
	}
}

func (c *compiler) checkMessageInputs(inputs *document.Item) {
	var names []string
	for _, input := range c.wf.Inputs() {
		names = append(names, input.Name)
		if input.Required && input.Default == nil && inputs.Get(input.Name) == nil {
			c.report.Add(inputs.At(), "the variable %s is required, and nothing here gives it", document.Quote(input.Name))
		}
	}
	for _, member := range inputs.Members() {
		if !c.wf.Takes(member.Key) {
			c.report.Unknown(member.At(), "input", member.Key, names)
		}
	}
}

// messageText compiles a text whose expressions read only the message. It is empty after a mistake.
func (c *compiler) messageText(hook *Webhook, at document.Place, source string) *expr.Text {
	if count, bytes := expr.Measure(source); !c.admit(use{at: at}, count, bytes) {
		return &expr.Text{}
	}
	text, err := expr.CompileText(source)
	if err != nil {
		c.report.Unsafe(at, "%v", err)
		return &expr.Text{}
	}
	for _, part := range text.Parts {
		if part.Secret != "" {
			c.report.Unsafe(at, misplacedSecret)
			return &expr.Text{}
		}
		if part.Program == nil {
			continue
		}
		for _, read := range part.Program.References() {
			if read.Root != expr.Variables || read.Path[0] != MessageBody && read.Path[0] != MessageHeaders {
				c.report.Add(at, "a trigger reads only body and headers, not %s", document.Quote(read.String()))
				continue
			}
			hook.Reads = append(hook.Reads, read)
		}
	}
	return text
}

// FromSender makes a run's inputs of a message's members. A sender cannot leave
// a member out, so one that Seed would refuse, and that nothing reads, is dropped.
func (wf *Workflow) FromSender(members expr.Values) expr.Values {
	slips := wf.slipsFor(members)
	inputs := maps.Clone(members)
	maps.DeleteFunc(inputs, func(name string, _ expr.Value) bool {
		_, isConstant := wf.constants[name]
		return !wf.Takes(name) &&
			(wf.OnlyDeclared || isConstant || wf.variables[name] != nil || contains(wf.undeclared, name) || slips.meant(name) != "")
	})
	return inputs
}

// FromForm gives the inputs that came as a form's text the types that their variables declare.
func (wf *Workflow) FromForm(inputs expr.Values) {
	for name, v := range inputs {
		if !wf.Takes(name) || v.Real.Kind() != '"' {
			continue
		}
		spelt := jsontext.Value(strings.TrimSpace(v.Text()))
		switch kind := wf.variables[name].Type; {
		case kind == "string":
		case len(spelt) == 0:
			delete(inputs, name)
		case kind == "array":
			inputs[name] = expr.Array([]expr.Value{v})
		case slices.Contains([]string{"number", "boolean"}, kind) && spelt.IsValid():
			inputs[name] = expr.Plain(spelt)
		}
	}
}
