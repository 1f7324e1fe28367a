package identity

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Set is names, ready to be matched against one member after another.
type Set struct {
	names       map[setName]bool
	anySpelling bool
}

// setName's kind is the prefix of a Ref, or LoginPrefix.
type setName struct{ kind, name string }

// Exactly matches the names letter for letter.
func (n Names) Exactly() Set { return n.set(false) }

// AnySpelling matches the names as people type them: by id or address, in any case.
func (n Names) AnySpelling() Set { return n.set(true) }

func (n Names) set(anySpelling bool) Set {
	s := Set{anySpelling: anySpelling}
	if !n.IsZero() {
		s.names = make(map[setName]bool, len(n.People)+len(n.Groups)+len(n.Roles))
	}
	for _, name := range n.People {
		s.names[s.key(PersonRef, name)] = true
		if login, ok := strings.CutPrefix(name, LoginPrefix); ok {
			s.names[s.key(LoginPrefix, login)] = true
		}
	}
	for _, name := range n.Groups {
		s.names[s.key(GroupRef, name)] = true
	}
	for _, name := range n.Roles {
		s.names[s.key(RoleRef, name)] = true
	}
	return s
}

func (s Set) key(kind, name string) setName {
	// Providers tell subjects apart by case.
	if s.anySpelling && kind != LoginPrefix {
		name = caseless(name)
	}
	return setName{kind, name}
}

func (s Set) holds(kind string, names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return name != "" && s.names[s.key(kind, name)] })
}

// Has reports whether any of the names is m's.
func (s Set) Has(m Member) bool {
	return len(s.names) > 0 && (s.holds(PersonRef, m.ID) || s.anySpelling && s.holds(PersonRef, m.Email) ||
		s.holds(LoginPrefix, m.logins()...) || s.holds(GroupRef, m.Groups...) || s.holds(RoleRef, m.Roles...))
}

// Mentions is whom some texts, such as a commit's authors, could mean. It is
// looser than a Set, because it only ever keeps someone out.
type Mentions map[string]bool

// MentionsIn reads the texts.
func MentionsIn(texts []string) Mentions {
	if len(texts) == 0 {
		return nil
	}
	mentions := Mentions{}
	for _, text := range texts {
		parts := strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(",;<>", r) })
		// The words of a display name are not ids.
		if strings.Contains(text, "<") {
			parts = SplitPeople(text)
		}
		for _, part := range append(parts, strings.TrimSpace(text)) {
			mentions[caseless(part)] = true
		}
	}
	return mentions
}

// MayMean reports whether m could be one of them.
func (mentions Mentions) MayMean(m Member) bool {
	return len(mentions) > 0 && slices.ContainsFunc(slices.Concat(m.spellings(), m.logins(), []string{m.Email}), func(name string) bool {
		return name != "" && mentions[caseless(name)]
	})
}

// caseless gives two names the same spelling just when strings.EqualFold holds.
// Lower case would not do: it makes an i of İ, and tells σ from ς.
func caseless(name string) string {
	return strings.Map(func(r rune) rune {
		least := r
		if r >= utf8.RuneSelf {
			for other := unicode.SimpleFold(r); other != r; other = unicode.SimpleFold(other) {
				least = min(least, other)
			}
		}
		// Most names are in lower case already, and then need no copy.
		if least < utf8.RuneSelf {
			return unicode.ToLower(least)
		}
		return least
	}, name)
}
