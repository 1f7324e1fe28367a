package workflow

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/wophost/wophost/internal/clip"
	"github.com/wophost/wophost/internal/workflow/document"
)

// A node's withoutApproval is its author's word that what a rule would refuse is meant.
// This file reads it, and writes the one that a refusal proposes.

func (c *compiler) buildWithoutApproval() {
	for i, node := range c.wf.Nodes {
		switch said := c.def.Nodes[i].WithoutApproval; {
		case said == nil || said.Kind() == 'f':
		case said.Kind() == 't':
			node.withoutApproval = true
		case said.Kind() != '[':
			c.report.Add(said.At(), "must be true, or a list of the gates, answers, inputs and edits that this node may do without")
		default:
			for _, id := range said.Elements() {
				c.excuse(node, id)
			}
		}
	}
}

func (c *compiler) excuse(node *Node, entry *document.Item) {
	switch name, path := entry.Text(), strings.Split(entry.Text(), "."); {
	case c.wf.nodes[name] == nil && c.wf.variables[name] != nil:
		node.excusedInputs = append(node.excusedInputs, name)
	case c.wf.nodes[name] == nil && path[0] == "edited":
		node.excusedEdits = append(node.excusedEdits, path[1:])
	case c.wf.nodes[name] == nil && c.wf.variables[path[0]] != nil:
		if kind := c.wf.variables[path[0]].Type; kind != "object" && kind != "array" {
			c.report.Add(entry.At(), "%s is a %s, and has no members", document.Quote(path[0]), kind)
		}
		node.excusedMembers = append(node.excusedMembers, datum{variable(path[0]), path[1:]})
	default:
		node.excused, node.excusedInputs = append(node.excused, c.findNode(entry.At(), name)), append(node.excusedInputs, name)
	}
}

func (a *analysis) excuses(action *Node, d datum) bool {
	a.steps += len(action.excusedMembers)
	return action.withoutApproval || slices.Contains(action.excusedInputs, a.excuseFor(action, d)[0]) ||
		slices.ContainsFunc(action.excusedMembers, func(member datum) bool { return member.holds(d) })
}

// excuseFor gives the narrowest path by which the action's withoutApproval speaks of the datum: the node that it comes from,
// its member of an input, or else the action.
func (a *analysis) excuseFor(action *Node, d datum) []string {
	if source := cmp.Or(a.answerer(d), d.node); source != nil {
		return []string{source.ID}
	} else if a.wf.variables[d.variable] == nil {
		return []string{action.ID}
	}
	path := []string{d.variable}
	for _, key := range d.path {
		if key == anyItem || strings.Contains(key, ".") {
			break
		}
		path = append(path, key)
	}
	return path
}

func (a *analysis) excusesFor(action *Node, data ...datum) (names []string) {
	for _, d := range data {
		names = append(names, strings.Join(a.excuseFor(action, d), "."))
	}
	return names
}

// maxListBytes bounds a list of the author's names in a message.
const maxListBytes = 2000

// plainName matches what YAML reads as a text inside [ ].
var plainName = regexp.MustCompile(`^\pL[\pL\d_.-]*$`)

// waiver gives the withoutApproval that adds the names to those that the node has, so that it can be pasted in their place.
// With no names, it frees the node from every gate.
func (a *analysis) waiver(node *Node, names ...string) string {
	if names == nil {
		return "give " + document.Quote(node.ID) + " withoutApproval: true"
	}
	var had, entries []string
	for _, entry := range a.def.Nodes[node.Index].WithoutApproval.Elements() {
		had = append(had, entry.Text())
	}
	a.steps += len(had) + len(names)
	for _, name := range sortedSet(append(had, names...)) {
		if !plainName.MatchString(name) || slices.Contains([]string{"true", "false", "null"}, strings.ToLower(name)) {
			name = strconv.Quote(name)
		}
		entries = append(entries, name)
	}
	return fmt.Sprintf("give %s withoutApproval: [%s]", document.Quote(node.ID), clip.Bytes(strings.Join(entries, ", "), maxListBytes))
}

// wayOut ends a warning that is about a datum.
func (a *analysis) wayOut(action *Node, d datum) string {
	return "If that is meant, " + a.waiver(action, a.excusesFor(action, d)...)
}

// waivable is a refusal that a node's withoutApproval would lift: by those names, or with none by true.
type waivable struct {
	at document.Place
	// message ends in the case for which that is right, such as "If that is meant".
	message  string
	node     *Node
	names    []string
	isUnsafe bool
	// needsList marks one that true does not lift, since it is not about a gate.
	needsList bool
}

// refuseUnlessMeant refuses what the action does with the data, unless its withoutApproval names them.
func (a *analysis) refuseUnlessMeant(at document.Place, action *Node, data []datum, format string, args ...any) {
	a.waivables = append(a.waivables, waivable{at: at, message: fmt.Sprintf(format, args...) + ". If that is meant", node: action, names: a.excusesFor(action, data...)})
}

// reportWaivables comes after every rule, so that one paste lifts all that a node is refused for.
func (a *analysis) reportWaivables() {
	names, waivers := map[*Node][]string{}, map[*Node]string{}
	needsList, needsTrue := map[*Node]bool{}, map[*Node]bool{}
	for _, w := range a.waivables {
		names[w.node] = append(names[w.node], w.names...)
		needsList[w.node] = needsList[w.node] || w.needsList
		needsTrue[w.node] = needsTrue[w.node] || w.names == nil || w.node.withoutApproval
	}
	for node, needed := range needsList {
		if needed && needsTrue[node] {
			names[node] = append(names[node], a.gateIDs()...)
		}
	}
	for _, w := range a.waivables {
		report := a.report.Add
		if w.isUnsafe {
			report = a.report.Unsafe
		}
		waiver := a.waiver(w.node)
		if w.names != nil || needsList[w.node] {
			waiver = remember(waivers, w.node, func() string { return a.waiver(w.node, names[w.node]...) })
		}
		report(w.at, "%s, %s", w.message, waiver)
	}
}

func (a *analysis) gateIDs() (ids []string) {
	a.steps += len(a.wf.Nodes)
	for _, node := range a.wf.Nodes {
		if a.asksApproval(node) {
			ids = append(ids, node.ID)
		}
	}
	return ids
}

// listOf names the data in a message.
func listOf(data []datum) string {
	names := make([]string, len(data))
	for i, d := range data {
		names[i] = strings.ReplaceAll(d.String(), anyItem, "*")
	}
	if last := len(names) - 1; last > 0 {
		return clip.Bytes(strings.Join(names[:last], ", "), maxListBytes) + " and " + names[last]
	}
	return names[0]
}
