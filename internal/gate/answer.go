package gate

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/clip"
	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/userschema"
)

// checkAnswer judges the resume value of an interrupt that is not an approval.
func checkAnswer(budget *userschema.Budget, request Request, value jsontext.Value) (err error) {
	switch request.Kind {
	case Clarification:
		err = checkAnswers(budget, request, value)
	case ExternalEvent:
		err = checkCorrelation(request, value)
	}
	if err != nil {
		return err
	}
	return checkSchema(budget, request.ResumeSchema, value, "", "the resume value")
}

func checkAnswers(budget *userschema.Budget, request Request, value jsontext.Value) error {
	data, err := ReadData(request.Data.Real)
	if err != nil {
		return err
	}
	var answers []struct {
		ID     string         `json:"id"`
		Answer jsontext.Value `json:"answer"`
	}
	members, err := expr.Plain(value).Members()
	if err != nil || members["answers"].Real.Kind() != '[' || json.Unmarshal(members["answers"].Real, &answers, json.RejectUnknownMembers(true)) != nil {
		return invalid("answers", `the resume value of a clarification is {"answers":[{"id":…,"answer":…}]}`)
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		if name != "answers" && !describes(request.ResumeSchema, name) {
			return unknownMember(name, "a clarification takes only answers")
		}
	}
	unanswered := make(map[string]Question, len(data.Questions))
	for _, question := range data.Questions {
		unanswered[question.ID] = question
	}
	for i, answer := range answers {
		member := fmt.Sprintf("answers[%d]", i)
		question, ok := unanswered[answer.ID]
		if !ok {
			return invalid(member+".id", member+" must name a question that was asked and not yet answered")
		}
		blank := answer.Answer.Kind() == 'n' && question.Schema == nil || answer.Answer.Kind() == '"' && strings.TrimSpace(expr.Plain(answer.Answer).Text()) == ""
		if answer.Answer == nil || blank && !slices.Contains(request.Optional, answer.ID) {
			return invalid(member+".answer", fmt.Sprintf("the question %q has no answer", answer.ID))
		}
		if err := checkSchema(budget, question.Schema, answer.Answer, member+".answer", fmt.Sprintf("the answer to %q", question.ID)); err != nil {
			return err
		}
		delete(unanswered, answer.ID)
	}
	var missing []string
	for _, question := range data.Questions {
		if _, open := unanswered[question.ID]; open && !slices.Contains(request.Optional, question.ID) {
			missing = append(missing, strconv.Quote(question.ID))
		}
	}
	if len(missing) > 0 {
		return invalid("answers", "these questions need an answer: "+strings.Join(missing, ", "))
	}
	return nil
}

// checkCorrelation refuses an event that is about something else. The event may repeat
// members of the correlation at its top level or under correlation, and may leave any out.
func checkCorrelation(request Request, value jsontext.Value) error {
	correlation, _ := request.Data.At("correlation")
	event := expr.Plain(value)
	path, found := contradiction(correlation, event, 0)
	if nested, ok := event.At("correlation"); ok && !found {
		if path, found = contradiction(correlation, nested, 0); found {
			path = append([]string{"correlation"}, path...)
		}
	}
	if !found {
		return nil
	}
	member := clip.Runes(strings.Join(path, "."), 200)
	return invalid(member, member+" differs from the correlation, so this is not the event that the run waits for")
}

func contradiction(want, got expr.Value, depth int) (path []string, found bool) {
	// Each level splits its value again, so deeper objects are compared whole.
	const maxDepth = 8
	if want.Real.Kind() != '{' || got.Real.Kind() != '{' || depth == maxDepth {
		// Senders differ on whether an id is a number or text.
		return nil, depth > 0 && !expr.Equal(want.Real, got.Real) && want.Text() != got.Text()
	}
	wanted, wantErr := want.Members()
	given, gotErr := got.Members()
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		if member, ok := given[name]; ok {
			if path, found := contradiction(wanted[name], member, depth+1); found {
				return append([]string{name}, path...), true
			}
		}
	}
	return nil, wantErr != nil || gotErr != nil
}
