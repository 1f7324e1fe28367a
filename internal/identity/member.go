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

// Ref is one way to name people, such as group:finance.
type Ref string

// Refs spells lists of people, groups and roles as sorted refs. It leaves out
// text that is not a name, which nobody can answer to.
func Refs(people, groups, roles []string) []Ref {
	var refs []Ref
	add := func(kind string, names []string) {
		for _, name := range names {
			if IsName(strings.TrimPrefix(name, LoginPrefix)) {
				refs = append(refs, Ref(kind+name))
			}
		}
	}
	add("person:", people)
	add("group:", groups)
	add("role:", roles)
	slices.Sort(refs)
	return slices.Compact(refs)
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

// Refs returns every ref that names m.
func (m Member) Refs() []Ref { return Refs(m.spellings(), m.Groups, m.Roles) }

// NamedIn reports whether any of the lists names m.
func (m Member) NamedIn(people, groups, roles []string) bool {
	return overlap(m.spellings(), people) || overlap(m.Groups, groups) || overlap(m.Roles, roles)
}

func overlap(own, listed []string) bool {
	return slices.ContainsFunc(own, func(name string) bool { return name != "" && slices.Contains(listed, name) })
}

// MayBe reports whether text, such as a commit's author, could mean m. It is
// looser than NamedIn, because it only ever keeps someone out.
func (m Member) MayBe(text string) bool {
	text = strings.TrimSpace(text)
	if open := strings.LastIndex(text, "<"); open >= 0 && strings.HasSuffix(text, ">") {
		text = text[open+1 : len(text)-1]
	}
	return text != "" && (strings.EqualFold(text, m.ID) || strings.EqualFold(text, m.Email) ||
		slices.ContainsFunc(m.logins(), func(login string) bool { return strings.EqualFold(strings.TrimPrefix(text, LoginPrefix), login) }))
}

// IsName reports whether text can name a person, a group or a role.
func IsName(text string) bool {
	return text != "" && utf8.RuneCountInString(text) <= MaxNameRunes && utf8.ValidString(text) &&
		strings.TrimSpace(text) == text && !strings.ContainsFunc(text, unicode.IsControl)
}
