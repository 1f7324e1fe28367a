package identity

import (
	"regexp"
	"slices"
	"strings"
)

// Names are the people, groups and roles that a gate lists.
type Names struct {
	People, Groups, Roles []string
}

// IsZero reports whether nobody is named.
func (n Names) IsZero() bool { return len(n.People)+len(n.Groups)+len(n.Roles) == 0 }

// With returns both sets of names.
func (n Names) With(more Names) Names {
	return Names{slices.Concat(n.People, more.People), slices.Concat(n.Groups, more.Groups), slices.Concat(n.Roles, more.Roles)}
}

// Folded returns the names as they are compared when case does not matter.
func (n Names) Folded() Names {
	return Names{foldAll(n.People), foldAll(n.Groups), foldAll(n.Roles)}
}

func foldAll(names []string) []string {
	folded := make([]string, len(names))
	for i, name := range names {
		folded[i] = Fold(name)
	}
	return folded
}

// Fold puts a name in lower case. A login stays as it is, because providers tell subjects apart by case.
func Fold(name string) string {
	if strings.HasPrefix(name, LoginPrefix) {
		return name
	}
	return strings.ToLower(name)
}

// Ref is one way to name people, such as group:finance.
type Ref string

// The prefixes of a Ref.
const (
	PersonRef = "person:"
	GroupRef  = "group:"
	RoleRef   = "role:"
)

// Refs spells the names as sorted refs. It leaves out text that is not a name, which nobody can answer to.
func (n Names) Refs() []Ref {
	var refs []Ref
	add := func(kind string, names []string) {
		for _, name := range names {
			if IsName(strings.TrimPrefix(name, LoginPrefix)) {
				refs = append(refs, Ref(kind+name))
			}
		}
	}
	add(PersonRef, n.People)
	add(GroupRef, n.Groups)
	add(RoleRef, n.Roles)
	slices.Sort(refs)
	return slices.Compact(refs)
}

var (
	bracketedAddress = regexp.MustCompile(`<([^<>\s]+)>`)
	// An id may hold a comma, but no space.
	listSeparator = regexp.MustCompile(`\s*[,;]\s+`)
)

// SplitPeople reads people as they are typed in one field: "ana, bo" or "Doe, Ana <ana@example.com>".
func SplitPeople(text string) []string {
	var people []string
	for _, part := range listSeparator.Split(strings.TrimSpace(text), -1) {
		if addresses := bracketedAddress.FindAllStringSubmatch(part, -1); addresses != nil {
			for _, address := range addresses {
				people = append(people, address[1])
			}
		} else if part = strings.Trim(part, ",; "); part != "" && (strings.Contains(part, "@") || !bracketedAddress.MatchString(text)) {
			// Beside an address in brackets, a bare word is part of a display name.
			people = append(people, part)
		}
	}
	return people
}
