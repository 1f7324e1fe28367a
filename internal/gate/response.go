package gate

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/clip"
	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/userschema"
)

// MaxCommentBytes bounds a comment, a question, a reply or a reason.
const MaxCommentBytes = 8192

// response is the resume value of an approval.
type response struct {
	Action             string         `json:"action"`
	Feedback           string         `json:"feedback"`
	Question           string         `json:"question"`
	RefineFeedback     jsontext.Value `json:"refineFeedback"`
	EditedArtifactData jsontext.Value `json:"editedArtifactData"`
	// Revision is that of the artifact that the person saw, if they say.
	Revision *int `json:"revision"`
	// ReplacesAnswer is the AnswerID of the only answer that the person would set aside, if they say.
	ReplacesAnswer *string `json:"replacesAnswer"`

	comment string
	members expr.Values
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

func readResponse(budget *userschema.Budget, request Request, value jsontext.Value) (response, error) {
	data, err := ReadData(request.Data.Real)
	if err != nil {
		return response{}, err
	}
	var r response
	if value.Kind() != '{' || json.Unmarshal(value, &r) != nil {
		return r, invalid("", `the resume value of an approval is an object such as {"action":"accept"}; action, feedback, question and replacesAnswer are strings, and revision is an integer`)
	}
	if !slices.Contains(data.Actions, r.Action) {
		return r, fault.New(fault.Validation, "action must be one that this gate offers: "+strings.Join(data.Actions, ", ")).
			With(fault.Details{Field: "resumeValue.action", Supported: data.Actions})
	}
	if r.members, err = expr.Plain(value).Members(); err != nil {
		return r, err
	}
	if err := r.checkMembers(request.ResumeSchema); err != nil {
		return r, err
	}
	delete(r.members, ReplacesMember) // it is about the ballot, so neither the schema nor the run gets it
	r.comment = r.Feedback
	switch r.Action {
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
	return r, checkApprovalSchema(budget, request.ResumeSchema, r)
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
// Someone who does not approve need not fill in what the schema requires.
func checkApprovalSchema(budget *userschema.Budget, schema jsontext.Value, r response) (err error) {
	if schema == nil {
		return nil
	}
	if r.Action == ActionReject || r.Action == ActionRefine {
		if schema, err = EditMembers(schema, func(keywords map[string]jsontext.Value) { delete(keywords, "required") }); err != nil {
			return err
		}
	}
	members := maps.Clone(r.members)
	delete(members, "revision")
	return checkSchema(budget, schema, members.Object().Real, "", "the resume value")
}

// memberActions holds the members of a response, each with the one action that takes it, if only one does.
// The protocol allows voter, decidedBy and decidedAt, which the host drops or overwrites.
var memberActions = map[string]string{
	"action": "", "feedback": "", "revision": "", ReplacesMember: "", "voter": "", "decidedBy": "", "decidedAt": "",
	"question": ActionAsk, "refineFeedback": ActionRefine, "editedArtifactData": ActionEditAccept,
}

// checkMembers refuses a member that nothing would read: the voter would think that it had counted.
func (r response) checkMembers(schema jsontext.Value) error {
	for _, name := range slices.Sorted(maps.Keys(r.members)) {
		switch action, known := memberActions[name]; {
		case !known && !describes(schema, name):
			return unknownMember(name, "a comment goes in feedback, and a changed artifact in editedArtifactData, with the action edit-accept")
		case action != "" && action != r.Action:
			return invalid(name, fmt.Sprintf("%s goes with the action %s; %s would ignore it", name, action, r.Action))
		}
	}
	return nil
}

func unknownMember(name, hint string) error {
	name = clip.Runes(name, 100)
	return invalid(name, fmt.Sprintf("nothing reads the member %q; %s", name, hint))
}

// describes reports whether a resumeSchema speaks of a member: by name, or by a rule for members of any name.
func describes(schema jsontext.Value, member string) bool {
	_, isProtocols := memberActions[member]
	return describesAny(schema, func(name string) bool { return name == member }, !isProtocols)
}

// describesAny is describes for any member that is wanted. A rule for members of any name counts only under anyName.
func describesAny(schema jsontext.Value, wanted func(member string) bool, anyName bool) bool {
	if schema == nil {
		return false
	}
	for dec := jsontext.NewDecoder(bytes.NewReader(schema)); ; {
		token, err := dec.ReadToken()
		if err != nil {
			return false
		}
		if token.Kind() != '"' {
			continue
		}
		// The path is followed through allOf, if, $defs and the like, but not into another member's schema.
		path := slices.Collect(dec.StackPointer().Tokens())
		switch at := slices.IndexFunc(path, func(step string) bool {
			return step == "required" || strings.HasSuffix(strings.ToLower(step), "properties")
		}); {
		case at < 0:
		case path[at] == "properties":
			if len(path) > at+1 && wanted(path[at+1]) {
				return true
			}
		case path[at] == "required":
			if _, isProtocols := memberActions[token.String()]; len(path) > at+1 && !isProtocols && wanted(token.String()) {
				return true
			}
		case anyName && len(path) == at+1 && (dec.PeekKind() == 't' || dec.PeekKind() == '{'):
			return true
		}
	}
}

// checkSchema spends from a budget that the parts of one response share.
func checkSchema(budget *userschema.Budget, schema, value jsontext.Value, member, what string) error {
	if schema == nil {
		return nil
	}
	compiled, err := userschema.Compile(schema)
	if err != nil {
		return fmt.Errorf("compile the schema of %s: %w", what, err)
	}
	if err := compiled.ValidateWithin(budget, value); err != nil {
		return invalid(member, what+" does not fit its schema: "+err.Error())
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
