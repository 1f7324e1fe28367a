package console

import (
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/console/form"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/interrupt"
	"github.com/wophost/wophost/internal/rawjson"
)

// controls are the forms with which someone responds to an interrupt.
type controls struct {
	view interrupt.View
	// An approval has a form for each action that it offers. Decide takes both accept and reject.
	Decide, Edit, Refine, Ask *actionForm
	// Answers has a field for each question, or one for the whole resume value.
	Answers []*form.Field
}

// actionForm is the fields that go with one action.
type actionForm struct {
	// Used is set once it holds something that was typed.
	Used     bool
	Artifact *form.Field
	// Extra is what the gate's resumeSchema asks for besides.
	Extra   []*form.Field
	Comment *form.Field
}

const editedMember = "editedArtifactData"

// ownMembers are those of an approval's resume value that have their own controls.
var ownMembers = []string{"action", "feedback", "question", "refineFeedback", editedMember, "revision", gate.ReplacesMember, "decidedAt", "decidedBy", "voter"}

func extraFields(view interrupt.View) []*form.Field {
	fields := slices.DeleteFunc(form.FromSchema("extra", "", view.ResumeSchema).Fields, func(f *form.Field) bool {
		return slices.Contains(ownMembers, f.Key)
	})
	offerAnswer(fields, view.Answer)
	return fields
}

// offerAnswer starts the fields from what earlier approvers answered, so that agreeing takes no typing.
func offerAnswer(fields []*form.Field, answer jsontext.Value) {
	for _, member := range form.Members(answer) {
		switch at := slices.IndexFunc(fields, func(f *form.Field) bool { return f.Key == member.Name }); {
		case at < 0:
		case fields[at].Control == form.Group:
			offerAnswer(fields[at].Fields, member.Value)
		default:
			fields[at].Fill(member.Value)
		}
	}
}

func commentField(label string, required bool) *form.Field {
	return &form.Field{Name: "comment", Label: label, Control: form.Text, Required: required}
}

func newControls(view interrupt.View) *controls {
	c := &controls{view: view}
	switch {
	case !view.CanDecide:
	case view.Kind == gate.Approval:
		c.addActions()
	case view.Kind == gate.Clarification:
		for i, question := range view.Questions {
			field := form.FromSchema("answer."+strconv.Itoa(i), question.Question, question.Schema)
			field.Key, field.Required = question.ID, !question.Optional
			c.Answers = append(c.Answers, field)
		}
	default:
		schema := view.ResumeSchema
		if schema == nil {
			schema = jsontext.Value(`{"default":{}}`)
		}
		c.Answers = []*form.Field{form.FromSchema("answer", "Response", schema)}
		c.Answers[0].Required = true
	}
	form.ShareBudget(view.ID.Tenant, c.Answers...)
	for _, f := range []*actionForm{c.Decide, c.Edit} {
		if f != nil {
			form.ShareBudget(view.ID.Tenant, f.Fields()...)
		}
	}
	return c
}

func (c *controls) addActions() {
	if c.Offers(gate.ActionAccept) || c.Offers(gate.ActionReject) {
		c.Decide = &actionForm{Extra: extraFields(c.view), Comment: commentField("Comment", false)}
		c.Decide.Comment.Hint = c.CommentRule()
	}
	if c.Offers(gate.ActionEditAccept) {
		schema := c.view.ArtifactSchema
		if schema == nil {
			schema = rawjson.At(c.view.ResumeSchema, "properties", editedMember)
		}
		c.Edit = &actionForm{
			Artifact: form.FromValue("edit", "Content", c.view.Artifact, schema),
			Extra:    extraFields(c.view), Comment: commentField("Comment on your edit", slices.Contains(c.view.RequireComment, gate.ActionEditAccept)),
		}
	}
	if c.Offers(gate.ActionRefine) {
		c.Refine = &actionForm{Comment: commentField("What should change?", true)}
	}
	if c.Offers(gate.ActionAsk) {
		c.Ask = &actionForm{Comment: commentField("Your question", true)}
		c.Ask.Comment.Hint = "The request stays open."
	}
}

// CommentRule says when a plain decision needs a comment, if ever.
func (c *controls) CommentRule() string {
	switch accept, reject := slices.Contains(c.view.RequireComment, gate.ActionAccept), slices.Contains(c.view.RequireComment, gate.ActionReject); {
	case accept && reject:
		return "A comment is needed."
	case accept:
		return "A comment is needed to approve."
	case reject:
		return "A comment is needed to reject."
	}
	return ""
}

// Offers reports whether the gate takes an action.
func (c *controls) Offers(action string) bool { return slices.Contains(c.view.Actions, action) }

// Used reports whether any action's form holds something that was typed.
func (c *controls) Used() bool {
	return slices.ContainsFunc([]*actionForm{c.Decide, c.Edit, c.Refine, c.Ask}, func(f *actionForm) bool { return f != nil && f.Used })
}

// formFor never returns nil: the service is the one to refuse an action that is not offered.
func (c *controls) formFor(action string) *actionForm {
	f := map[string]*actionForm{
		gate.ActionAccept: c.Decide, gate.ActionReject: c.Decide,
		gate.ActionEditAccept: c.Edit, gate.ActionRefine: c.Refine, gate.ActionAsk: c.Ask,
	}[action]
	if f == nil {
		f = &actionForm{Comment: commentField("Comment", false)}
	}
	f.Used = true
	return f
}

// Fields are in the order of the page.
func (f *actionForm) Fields() (fields []*form.Field) {
	if f.Artifact != nil && f.Artifact.Control == form.Group {
		fields = f.Artifact.Fields
	} else if f.Artifact != nil {
		fields = []*form.Field{f.Artifact}
	}
	return slices.Concat(fields, f.Extra, []*form.Field{f.Comment})
}

// restore puts back what was typed. Fields drawn from an artifact cannot be filled from another's.
func (c *controls) restore(sent url.Values) {
	if c.view.Kind != gate.Approval {
		form.Restore(sent, c.Answers...)
		return
	}
	f := c.formFor(sent.Get("action"))
	if c.isCurrent(sent) {
		form.Restore(sent, f.Fields()...)
	} else {
		form.Restore(sent, append(slices.Clip(f.Extra), f.Comment)...)
	}
}

func (c *controls) isCurrent(sent url.Values) bool {
	return sent.Get("revision") == strconv.Itoa(c.view.Revision)
}

var errSettled = fault.New(fault.InterruptAlreadyResolved, "this was settled before your response arrived")

// resumeValue turns a form into what the API takes.
func (c *controls) resumeValue(sent url.Values) (jsontext.Value, error) {
	switch {
	case c.view.Outcome != gate.Pending:
		return nil, errSettled
	case !c.view.CanDecide:
		return nil, fault.New(fault.Forbidden, "your response was not recorded")
	case c.view.Kind == gate.Approval:
		return c.decision(sent)
	}
	answers := form.ReadAll(c.Answers, sent)
	switch err := form.Mistakes(c.Answers...); {
	case err != nil:
		return nil, err
	case len(answers) == 0:
		return nil, fault.New(fault.Validation, "fill in an answer first")
	case c.view.Kind != gate.Clarification:
		return answers[0].Value, nil
	}
	list := make([]jsontext.Value, len(answers))
	for i, answer := range answers {
		list[i] = form.Object(form.Member{Name: "id", Value: form.Quote(answer.Name)}, form.Member{Name: "answer", Value: answer.Value})
	}
	return json.Marshal(map[string][]jsontext.Value{"answers": list})
}

func (c *controls) decision(sent url.Values) (jsontext.Value, error) {
	if !c.isCurrent(sent) {
		c.restore(sent)
		return nil, fault.New(fault.VersionConflict, "someone edited this while you were reading, so your response was not recorded; look it over again")
	}
	action := sent.Get("action")
	f := c.formFor(action)
	members := form.ReadAll(f.Extra, sent)
	if action == gate.ActionReject {
		// What an approval needs must not stand in the way of refusing one.
		form.Excuse(f.Extra...)
	}
	add := func(name string, value jsontext.Value) {
		if value != nil {
			members = append(members, form.Member{Name: name, Value: value})
		}
	}
	add("action", form.Quote(action))
	add("revision", jsontext.Value(strconv.Itoa(c.view.Revision)))
	if c.view.ResumeSchema != nil {
		// Empty unless the box is ticked: fields that a default filled, or an old page, must set nobody's vote aside.
		add(gate.ReplacesMember, form.Quote(sent.Get(gate.ReplacesMember)))
	}
	switch comment := f.Comment.Read(sent); {
	case comment == nil && slices.Contains(c.view.RequireComment, action):
		f.Comment.Problem = "is required"
	case comment == nil:
	case action == gate.ActionAsk:
		add("question", comment)
	case action == gate.ActionRefine:
		add("refineFeedback", form.Object(form.Member{Name: "scope", Value: form.Quote("whole")}, form.Member{Name: "text", Value: comment}))
	default:
		add("feedback", comment)
	}
	if f.Artifact != nil {
		add(editedMember, f.Artifact.Read(sent))
	}
	return form.Object(members...), form.Mistakes(f.Fields()...)
}

// blame puts the service's refusal beside the field that it is about.
func (c *controls) blame(err error, sent url.Values) error {
	if gate.IsOtherAnswer(err) {
		return fault.New(fault.VersionConflict, "the approvals so far are for another answer, so yours was not recorded; give the same answer, or tick the box to set them aside")
	}
	refusal := fault.From(err)
	path := strings.Split(strings.TrimPrefix(refusal.Details.Field, "resumeValue."), ".")
	f := c.formFor(sent.Get("action"))
	switch {
	case slices.Contains([]string{"feedback", "question", "refineFeedback"}, path[0]):
		f.Comment.Problem = refusal.Message
	case path[0] == editedMember && len(path) > 1 && f.Artifact != nil:
		f.Artifact.Member(path[1:]).Problem = refusal.Message
	}
	if mistakes := form.Mistakes(f.Fields()...); mistakes != nil {
		return mistakes
	}
	return err
}
