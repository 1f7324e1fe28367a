package nodes

import (
	"errors"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/clip"
	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/identity"
	"github.com/wophost/wophost/internal/workflow"
)

// Requester stands, among the recipients of a note, for whoever started the run.
const Requester = "requester"

const (
	maxNoteTitleRunes = 200
	maxNoteRunes      = 2000
)

// Notify sends people on record a note that needs no answer.
type Notify struct {
	Recipients
	// Title and Message have their sensitive parts masked.
	Title, Message string
	// HidesNames says that the recipients were computed from something sensitive.
	HidesNames bool
}

// Recipients are whom a note is for.
type Recipients struct {
	Names     identity.Names
	Requester bool
}

func (Notify) outcome() {}

func compileNotify(spec workflow.NodeSpec) Runner {
	var config struct {
		To      jsontext.Value `json:"to" doc:"One or a list of: requester, a person's id or email address, group:NAME, role:NAME. All must be on record."`
		Title   string         `json:"title" doc:"One line, which is an email's subject."`
		Message string         `json:"message" doc:"Plain text."`
	}
	if !spec.Decode(&config) {
		return step{}
	}
	require(spec, isList(config.To), "to, which names whom to tell")
	require(spec, config.Title != "" || config.Message != "", "a title or a message")
	to := configParam(spec, config.To, parseRecipients, "to")
	title, message := spec.Text(config.Title, "title"), spec.Text(config.Message, "message")
	return step{
		traits: workflow.Traits{
			SideEffect: true, OnlyTells: true,
			Outputs: []string{"notified", "unreached"}, OutputTypes: map[string]expr.Type{"notified": expr.ArrayType, "unreached": expr.ArrayType},
		},
		start: func(x *execution) Outcome {
			recipients, names := to.eval(x)
			shown := func(name string, text *expr.Text, limit int) string {
				return clip.Runes(expr.Plain(x.eval(name, text).Logged()).Text(), limit)
			}
			return Notify{
				Recipients: recipients, HidesNames: names.IsSensitive(),
				Title: shown("title", title, maxNoteTitleRunes), Message: shown("message", message, maxNoteRunes),
			}
		},
	}
}

var errRecipients = errors.New("must be one or a list of: requester, a person's id or email address, group:NAME, role:NAME")

func parseRecipients(v jsontext.Value) (to Recipients, err error) {
	names, err := parseNames(v)
	if err != nil {
		return to, errRecipients
	}
	for _, name := range names {
		if group, is := strings.CutPrefix(name, identity.GroupRef); is {
			to.Names.Groups = append(to.Names.Groups, strings.TrimSpace(group))
		} else if role, is := strings.CutPrefix(name, identity.RoleRef); is {
			to.Names.Roles = append(to.Names.Roles, strings.TrimSpace(role))
		} else {
			for _, person := range identity.SplitPeople(name) {
				if person == Requester {
					to.Requester = true
				} else {
					to.Names.People = append(to.Names.People, strings.TrimPrefix(person, identity.PersonRef))
				}
			}
		}
	}
	return to, nil
}
