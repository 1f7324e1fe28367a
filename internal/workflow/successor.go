package workflow

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/expr"
)

// Constants are the values that every run starts with. They must not be changed.
func (wf *Workflow) Constants() expr.Values { return wf.constants }

// members is an object of a Document.
type members map[string]jsontext.Value

// differing lists the keys whose values are not the same in both, other than those to ignore.
func (m members) differing(other members, ignore ...string) []string {
	keys := sortedSet(slices.AppendSeq(slices.Collect(maps.Keys(m)), maps.Keys(other)))
	return slices.DeleteFunc(keys, func(key string) bool {
		return slices.Contains(ignore, key) || m[key] != nil && other[key] != nil && expr.Equal(m[key], other[key])
	})
}

// behaviour is the part of a Document that says what a run does.
type behaviour struct {
	Nodes []struct {
		Config members `json:"config"`
		Rest   members `json:",embed"`
	} `json:"nodes"`
	Variables []members `json:"variables"`
	Constants members   `json:"constants"`
}

// Succeeds says whether a run that began under earlier can go on under wf, and
// lists what it would then do differently. Its error is the reason why not.
//
// The graph must be the same, since a log names edges by their place. If the run
// holds an approval, what it sends must be the same too: only the way to a service may change.
func (wf *Workflow) Succeeds(earlier *Workflow, approved bool) (changes []string, err error) {
	if wf.Hash == earlier.Hash {
		return nil, nil
	}
	if err := wf.matchGraph(earlier); err != nil {
		return nil, err
	}
	var was, is behaviour
	if err := json.Unmarshal(earlier.Document, &was); err != nil {
		return nil, err
	}
	if err := json.Unmarshal(wf.Document, &is); err != nil {
		return nil, err
	}
	if !slices.EqualFunc(was.Variables, is.Variables, func(a, b members) bool { return len(a.differing(b, "description", "format")) == 0 }) {
		return nil, fmt.Errorf("the variables of %s have changed, and a run keeps those that it started with", wf.ID)
	}
	var substantial []string
	for _, name := range was.Constants.differing(is.Constants) {
		substantial = append(substantial, "the constant "+name)
	}
	for i, edge := range wf.Edges {
		if edge.Condition() != earlier.Edges[i].Condition() {
			substantial = append(substantial, "the condition of the edge "+edge.ID)
		}
	}
	for i, node := range wf.Nodes {
		before, now := was.Nodes[i], is.Nodes[i]
		for _, key := range before.Rest.differing(now.Rest, "name", "position", "notes", "groupId", "settings") {
			substantial = append(substantial, node.ID+"."+key)
		}
		for _, key := range before.Config.differing(now.Config) {
			switch name := node.ID + ".config." + key; {
			case !node.Step.Traits().SideEffect || !onlyReroutes(key, before.Config[key], now.Config[key]):
				substantial = append(substantial, name)
			case key == "url":
				from, _ := splitURL(before.Config[key])
				to, _ := splitURL(now.Config[key])
				changes = append(changes, fmt.Sprintf("%s, from %s to %s", name, from, to))
			default:
				changes = append(changes, name)
			}
		}
	}
	if approved && len(substantial) > 0 {
		return nil, fmt.Errorf("in %s, %s has changed, and the run may hold an approval that was given under the old definition; "+
			"only a call's address, headers, auth, timeout and retries may change", wf.ID, substantial[0])
	}
	return append(changes, substantial...), nil
}

func (wf *Workflow) matchGraph(earlier *Workflow) error {
	sameID := func(a, b *Node) bool { return a.ID == b.ID }
	sameLoopback := func(a, b *Loopback) bool {
		return a == b || a != nil && b != nil && sameID(a.Target, b.Target) &&
			a.MaxIterations == b.MaxIterations && a.FailWhenExhausted == b.FailWhenExhausted && a.HistoryInput == b.HistoryInput
	}
	sameNode := func(a, b *Node) bool {
		return sameID(a, b) && a.TypeID == b.TypeID && a.Rule == b.Rule && a.Disabled == b.Disabled &&
			a.Step.Traits().Calls == b.Step.Traits().Calls && sameLoopback(a.Loopback, b.Loopback) && slices.EqualFunc(a.Undoes, b.Undoes, sameID)
	}
	sameEdge := func(a, b *Edge) bool {
		return sameID(a.Source, b.Source) && sameID(a.Target, b.Target) && a.sourceOutput == b.sourceOutput && a.targetInput == b.targetInput
	}
	switch {
	case !slices.EqualFunc(wf.Nodes, earlier.Nodes, sameNode) || !slices.EqualFunc(wf.Finally, earlier.Finally, sameID):
		return fmt.Errorf("the graphs cannot be matched: nodes of %s were added, removed, reordered or wired differently", wf.ID)
	case !slices.EqualFunc(wf.Edges, earlier.Edges, sameEdge):
		return fmt.Errorf("the graphs cannot be matched: edges of %s were added, removed or reordered", wf.ID)
	}
	return nil
}

// onlyReroutes reports whether a change to a call's config leaves the run's data in the request as it was.
func onlyReroutes(key string, before, now jsontext.Value) bool {
	switch key {
	case "auth", "retry", "timeoutMs":
		return true
	case "headers":
		return slices.Equal(computedParts(before), computedParts(now))
	case "url":
		_, queryBefore := splitURL(before)
		_, queryNow := splitURL(now)
		return queryBefore == queryNow && slices.Equal(computedParts(before), computedParts(now))
	}
	return false
}

func splitURL(url jsontext.Value) (address, query string) {
	address, query, _ = strings.Cut(expr.Plain(url).Text(), "?")
	return address, query
}

var secretPart = regexp.MustCompile(`\$\{secrets\.\w+\}`)

// computedParts lists, for a string or an object of strings, each text from its first
// expression to the end of its last. Secrets are no data of the run, and are left out.
func computedParts(value jsontext.Value) (parts []string) {
	texts, err := expr.Plain(value).Members()
	if err != nil {
		texts = expr.Values{"": expr.Plain(value)}
	}
	for _, name := range slices.Sorted(maps.Keys(texts)) {
		text := secretPart.ReplaceAllString(texts[name].Text(), "")
		if first, last := strings.Index(text, "${"), strings.LastIndex(text, "}"); 0 <= first && first < last {
			parts = append(parts, name+text[first:last])
		}
	}
	return parts
}
