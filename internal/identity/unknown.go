package identity

import (
	"cmp"
	"strings"
)

// FirstUnknown returns the first name to which none of the members answers, or nothing.
func (n Names) FirstUnknown(members []Member) string {
	var own Names
	for _, m := range members {
		own.People = append(append(own.People, m.spellings()...), m.Email)
		if len(n.Groups)+len(n.Roles) > 0 {
			own.Groups, own.Roles = append(own.Groups, m.Groups...), append(own.Roles, m.Roles...)
		}
	}
	known := own.AnySpelling()
	for _, name := range n.People {
		kind, bare := PersonRef, name
		if login, ok := strings.CutPrefix(name, LoginPrefix); ok {
			kind, bare = LoginPrefix, login
		}
		if !known.holds(kind, bare) {
			return cmp.Or(name, PersonRef)
		}
	}
	for _, name := range n.Groups {
		if !known.holds(GroupRef, name) {
			return GroupRef + name
		}
	}
	for _, name := range n.Roles {
		if !known.holds(RoleRef, name) {
			return RoleRef + name
		}
	}
	return ""
}
