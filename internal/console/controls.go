package console

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/console/form"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/interrupt"
)

// controls are the fields with which someone responds to an interrupt.
type controls struct {
	view interrupt.View
	// Action and Comment are what was sent, kept to be drawn again beside an error.
	Action, Comment string
	// Edit is the artifact, and Extra what an approval's resumeSchema asks for besides.
	Edit  *form.Field
	Extra []*form.Field
	// Answers has a field for each question, or one for the whole resume value.
	Answers []*form.Field
}

// ownMembers are those of an approval's resume value that have their own controls.
var ownMembers = []string{"action", "feedback", "question", "refineFeedback", "editedArtifactData", "revision", "decidedAt", "decidedBy", "voter"}

func newControls(view interrupt.View) *controls {
	c := &controls{view: view}
	switch {
	case !view.CanDecide:
	case view.Kind == interrupt.Approval:
		if c.Offers(interrupt.ActionEditAccept) {
			c.Edit = form.FromValue("edit", "Content", view.Artifact)
		}
		c.Extra = slices.DeleteFunc(form.FromSchema("extra", "", view.ResumeSchema).Fields, func(f *form.Field) bool {
			return slices.Contains(ownMembers, f.Key)
		})
	case view.Kind == interrupt.Clarification:
		for i, question := range view.Questions {
			field := form.FromSchema("answer."+strconv.Itoa(i), question.Question, question.Schema)
			field.Key = question.ID
			c.Answers = append(c.Answers, field)
		}
	case view.ResumeSchema == nil:
		c.Answers = []*form.Field{form.FromType("answer", "Response", "", "", jsontext.Value("{}"))}
	default:
		c.Answers = []*form.Field{form.FromSchema("answer", "Response", view.ResumeSchema)}
	}
	return c
}

// Offers reports whether the gate takes an action.
func (c *controls) Offers(action string) bool { return slices.Contains(c.view.Actions, action) }

// CommentFor is the text to put back in the form of one of the actions.
func (c *controls) CommentFor(actions ...string) string {
	if slices.Contains(actions, c.Action) {
		return c.Comment
	}
	return ""
}

// resumeValue turns a form into what the API takes.
func (c *controls) resumeValue(sent url.Values) (jsontext.Value, error) {
	switch {
	case c.view.Outcome != interrupt.Pending:
		return nil, fault.New(fault.InterruptAlreadyResolved, "this was settled before your response arrived")
	case !c.view.CanDecide:
		return nil, fault.New(fault.Forbidden, "your response was not recorded")
	case c.view.Kind == interrupt.Approval:
		return c.decision(sent)
	}
	answers, err := form.ReadAll(c.Answers, sent)
	switch {
	case err != nil:
		return nil, err
	case len(answers) == 0:
		return nil, fault.Invalid("answer", "fill in an answer first")
	case c.view.Kind != interrupt.Clarification:
		return answers[0].Value, nil
	}
	list := make([]jsontext.Value, len(answers))
	for i, answer := range answers {
		list[i] = form.Object(form.Member{Name: "id", Value: form.Quote(answer.Name)}, form.Member{Name: "answer", Value: answer.Value})
	}
	return json.Marshal(map[string][]jsontext.Value{"answers": list})
}

func (c *controls) decision(sent url.Values) (jsontext.Value, error) {
	c.Action, c.Comment = sent.Get("action"), form.Typed(sent, "comment")
	// The fields were drawn from the artifact, so they cannot be read against another.
	revision := strconv.Itoa(c.view.Revision)
	if sent.Get("revision") != revision {
		return nil, fault.New(fault.VersionConflict, "someone edited this while you were reading, so your response was not recorded; look it over again")
	}
	members, err := form.ReadAll(c.Extra, sent)
	add := func(name string, value jsontext.Value) {
		members = append(members, form.Member{Name: name, Value: value})
	}
	add("action", form.Quote(c.Action))
	add("revision", jsontext.Value(revision))
	switch {
	case c.Action == interrupt.ActionAsk:
		add("question", form.Quote(c.Comment))
	case c.Action == interrupt.ActionRefine:
		add("refineFeedback", form.Object(form.Member{Name: "scope", Value: form.Quote("whole")}, form.Member{Name: "text", Value: form.Quote(c.Comment)}))
	case c.Comment != "":
		add("feedback", form.Quote(c.Comment))
	}
	if c.Action == interrupt.ActionEditAccept && c.Edit != nil {
		edited, mistake := c.Edit.Read(sent)
		if err = cmp.Or(mistake, err); edited != nil {
			add("editedArtifactData", edited)
		}
	}
	return form.Object(members...), err
}
