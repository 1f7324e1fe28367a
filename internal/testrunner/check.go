package testrunner

import (
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/wophost/wophost/internal/identity"
	"github.com/wophost/wophost/internal/nodes"
	"github.com/wophost/wophost/internal/workflow"
	"github.com/wophost/wophost/internal/workflow/document"
)

// defaultStart is fixed, so that a test gives the same result on any day.
var defaultStart = time.Date(2030, time.January, 7, 9, 0, 0, 0, time.UTC)

// verbs gives each kind of step the other keys that it takes.
var verbs = map[string][]string{
	"pass": nil, "cancel": nil, "expect": nil,
	"accept": {"by", "item", "comment", "with", "refused"},
	"reject": {"by", "item", "comment", "with", "refused"},
	"refine": {"by", "item", "comment", "with", "refused"},
	"edit":   {"by", "item", "comment", "with", "refused", "artifact"},
	"ask":    {"by", "item", "comment", "refused"},
	"answer": {"by", "item", "value", "refused"},
	"post":   {"item", "value", "refused"},
}

// checker holds a decoded test file against its workflows, and spells each name in it as observations do.
type checker struct {
	*File
	report *document.Report
}

// nameOf is a node's id, after that of its workflow if that is a child.
func (f *File) nameOf(wf *workflow.Workflow, nodeID string) string {
	if wf.ID == f.Workflows[0].ID {
		return nodeID
	}
	return wf.ID + "/" + nodeID
}

func (c *checker) check(root *document.Item) {
	c.nodes = map[string]*workflow.Node{}
	for _, wf := range c.Workflows {
		for _, node := range wf.Nodes {
			c.nodes[c.nameOf(wf, node.ID)] = node
		}
	}
	c.checkPeople(root.Get("people"))
	c.spec.Responses = c.checkResponses(root.Get("responses"), c.spec.Responses)
	if cases := root.Get("cases"); cases.Kind() == '[' && len(c.spec.Cases) == 0 {
		c.report.Add(cases.At(), "a test file needs at least one case")
	}
	named := map[string]bool{}
	for i := range c.spec.Cases {
		spec := &c.spec.Cases[i]
		if spec.Item == nil {
			continue
		}
		if named[spec.Name] && spec.Name != "" {
			c.report.Add(spec.Item.At("name"), "an earlier case has this name")
		}
		named[spec.Name] = true
		c.checkCase(spec)
	}
}

func (c *checker) checkPeople(people *document.Item) {
	ids := slices.Sorted(maps.Keys(c.spec.People))
	c.people.absent = map[string][]string{}
	for _, id := range ids {
		person := c.spec.People[id]
		if !identity.IsName(id) {
			c.report.Add(people.At(id), "this cannot be a person's id")
		}
		c.people.members = append(c.people.members, identity.Member{Identity: identity.Identity{ID: id}, Email: person.Email, Groups: person.Groups, Roles: person.Roles})
		c.people.absent[id] = person.StandsInFor
		for _, away := range person.StandsInFor {
			if !slices.Contains(ids, away) {
				c.report.Unknown(people.At(id, "standsInFor"), "person", away, ids)
			}
		}
	}
}

// node gives the full name of a node. That of a child may go by its id alone, if no other has it.
func (c *checker) node(at document.Place, name string) string {
	if name = strings.TrimPrefix(name, c.Workflows[0].ID+"/"); c.nodes[name] != nil {
		return name
	}
	var meant, known []string
	for _, full := range slices.Sorted(maps.Keys(c.nodes)) {
		if known = append(known, full); c.nodes[full].ID == name {
			meant = append(meant, full)
		}
	}
	switch len(meant) {
	case 1:
		return meant[0]
	case 0:
		c.report.Unknown(at, "node", name, known)
	default:
		c.report.Add(at, "%s could mean %s; write one of those", document.Quote(name), strings.Join(meant, " or "))
	}
	return ""
}

// caller is node for one that must make calls.
func (c *checker) caller(at document.Place, name string) string {
	full := c.node(at, name)
	if node := c.nodes[full]; node != nil {
		if _, calls := node.Step.(nodes.Performer); !calls {
			c.report.Add(at, "%s is a %s, which makes no call", document.Quote(name), node.TypeID)
		}
	}
	return full
}

func (c *checker) checkResponses(item *document.Item, byName map[string][]responseSpec) map[string][]responseSpec {
	byFullName := map[string][]responseSpec{}
	for _, member := range item.Members() {
		name, responses := c.caller(member.At(), member.Key), byName[member.Key]
		if name != "" && byFullName[name] != nil {
			c.report.Add(member.At(), "this node has responses already")
		}
		byFullName[name] = responses
		for _, r := range responses {
			if r.Item == nil {
				continue
			}
			c.checkContent(r.Item, r.messageSpec)
			c.checkOrigin(r.Item.Get("when"))
			if r.Item.Get("status") != nil && (r.Status < 200 || r.Status > 599) {
				c.report.Add(r.Item.At("status"), "a status is from 200 to 599; for no response, write fail: timeout")
			}
			if r.Fail != "" && (r.Status != 0 || r.Headers != nil || r.Body != nil || r.Text != nil) {
				c.report.Add(r.Item.At("fail"), "a call that fails gets no response, so leave out its status, headers and body")
			}
		}
	}
	return byFullName
}

func (c *checker) checkContent(item *document.Item, content messageSpec) {
	if content.Body != nil && content.Text != nil {
		c.report.Add(item.At("text"), "give body, which is sent as JSON, or text, which is sent as it is")
	}
	for name, value := range content.Headers {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			c.report.Add(item.At("headers", name), "this is not a valid header")
		}
	}
}

func (c *checker) checkCase(spec *caseSpec) {
	if spec.start = defaultStart; spec.Now != "" {
		var err error
		if spec.start, err = time.Parse(time.RFC3339, spec.Now); err != nil || spec.start.Year() < 2000 || spec.start.Year() > 2200 {
			c.report.Add(spec.Item.At("now"), "must be an RFC 3339 time from 2000 to 2200, such as 2030-01-31T09:00:00Z")
		}
	}
	c.checkStart(spec)
	spec.Responses = c.checkResponses(spec.Item.Get("responses"), spec.Responses)
	for i := range spec.Steps {
		if spec.Steps[i].Item != nil {
			c.checkStep(&spec.Steps[i])
		}
	}
	if expect := spec.Item.Get("expect"); expect.Kind() == '{' {
		if c.checkExpect(expect); expect.Get("outcome") == nil {
			c.report.Add(expect.At(), "the key \"outcome\" is missing")
		}
	}
}

func (c *checker) checkStart(spec *caseSpec) {
	if spec.Trigger == "" && spec.Message == nil {
		return
	}
	if spec.Inputs != nil || spec.StartedBy != "" {
		c.report.Add(spec.Item.At(), "a trigger starts this case, so it takes no inputs and no startedBy")
	}
	var ids []string
	var chosen []workflow.Trigger
	for _, trigger := range c.Workflows[0].Triggers {
		if trigger.Type == workflow.TriggerManual {
			continue
		}
		if ids = append(ids, trigger.ID); trigger.ID == spec.Trigger || spec.Trigger == "" && trigger.Type == workflow.TriggerWebhook {
			chosen = append(chosen, trigger)
		}
	}
	switch {
	case len(chosen) == 0 && spec.Trigger != "":
		c.report.Unknown(spec.Item.At("trigger"), "trigger", spec.Trigger, ids)
	case len(chosen) == 0:
		c.report.Add(spec.Item.At("message"), "the workflow has no webhook trigger")
	case len(chosen) > 1:
		c.report.Add(spec.Item.At("message"), "the workflow has several webhook triggers; name one with the key trigger")
	case (chosen[0].Type == workflow.TriggerWebhook) != (spec.Message != nil):
		c.report.Add(spec.Item.At("trigger"), "a webhook trigger needs a message, and no other takes one")
	default:
		spec.Trigger = chosen[0].ID
	}
	if spec.Message != nil {
		c.checkContent(spec.Item.Get("message"), *spec.Message)
	}
}

func (c *checker) checkStep(step *stepSpec) {
	for _, member := range step.Item.Members() {
		if _, isVerb := verbs[member.Key]; isVerb && step.verb == "" {
			step.verb = member.Key
		}
	}
	if step.verb == "" {
		c.report.Add(step.Item.At(), "a step needs one of: %s", strings.Join(slices.Sorted(maps.Keys(verbs)), ", "))
		return
	}
	for _, member := range step.Item.Members() {
		if _, isVerb := verbs[member.Key]; isVerb && member.Key != step.verb {
			c.report.Add(member.At(), "a step does one thing; start another for %s", member.Key)
		} else if !isVerb && !slices.Contains(verbs[step.verb], member.Key) {
			c.report.Add(member.At(), "%s takes no %s", step.verb, document.Quote(member.Key))
		}
	}
	if key := map[string]string{"edit": "artifact", "answer": "value", "post": "value"}[step.verb]; key != "" && step.Item.Get(key) == nil {
		c.report.Add(step.Item.At(), "%s needs the key %q", step.verb, key)
	}
	if refused := step.Item.Get("refused"); refused != nil && slices.Contains([]string{"", "true", "false"}, step.Refused) {
		c.report.Add(refused.At(), "give some words of the refusal, so that one for another reason does not pass")
	}
	if _, known := c.spec.People[step.By]; step.By != "" && !known {
		c.report.Add(step.Item.At("by"), "%s; everyone who decides is listed under people", document.Unknown("person", step.By, slices.Sorted(maps.Keys(c.spec.People))))
	}
	switch object := step.Item.Get(step.verb); step.verb {
	case "pass":
		var err error
		if step.span, err = nodes.ParseSpan(step.Pass); err != nil {
			c.report.Add(object.At(), "%v", err)
		}
	case "cancel":
		if !step.Cancel {
			c.report.Add(object.At(), "write cancel: true, or leave the step out")
		}
	case "expect":
		if c.checkExpect(object); object.Kind() == '{' && len(object.Members()) == 0 {
			c.report.Add(object.At(), "this expects nothing")
		}
	case "post":
		step.node = c.caller(object.At(), object.Text())
	default:
		step.node = c.node(object.At(), object.Text())
	}
}

func (c *checker) checkExpect(expect *document.Item) {
	calls := expect.Get("calls")
	if calls.Kind() == '{' && len(calls.Members()) == 0 {
		c.report.Add(calls.At(), "this counts no node, so any calls would pass; for no calls, write []")
	}
	for _, count := range calls.Members() {
		count.Key = c.caller(count.At(), count.Key)
		document.Decode(count, new(int), c.report)
	}
	if calls != nil && calls.Kind() != '{' {
		document.Decode(calls, new([]callPattern), c.report)
	}
	for _, pattern := range slices.Concat(calls.Elements(), expect.Get("gates").Elements(), expect.Get("notes").Elements()) {
		c.checkOrigin(pattern)
	}
	for _, node := range expect.Get("nodes").Members() {
		if c.Workflows[0].Node(node.Key) == nil && c.node(node.At(), node.Key) != "" {
			c.report.Add(node.At(), "this node is a child's, so expect it under children")
		}
	}
}

// checkOrigin respells the parts of a pattern that can be written in several ways.
func (c *checker) checkOrigin(pattern *document.Item) {
	if node := pattern.Get("node"); node.Kind() == '"' {
		node.Become(document.String(c.node(node.At(), node.Text())))
	}
	if at := pattern.Get("at"); at != nil {
		if span, err := nodes.ParseSpan(at.JSON()); err != nil {
			c.report.Add(at.At(), "%v", err)
		} else {
			at.Become(document.String(spell(span)))
		}
	}
	if method := pattern.Get("method"); method.Kind() == '"' {
		method.Become(document.String(strings.ToUpper(method.Text())))
	}
	for _, header := range pattern.Get("headers").Members() {
		header.Key = strings.ToLower(header.Key)
		header.MakeText()
	}
	for _, field := range pattern.Get("query").Members() {
		for _, value := range append([]*document.Item{field}, field.Elements()...) {
			value.MakeText()
		}
	}
	for _, people := range []string{"to", "deciders", "approvedBy"} {
		slices.SortFunc(pattern.Get(people).Elements(), func(a, b *document.Item) int { return strings.Compare(a.Text(), b.Text()) })
	}
}
