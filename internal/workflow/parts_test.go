package workflow_test

import (
	"strings"
	"testing"

	"github.com/wophost/wophost/internal/workflow"
)

const twoLines = `{"lines":[{"id":"a","amount":5,"tags":["x"]},{"id":"b","amount":7,"tags":["y"]}]}`

// ignoredIn gives the member that an edit of twoLines changes in vain, where a call sends that expression.
func ignoredIn(t *testing.T, sent, from, to string) string {
	gate := mustParse(t, flowOf("id: w\nvariables: [{name: lines, type: array}]", `g edit artifact: {lines: "${lines}"}`, "pay post "+sent, "g -> pay")).Node("g")
	edit := editOf(t, twoLines, strings.Replace(twoLines, from, to, 1))
	path, _ := gate.IgnoredEdit(edit, workflow.EditReaders{})
	return strings.Join(path, ".")
}

func TestAnEditInsideAListMustReachTheCall(t *testing.T) {
	const secondLine = `,{"id":"b","amount":7,"tags":["y"]}`
	for _, c := range []struct{ sent, from, to, ignored string }{
		{"lines.map(l, l.id)", ":5", ":4", "lines.0.amount"},
		{"nodes.g.artifact.lines.map(l, {'id': l.id})", ":7", ":4", "lines.1.amount"},
		{"lines.filter(l, l.id != '').map(l, l.id)", ":5", ":4", "lines.0.amount"},
		{"lines.filter(l, l.amount > 0).map(l, l.id)", ":5", ":4", "lines.0.amount"},
		{"lines.filter(l, l.amount * 2 != 0).map(l, l.id)", ":5", ":4", "lines.0.amount"},
		{"lines.filter(l, l.amount > 0).map(l, l.amount)", ":5", ":4", ""},
		{"lines.filter(l, l.amount > 0)", ":5", ":4", ""},
		{"lines.filter(l, l.id != 'c').map(l, l.amount)", `"a"`, `"c"`, ""},
		{"lines.map(l, l.id)", secondLine, secondLine + `,{"id":"c","amount":9}`, "lines.2.amount"},
		{"lines.map(l, [l.id, l.amount])", secondLine, secondLine + `,{"id":"c","amount":9,"tags":[]}`, ""},
		{"size(lines)", ":7", ":4", "lines.1.amount"},
		{"lines.size()", ":7", ":4", "lines.1.amount"},
		{"lines.map(l, l.tags.map(tag, tag))", ":7", ":4", "lines.1.amount"},
		{"lines.map(l, l.tags.map(tag, tag))", `"y"`, `"z"`, ""},
		{"lines.map(l, l.amount)", ":5", ":4", ""},
		{"lines.map(l, l)", ":5", ":4", ""},
		{"lines.filter(l, l.id != '')", ":5", ":4", ""},
		{"[size(lines), lines]", ":5", ":4", ""},
		{"lines.map(lines, lines.amount)", ":5", ":4", ""},
		{"lines.map(l, l.id)", secondLine, "", ""},
		{"size(lines)", secondLine, "", ""},
		{"lines[0].amount", ":7", ":4", "lines.1.amount"},
		{"lines[0].id", ":5", ":4", "lines.0.amount"},
		{"lines[0]", secondLine, "", "lines.1"},
		{"lines[0].amount", ":5", ":4", ""},
		{"lines.map(l, size(l.tags))", `"y"`, `"z"`, "lines.1.tags.0"},
		{"lines.map(l, l.amount)", `"a","amount":5`, `"c","amount":4`, "lines.0.id"},
		{"lines.map(l, l.amount)", ":5", ":7", ""},
	} {
		if got := ignoredIn(t, c.sent, c.from, c.to); got != c.ignored {
			t.Errorf("%s, from %s to %s: got %q, want %q", c.sent, c.from, c.to, got, c.ignored)
		}
	}
}

func TestAnEditOfAMemberComputedFromAListMustReachTheCall(t *testing.T) {
	const original = `{"lines":[5],"shown":[5]}`
	for _, shown := range []string{"lines.map(l, l)", "[lines[0]]", "[size(lines)]"} {
		gate := mustParse(t, flowOf("id: w\nvariables: [{name: lines, type: array}]",
			`g edit artifact: {lines: "${lines}", shown: "${`+shown+`}"}`, "pay post lines", "g -> pay")).Node("g")
		edit := editOf(t, original, `{"lines":[5],"shown":[4]}`)
		if _, why := gate.IgnoredEdit(edit, workflow.EditReaders{}); why != "no later node acts on shown" {
			t.Errorf("%s: got %q", shown, why)
		}
	}
}

func TestAnEditMustReachTheCallThroughAFilteredList(t *testing.T) {
	for sent, want := range map[string]string{"due.map(l, l.id)": "lines.0.amount", "due.map(l, l.amount)": ""} {
		gate := mustParse(t, flowOf("id: w\nvariables: [{name: lines, type: array}]", `g edit artifact: {lines: "${lines}"}`,
			`s set name: due, value: "${lines.filter(l, l.amount > 0)}"`, "pay post "+sent, "g -> s -> pay")).Node("g")
		edit := editOf(t, twoLines, strings.Replace(twoLines, ":5", ":4", 1))
		if path, _ := gate.IgnoredEdit(edit, workflow.EditReaders{}); strings.Join(path, ".") != want {
			t.Errorf("%s: got %q, want %q", sent, path, want)
		}
	}
}
