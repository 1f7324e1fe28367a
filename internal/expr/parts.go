package expr

// parts says which members of an object an expression can reach, and which of theirs.
// Nil is the whole value. Only those are converted for CEL, which is most of an evaluation's work.
type parts map[string]parts

func partsOf(references []Reference) parts {
	all := parts{}
	for _, r := range references {
		all.add(string(r.Root), r.Path)
	}
	return all
}

func (p parts) add(name string, rest []string) {
	switch inner, named := p[name]; {
	case len(rest) == 0:
		p[name] = nil
	case !named:
		p[name] = parts{}
		fallthrough
	case inner != nil:
		p[name].add(rest[0], rest[1:])
	}
}

// member returns the parts of a member, and whether it can be reached at all.
func (p parts) member(name string) (parts, bool) {
	inner, named := p[name]
	return inner, named || p == nil
}
