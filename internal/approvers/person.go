package approvers

import (
	"fmt"
	"strings"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/identity"
	"github.com/wophost/wophost/internal/mail"
)

const (
	maxMemberships = 100
	// maxMembershipBytes bounds a group in memory, where each of its members is whole.
	maxMembershipBytes = 32 << 10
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
	OIDCSubject string        `json:"oidcSubject,omitempty"`
	Slack       *SlackAccount `json:"slack,omitzero"`
	Away        *Away         `json:"away,omitzero"`
}

// Person is one record of a tenant's directory.
type Person struct {
	ID string `json:"id"`
	Profile
	// Key is new each time the id is recorded afresh, and stays through updates.
	Key int64 `json:"-"`
	// sealed is the record as it was read, which tells whether it has changed since.
	sealed []byte
}

// Member returns the person as a gate judges them.
func (p *Person) Member() identity.Member {
	return identity.Member{Identity: identity.Identity{ID: p.ID, Login: p.OIDCSubject}, Name: p.Name, Email: p.Email, Groups: p.Groups, Roles: p.Roles}
}

// weight is about the memory that a record takes, sealed and decoded.
func (p *Person) weight() int {
	const fixed = 256
	if p == nil {
		return 0
	}
	return fixed + 2*len(p.sealed)
}

func checkName(field, text string) error {
	if !identity.IsName(text) {
		return fault.Invalid(field, fmt.Sprintf("%s must be 1 to %d characters, with no control characters and no space at either end", field, identity.MaxNameRunes))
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
	if err := p.Slack.check(); err != nil {
		return err
	}
	if len(p.Groups)+len(p.Roles) > maxMemberships {
		return fault.New(fault.Validation, fmt.Sprintf("a person may have %d groups and roles at most", maxMemberships)).
			With(fault.Details{Field: "groups", Limit: maxMemberships})
	}
	if len(strings.Join(p.Groups, ""))+len(strings.Join(p.Roles, "")) > maxMembershipBytes {
		return fault.Invalid("groups", "the names of a person's groups and roles may take 32 KiB together at most")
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
