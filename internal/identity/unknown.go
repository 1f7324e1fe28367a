package identity

import (
	"cmp"
	"slices"
)

// FirstUnknown returns the first name to which none of the members answers, or nothing.
func (n Names) FirstUnknown(members []Member) string {
	isUnknown := func(one Names) bool {
		return !slices.ContainsFunc(members, func(m Member) bool { return m.AnswersTo(one) })
	}
	for _, name := range n.People {
		if isUnknown(Names{People: []string{name}}) {
			return cmp.Or(name, PersonRef)
		}
	}
	for _, name := range n.Groups {
		if isUnknown(Names{Groups: []string{name}}) {
			return GroupRef + name
		}
	}
	for _, name := range n.Roles {
		if isUnknown(Names{Roles: []string{name}}) {
			return RoleRef + name
		}
	}
	return ""
}
