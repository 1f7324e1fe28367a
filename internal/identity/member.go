package identity

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// MaxNameRunes bounds the name of a person, a group or a role.
const MaxNameRunes = 256

// Member is someone as a gate judges them.
type Member struct {
	Identity
	Name, Email   string
	Groups, Roles []string
	// Aliases are other subjects that the identity provider has given the same login.
	Aliases []string
}

// spellings are the ways in which a list of people can name m.
func (m Member) spellings() []string {
	names := []string{m.ID}
	for _, login := range m.logins() {
		names = append(names, LoginPrefix+login)
	}
	return names
}

func (m Member) logins() []string {
	if m.Login == "" {
		return nil
	}
	return append([]string{m.Login}, m.Aliases...)
}

// Refs returns every ref that names m, as recorded and as folded.
func (m Member) Refs() []Ref {
	own := Names{People: m.spellings(), Groups: m.Groups, Roles: m.Roles}
	return own.With(own.With(Names{People: []string{m.Email}}).Folded()).Refs()
}

// Is reports whether both are one person. Since a name matches in any case and by
// address, two ids that differ only so must not count as two people.
func (m Member) Is(other Member) bool {
	return m.Same(other.Identity) || overlapFolded([]string{m.ID, m.Email}, []string{other.ID, other.Email})
}

// Parse is the identity that a list of people means by a name.
func Parse(name string) Identity {
	if login, ok := strings.CutPrefix(name, LoginPrefix); ok {
		return Identity{Login: login}
	}
	return Identity{ID: name}
}

func overlapFolded(own, listed []string) bool {
	return slices.ContainsFunc(own, func(name string) bool {
		return name != "" && slices.ContainsFunc(listed, func(other string) bool { return strings.EqualFold(name, other) })
	})
}

// IsName reports whether text can name a person, a group or a role.
func IsName(text string) bool {
	return text != "" && utf8.RuneCountInString(text) <= MaxNameRunes && utf8.ValidString(text) &&
		strings.TrimSpace(text) == text && !strings.ContainsFunc(text, unicode.IsControl)
}
