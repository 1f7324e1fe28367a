package gate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/userschema"
)

const MaxCommentBytes = 8192

// response is the resume value of an approval. Other members, voter and
// decidedBy among them, are tolerated and prove nothing.
type response struct {
	Action             string         `json:"action"`
	Feedback           string         `json:"feedback"`
	Question           string         `json:"question"`
	RefineFeedback     jsontext.Value `json:"refineFeedback"`
	EditedArtifactData jsontext.Value `json:"editedArtifactData"`
	// Revision is that of the artifact that the person saw, if they say.
	Revision *int `json:"revision"`

	comment string
}

// isAbout reports whether the response may count for a revision. An accept that
// names none is of the original, which is all that events and notices show.
func (r response) isAbout(revision int) bool {
	if r.Revision == nil {
		return revision == 0 || r.Action != ActionAccept
	}
	return *r.Revision == revision
}

// RefineFeedback says what to change in an artifact that was sent back.
type RefineFeedback struct {
	Scope       string   `json:"scope"`
	SectionPath string   `json:"sectionPath,omitempty"`
	ItemIDs     []string `json:"itemIds,omitempty"`
	Tags        []string `json:"tags,omitempty"`
	Text        string   `json:"text,omitempty"`
}

func invalid(member, message string) error {
	return fault.Invalid(strings.TrimSuffix("resumeValue."+member, "."), message)
}

func readResponse(request Request, value jsontext.Value) (response, error) {
	data, err := ReadData(request.Data.Real)
	if err != nil {
		return response{}, err
	}
	var r response
	if value.Kind() != '{' || json.Unmarshal(value, &r) != nil {
		return r, invalid("", `the resume value of an approval is an object such as {"action":"accept"}; action, feedback and question are strings, and revision is an integer`)
	}
	if !slices.Contains(data.Actions, r.Action) {
		return r, fault.New(fault.Validation, "action must be one that this gate offers: "+strings.Join(data.Actions, ", ")).
			With(fault.Details{Field: "resumeValue.action", Supported: data.Actions})
	}
	r.comment = r.Feedback
	switch r.Action {
	case ActionAccept:
		// The voter would think it approved, and later nodes could read it as such.
		if r.EditedArtifactData != nil {
			return r, invalid("editedArtifactData", "accept approves the artifact as it stands; to approve a changed one, use edit-accept")
		}
	case ActionAsk:
		r.comment = cmp.Or(r.Question, r.Feedback)
	case ActionEditAccept:
		if r.EditedArtifactData == nil {
			return r, invalid("editedArtifactData", "edit-accept needs editedArtifactData")
		}
	case ActionRefine:
		feedback, err := readRefineFeedback(r.RefineFeedback)
		if err != nil {
			return r, err
		}
		r.comment = cmp.Or(feedback.Text, r.Feedback)
	}
	if len(r.comment) > MaxCommentBytes {
		return r, fault.New(fault.Validation, fmt.Sprintf("feedback or a question may be %d bytes at most", MaxCommentBytes)).
			With(fault.Details{Field: "resumeValue.feedback", Limit: MaxCommentBytes})
	}
	if r.Action == ActionAsk {
		return r, nil
	}
	return r, checkApprovalSchema(request.ResumeSchema, value)
}

func readRefineFeedback(raw jsontext.Value) (feedback RefineFeedback, err error) {
	if json.Unmarshal(raw, &feedback, json.RejectUnknownMembers(true)) != nil || holdsNull(raw) ||
		!slices.Contains([]string{"whole", "section", "items"}, feedback.Scope) {
		return feedback, invalid("refineFeedback",
			"refine needs refineFeedback: a scope of whole, section or items, and optionally the strings sectionPath and text and the lists itemIds and tags")
	}
	return feedback, nil
}

// holdsNull is needed because null unmarshals into any Go type, and the event's schema admits none.
func holdsNull(raw jsontext.Value) bool {
	return holdsToken(raw, func(token jsontext.Token) bool { return token.Kind() == 'n' })
}

// checkApprovalSchema leaves out revision, which is this host's member and not the author's.
func checkApprovalSchema(schema, value jsontext.Value) error {
	if schema == nil {
		return nil
	}
	value, err := EditMembers(value, func(members map[string]jsontext.Value) { delete(members, "revision") })
	if err != nil {
		return err
	}
	return checkSchema(schema, value, "", "the resume value")
}

func checkSchema(schema, value jsontext.Value, member, what string) error {
	if schema == nil {
		return nil
	}
	compiled, err := userschema.Compile(schema)
	if err != nil {
		return fmt.Errorf("compile the schema of %s: %w", what, err)
	}
	if err := compiled.Validate(value); err != nil {
		return invalid(member, what+" does not fit its schema: "+err.Error())
	}
	return nil
}

func checkAnswers(request Request, value jsontext.Value) error {
	data, err := ReadData(request.Data.Real)
	if err != nil {
		return err
	}
	var given struct {
		Answers []struct {
			ID     string         `json:"id"`
			Answer jsontext.Value `json:"answer"`
		} `json:"answers"`
	}
	if json.Unmarshal(value, &given) != nil || len(given.Answers) == 0 {
		return invalid("answers", `the resume value of a clarification is {"answers":[{"id":…,"answer":…}]}, with at least one answer`)
	}
	unanswered := make(map[string]Question, len(data.Questions))
	for _, question := range data.Questions {
		unanswered[question.ID] = question
	}
	for i, answer := range given.Answers {
		member := fmt.Sprintf("answers[%d]", i)
		question, ok := unanswered[answer.ID]
		if !ok {
			return invalid(member+".id", member+" must name a question that was asked and not yet answered")
		}
		if answer.Answer == nil {
			return invalid(member+".answer", member+" has no answer")
		}
		if err := checkSchema(question.Schema, answer.Answer, member+".answer", fmt.Sprintf("the answer to %q", question.ID)); err != nil {
			return err
		}
		delete(unanswered, answer.ID)
	}
	return nil
}

// EditMembers returns a copy of a JSON object with some members changed.
func EditMembers(object jsontext.Value, edit func(map[string]jsontext.Value)) (jsontext.Value, error) {
	var members map[string]jsontext.Value
	if err := json.Unmarshal(object, &members); err != nil {
		return nil, err
	}
	edit(members)
	return json.Marshal(members, json.Deterministic(true))
}
