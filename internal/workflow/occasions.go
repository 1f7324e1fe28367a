package workflow

import (
	"maps"
	"slices"
	"strings"

	"github.com/wophost/wophost/internal/expr"
)

// An item.id or a bare id does not say of what it is the id. An invoice's names an occasion, and an employee's does not.
// The parent knows where it came from, and tells the child's run.

// bareInput is an input of a child whose name says nothing, and that is not made from anything named for an occasion.
type bareInput struct {
	name string
	// from is set if it is only the caller's own bare input, passed on.
	from string
}

// containerWords say nothing of what a list holds.
var containerWords = wordsOf("body data item list result record row value artifact")

// isBare reports whether the path is only an item, an id or an item's id.
func isBare(path []string) bool {
	words := subjectOf(path)
	return len(words) == 0 || slices.Equal(words, vocabulary{ItemVariable})
}

// subjectOf gives the words of a path, short of a last one such as id.
func subjectOf(path []string) vocabulary {
	words := wordsOf(strings.Join(path, " "))
	if len(words) > 0 && !slices.Contains(stateWords, words[len(words)-1]) && handle.MatchString(path[len(path)-1]) {
		return words[:len(words)-1]
	}
	return words
}

func namesOccasion(path ...string) bool {
	words := subjectOf(path)
	for len(words) > 0 && slices.Contains(containerWords, words[len(words)-1]) {
		words = words[:len(words)-1]
	}
	return occasionWords.ends(strings.Join(words, " "))
}

func (s *sight) noteOccasions() {
	s.steps = 0 // As in noteStandIns.
	for _, node := range s.wf.Nodes {
		if s.traits[node.Index].Calls != "" {
			s.noteBareInputs(node)
		}
		for _, r := range node.sharedKey() {
			if r.Root == expr.Variables && isBare(r.Path) && s.sendsAsOccasion(node, s.resolve(node, r)) {
				node.sendsOccasion = true
			}
		}
	}
}

func (s *sight) noteBareInputs(call *Node) {
	names := slices.Collect(maps.Keys(s.membersOf(call)))
	if s.traits[call.Index].ForEach {
		names = append(names, ItemVariable)
	}
	for _, name := range sortedSet(names) {
		if !isBare([]string{name}) {
			continue
		}
		input, isOccasion := bareInput{name: name}, false
		_, sources := s.sourcesOf(s.passedAs(call, name), isInside)
		for _, d := range sources {
			path := slices.Concat([]string{d.variable}, d.path)
			isList := s.traits[call.Index].ForEach && name == ItemVariable
			switch v := s.wf.variables[d.variable]; {
			case d.root == expr.Nodes:
				isOccasion = isOccasion || namesOccasion(slices.Concat([]string{d.node.ID}, d.path)...) || namesOccasion(slices.Concat([]string{addressOf(s.urlOf(d.node))}, d.path)...)
			case d.root != expr.Variables:
			case isList && v != nil && v.Type != "array" && v.Type != "object": // The month that a list is filtered by does not say what it holds.
			case isBare(path) && !isList:
				input.from = d.variable
			default:
				isOccasion = isOccasion || namesOccasion(path...)
			}
		}
		if !isOccasion {
			call.bareInputs = append(call.bareInputs, input)
		}
	}
}

// sendsAsOccasion reports whether the call itself says what the id is of, as in invoiceId: ${item.id} or /invoices/${item.id}.
func (s *sight) sendsAsOccasion(call *Node, id datum) bool {
	if before, _, found := strings.Cut(s.urlOf(call), "/${"+id.String()+"}"); found && namesOccasion(before[strings.LastIndex(before, "/")+1:]) {
		return true
	}
	for name, values := range s.membersOf(call) {
		if len(values) == 1 && values[0].key() == id.key() && namesOccasion(name) {
			return true
		}
	}
	return false
}

// Lasting lists the inputs of the node's child whose bare ids may be those of something that lasts, such as a user. It takes those of the node's own run.
func (n *Node) Lasting(above []string) (names []string) {
	for _, input := range n.bareInputs {
		if input.from == "" || slices.Contains(above, input.from) {
			names = append(names, input.name)
		}
	}
	return names
}
