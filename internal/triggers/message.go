package triggers

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"mime"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/wophost/wophost/internal/clip"
	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/fair"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/workflow"
)

// message is a request whose signature was good, with its body read.
type message struct {
	header http.Header
	body   expr.Value
	// members is nil unless the body is an object.
	members expr.Values
	// damaged says what is wrong with each member that was left out of the body.
	// That matters only if something reads it.
	damaged map[string]error
	isForm  bool
	// tenant names whose turn a long expression takes.
	tenant string
}

var errEmpty = fault.New(fault.EnvelopeInvalid, "the message is empty, so no run was started; send a JSON object of the run's inputs")

func invalid(format string, args ...any) error {
	return fault.New(fault.Validation, fmt.Sprintf(format, args...))
}

func readMessage(header http.Header, body []byte, verify string) (message, error) {
	m := message{header: header}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), body)
	if text = bytes.TrimSpace(text); err != nil || len(text) == 0 {
		return m, errEmpty
	}
	// curl calls whatever it posts a form.
	if isForm(header) && bytes.ContainsRune(text, '=') && !strings.ContainsRune(`{["`, rune(text[0])) {
		fields, err := url.ParseQuery(string(text))
		if err != nil {
			return m, invalid("the message is not a valid form")
		}
		if wrapsJSON := verify == verifyGitHub || verify == verifySlack; !wrapsJSON || len(fields) > 1 || !fields.Has("payload") {
			m.readFields(fields)
			return m, nil
		}
		text = []byte(fields.Get("payload"))
	}
	if err := m.readJSON(text); err != nil {
		return m, invalid("the message %v", err)
	}
	if len(m.damaged) == 0 && slices.Contains([]string{`{}`, `[]`, `""`, `null`}, string(m.body.Real)) {
		return m, errEmpty
	}
	return m, nil
}

func isForm(header http.Header) bool {
	media, _, _ := mime.ParseMediaType(header.Get("Content-Type")) // What cannot be read is no form.
	return media == "application/x-www-form-urlencoded"
}

// readFields makes a list of a field that is given more than once.
func (m *message) readFields(fields url.Values) {
	m.members, m.damaged, m.isForm = expr.Values{}, map[string]error{}, true
	for name, texts := range fields {
		var values []expr.Value
		for _, text := range texts {
			values = append(values, expr.String(text))
		}
		switch {
		case !utf8.ValidString(name + strings.Join(texts, " ")):
			m.damaged[name] = errors.New("is not valid UTF-8")
		case len(values) == 1:
			m.members[name] = values[0]
		default:
			m.members[name] = expr.Array(values)
		}
	}
	m.body = m.members.Object()
}

func (m *message) readJSON(text []byte) error {
	whole, err := expr.ReadJSON(text)
	if err == nil {
		m.body = expr.Plain(whole)
		m.members, _ = m.body.Members() // Only an object has any.
		return nil
	}
	if !m.salvage(text) {
		return err
	}
	m.body = m.members.Object()
	return nil
}

// salvage takes the sound members of an object in which others are repeated,
// too deep or not UTF-8. It reports whether the text was an object at all.
func (m *message) salvage(text []byte) bool {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if opening, err := decoder.ReadToken(); err != nil || opening.Kind() != '{' {
		return false
	}
	m.members, m.damaged = expr.Values{}, map[string]error{}
	for decoder.PeekKind() != '}' {
		token, err := decoder.ReadToken()
		if err != nil {
			return false
		}
		name := token.String()
		raw, err := decoder.ReadValue()
		if err != nil {
			return false
		}
		// The brackets stand for the object, which counts toward the depth.
		wrapped, err := expr.ReadJSON(slices.Concat([]byte("["), raw, []byte("]")))
		if _, repeated := m.members[name]; repeated || m.damaged[name] != nil {
			err = errors.New("is given more than once")
		}
		if err != nil {
			m.damaged[name] = err
			delete(m.members, name)
		} else {
			m.members[name] = expr.Plain(wrapped[1 : len(wrapped)-1])
		}
	}
	_, closeErr := decoder.ReadToken()
	_, err := decoder.ReadToken()
	return closeErr == nil && errors.Is(err, io.EOF)
}

// text is the string at a path of the body, or empty.
func (m message) text(path ...string) string {
	if v, _ := m.body.At(path...); v.Real.Kind() == '"' {
		return v.Text()
	}
	return ""
}

// checkDamage refuses the message if the workflow or its trigger reads a member that was left out.
func (m message) checkDamage(wf *workflow.Workflow, hook workflow.Webhook) error {
	for _, name := range slices.Sorted(maps.Keys(m.damaged)) {
		if hook.Inputs == nil && wf.Takes(name) || slices.ContainsFunc(hook.Reads, func(read expr.Reference) bool {
			return read.Path[0] == workflow.MessageBody && (len(read.Path) == 1 || read.Path[1] == name)
		}) {
			return invalid("the message's member %q %v", clip.Bytes(name, 80), m.damaged[name])
		}
	}
	return nil
}

// Whoever read these in a run could send the message again, or act as its sender.
var credentialHeader = regexp.MustCompile(`(?i)signature|hmac|authorization|cookie|token|api-?key`)

// scope is what a trigger's expressions see.
func (m message) scope(wf *workflow.Workflow, hook workflow.Webhook) *messageScope {
	headers := expr.Values{}
	add := func(name string) {
		if values := m.header.Values(name); len(values) > 0 && !credentialHeader.MatchString(name) {
			headers[name] = expr.String(strings.Join(values, ", "))
		}
	}
	for name := range m.header {
		add(strings.ToLower(name))
	}
	// A header's name has no case, so it is found as the author wrote it.
	for _, read := range hook.Reads {
		if read.Path[0] == workflow.MessageHeaders && len(read.Path) > 1 {
			add(read.Path[1])
		}
	}
	body := m.body
	// The reason for a refusal is kept, and could quote what was meant for a sensitive variable.
	if slices.ContainsFunc(wf.Variables, func(v workflow.Variable) bool { return v.Sensitive }) {
		body = expr.Sensitive(body.Real)
	}
	return &messageScope{expr.Values{workflow.MessageBody: body, workflow.MessageHeaders: headers.Object()}, fair.Computation{Tenant: m.tenant}}
}

type messageScope struct {
	values expr.Values
	work   fair.Computation
}

func (s *messageScope) Variable(name string) (expr.Value, bool) {
	v, ok := s.values[name]
	return v, ok
}

func (*messageScope) Outputs(string) (expr.Values, bool) { return nil, false }
func (s *messageScope) Run() expr.Run                    { return expr.Run{Pacer: s} }

// Pace implements expr.Pacer.
func (s *messageScope) Pace() { _ = s.work.Pace(context.Background()) } // that context never ends

// isWanted evaluates the trigger's when.
func (m message) isWanted(wf *workflow.Workflow, hook workflow.Webhook) (bool, error) {
	if hook.When == nil {
		return true, nil
	}
	scope := m.scope(wf, hook)
	defer scope.work.Rest()
	wanted, err := hook.When.Holds(scope, nil)
	if err != nil {
		return false, invalid("the trigger's when: %v", err)
	}
	return wanted, nil
}

func (m message) inputs(wf *workflow.Workflow, hook workflow.Webhook) (jsontext.Value, error) {
	given, hint := m.body, "; the trigger's inputs can name it, as in {items: body}"
	if hook.Inputs != nil {
		scope := m.scope(wf, hook)
		computed, err := hook.Inputs.Eval(scope, nil)
		scope.work.Rest()
		if err != nil {
			return nil, invalid("the trigger's inputs: %v", err)
		}
		given, hint = expr.Plain(computed.Real), ""
	}
	members, err := given.Members()
	if err != nil {
		return nil, invalid("a run's inputs must be an object, not %s%s", expr.Describe(given.Real), hint)
	}
	inputs := wf.FromSender(members)
	if m.isForm {
		wf.FromForm(inputs)
	} else if len(inputs) == len(members) {
		return given.Real, nil
	}
	return inputs.Object().Real, nil
}
