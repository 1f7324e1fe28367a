package approvers

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/mail"
)

const (
	maxNameRunes   = 256
	maxMemberships = 100
)

// Profile is what an admin records about a person.
type Profile struct {
	Name  string `json:"name,omitempty"`
	Email string `json:"email,omitempty"`
	// NotificationURL gets a signed POST that holds the person's link.
	NotificationURL string   `json:"notificationUrl,omitempty"`
	Groups          []string `json:"groups"`
	Roles           []string `json:"roles"`
	// OIDCSubject makes the login with this sub claim the same person as the keys whose subject is the id.
	OIDCSubject string `json:"oidcSubject,omitempty"`
}

// Person is one record of a tenant's directory.
type Person struct {
	ID string `json:"id"`
	Profile
	// Key is new each time the id is recorded afresh, and stays through updates.
	Key int64 `json:"-"`
}

// Member is someone as a gate judges them.
type Member struct {
	Identity
	Name, Email   string
	Groups, Roles []string
}

// Member returns the person as a gate judges them.
func (p *Person) Member() Member {
	return Member{Identity: Identity{ID: p.ID, Login: p.OIDCSubject}, Name: p.Name, Email: p.Email, Groups: p.Groups, Roles: p.Roles}
}

// Ref is one way to name people, such as group:finance.
type Ref string

// Refs spells lists of people, groups and roles as sorted refs. It leaves out
// text that is not a name, which nobody can answer to.
func Refs(people, groups, roles []string) []Ref {
	var refs []Ref
	add := func(kind string, names []string) {
		for _, name := range names {
			if isName(strings.TrimPrefix(name, auth.LoginPrefix)) {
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
	if m.Login == "" {
		return []string{m.ID}
	}
	return []string{m.ID, auth.LoginPrefix + m.Login}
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
		m.Login != "" && strings.EqualFold(strings.TrimPrefix(text, auth.LoginPrefix), m.Login))
}

func isName(text string) bool {
	return text != "" && utf8.RuneCountInString(text) <= maxNameRunes && utf8.ValidString(text) &&
		strings.TrimSpace(text) == text && !strings.ContainsFunc(text, unicode.IsControl)
}

func checkName(field, text string) error {
	if !isName(text) {
		return fault.Invalid(field, fmt.Sprintf("%s must be 1 to %d characters, with no control characters and no space at either end", field, maxNameRunes))
	}
	return nil
}

func (p *Person) check() error {
	if !auth.IsSubjectID(p.ID) {
		return fault.Invalid("id", "an id is the subject of the person's API keys: 1 to 256 characters, with no space or slash")
	}
	if strings.HasPrefix(p.ID, auth.LoginPrefix) {
		return fault.Invalid("id", "an id cannot start with "+auth.LoginPrefix+"; put the login in oidcSubject")
	}
	if p.Email != "" && !mail.IsAddress(p.Email) {
		return fault.Invalid("email", "email must be one plain address, such as ana@example.com")
	}
	if len(p.Groups)+len(p.Roles) > maxMemberships {
		return fault.New(fault.Validation, fmt.Sprintf("a person may have %d groups and roles at most", maxMemberships)).
			With(fault.Details{Field: "groups", Limit: maxMemberships})
	}
	for _, field := range []struct {
		name   string
		values []string
	}{{"name", unlessEmpty(p.Name)}, {"oidcSubject", unlessEmpty(p.OIDCSubject)}, {"groups", p.Groups}, {"roles", p.Roles}} {
		for _, value := range field.values {
			if err := checkName(field.name, value); err != nil {
				return err
			}
		}
	}
	return nil
}

func unlessEmpty(text string) []string {
	if text == "" {
		return nil
	}
	return []string{text}
}
