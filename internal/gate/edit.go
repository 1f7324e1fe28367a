package gate

import (
	"cmp"
	"errors"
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

// Reviser is the node's part in an edit. It refuses one that breaks the node's rules, with an
// InvalidEdit, and returns the members of the request's data that follow from the artifact, such as the title.
type Reviser func(original, edited expr.Value) (expr.Values, error)

// InvalidEdit is the error for an edit whose part at path is refused.
func InvalidEdit(path []string, message string) error {
	return invalid(strings.Join(append([]string{"editedArtifactData"}, path...), "."), message)
}

// edit replaces the artifact and sets aside the votes, which were cast on something else.
func (g *Gate) edit(given jsontext.Value, revise Reviser, budget *userschema.Budget) error {
	data, err := g.Request.Data.Members()
	if err != nil {
		return err
	}
	edited, err := applyEdit(data[ArtifactMember], given, g.Request.Policy.Quorum())
	if err != nil {
		return err
	}
	if g.Revision == 0 || g.Request.Original.Real == nil {
		g.Request.Original = data[ArtifactMember]
	}
	if err := checkSchema(budget, g.Request.ArtifactSchema, edited.Real, "editedArtifactData", "the edited artifact"); err != nil {
		return err
	}
	if original := g.Request.Original; original.Real != nil {
		if g.Request.ArtifactSchema == nil && !describes(g.Request.ResumeSchema, "editedArtifactData") {
			if err := keepsShape(original, edited); err != nil {
				return err
			}
		}
		if revise != nil {
			revised, err := revise(original, edited)
			if err != nil {
				return err
			}
			maps.Copy(data, revised)
		}
	}
	data[ArtifactMember] = edited
	g.Request.Data = data.Object()
	g.Superseded, g.Votes = slices.Concat(g.Superseded, g.Votes), nil
	g.Revision++
	return nil
}

// shape is the members and types that a value has. The items of a list share one shape.
type shape struct {
	kinds map[string]bool
	// objects counts the objects that were seen here, and a member's count those that had it.
	objects, count int
	members        map[string]*shape
	items          *shape
	// always caches required.
	always []string
}

func keepsShape(original, edited expr.Value) error {
	var before, after any
	// Only types matter here, so a number that no float64 holds must not fail.
	anyNumber := json.WithUnmarshalers(json.UnmarshalFromFunc(func(dec *jsontext.Decoder, v *any) error {
		if dec.PeekKind() != '0' {
			return errors.ErrUnsupported
		}
		*v = 0.0
		return dec.SkipValue()
	}))
	if err := errors.Join(json.Unmarshal(original.Real, &before, anyNumber), json.Unmarshal(edited.Real, &after, anyNumber)); err != nil {
		return err
	}
	var s shape
	s.learn(before)
	return s.check(after, nil)
}

func kindOf(v any) string {
	switch v.(type) {
	case map[string]any:
		return "an object"
	case []any:
		return "a list"
	case string:
		return "text"
	case bool:
		return "true or false"
	case nil:
		return "null"
	default:
		return "a number"
	}
}

func (s *shape) learn(v any) {
	if s.count++; s.kinds == nil {
		s.kinds = map[string]bool{}
	}
	s.kinds[kindOf(v)] = true
	switch v := v.(type) {
	case map[string]any:
		if s.objects++; s.members == nil {
			s.members = map[string]*shape{}
		}
		for name, member := range v {
			if s.members[name] == nil {
				s.members[name] = &shape{}
			}
			s.members[name].learn(member)
		}
	case []any:
		for _, item := range v {
			if s.items == nil {
				s.items = &shape{}
			}
			s.items.learn(item)
		}
	}
}

func (s *shape) check(v any, path []string) error {
	// An empty list, or a null alone, says nothing of the type that belongs there.
	if s == nil || len(s.kinds) == 1 && s.kinds["null"] {
		return nil
	}
	refuse := func(path []string, problem string) error {
		return InvalidEdit(path, clip.Runes(cmp.Or(strings.Join(path, "."), "the artifact"), 200)+" "+problem)
	}
	if !s.kinds[kindOf(v)] {
		return refuse(path, "must stay "+strings.Join(slices.Sorted(maps.Keys(s.kinds)), " or ")+", and cannot become "+kindOf(v))
	}
	switch v := v.(type) {
	case map[string]any:
		kept := 0
		for _, name := range slices.Sorted(maps.Keys(v)) {
			member := s.members[name]
			if member == nil {
				return refuse(append(path, name), "is not a member of the artifact, and an edit cannot add one")
			}
			if err := member.check(v[name], append(path, name)); err != nil {
				return err
			}
			if member.count == s.objects {
				kept++
			}
		}
		if required := s.required(); kept < len(required) {
			missing := slices.IndexFunc(required, func(name string) bool { _, has := v[name]; return !has })
			return refuse(append(path, required[missing]), "is missing; an edit holds the whole artifact, with every member")
		}
	case []any:
		for i, item := range v {
			if err := s.items.check(item, append(path, strconv.Itoa(i))); err != nil {
				return err
			}
		}
	}
	return nil
}

// required returns the members that every object had.
func (s *shape) required() []string {
	if s.always == nil {
		s.always = []string{}
		for name, member := range s.members {
			if member.count == s.objects {
				s.always = append(s.always, name)
			}
		}
		slices.Sort(s.always)
	}
	return s.always
}
