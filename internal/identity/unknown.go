package identity

import "cmp"

// FirstUnknown returns the first name to which none of the members answers, or nothing.
func (n Names) FirstUnknown(members []Member) string {
	var own Names
	logins := map[string]bool{}
	for _, m := range members {
		own.People = append(own.People, m.ID, m.Email)
		for _, login := range m.logins() {
			logins[LoginPrefix+login] = true
		}
		if len(n.Groups)+len(n.Roles) > 0 {
			own.Groups, own.Roles = append(own.Groups, m.Groups...), append(own.Roles, m.Roles...)
		}
	}
	known := own.AnySpelling()
	for _, name := range n.People {
		if !logins[name] && !known.holds(PersonRef, name) {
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
