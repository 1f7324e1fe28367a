package testrunner

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/wophost/wophost/internal/clip"
	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/suggest"
	"github.com/wophost/wophost/internal/workflow/document"
)

const (
	maxShownBytes = 400
	maxShownItems = 20
)

func matches(pattern *document.Item, got expr.Value) bool {
	var report document.Report
	compare(pattern, got, &report)
	return report.Count() == 0
}

// compare reports each place at which a value differs from a pattern. An object
// expects only the members that it names, a list expects all its items, and null also takes an absent value.
func compare(want *document.Item, got expr.Value, report *document.Report) {
	switch wantKind, gotKind := want.Kind(), got.Real.Kind(); {
	case wantKind == '{' && gotKind == '"' && len(want.Members()) == 1 && want.Get("contains") != nil:
		if part := want.Get("contains").Text(); part == "" || !strings.Contains(got.Text(), part) {
			report.Add(want.At(), "want text that contains %q, got %s", part, show(got.Real))
		}
	case wantKind == '{' && gotKind == '{':
		members, _ := got.Members() // It is an object.
		for _, member := range want.Members() {
			if value, has := members[member.Key]; has {
				compare(member, value, report)
			} else if member.Kind() != 'n' {
				report.Add(member.At(), "want %s, got nothing%s", show(member.JSON()), nearest(member.Key, members))
			}
		}
	case wantKind == '[' && gotKind == '[':
		compareLists(want, got.Elements(), report)
	case !expr.Equal(want.JSON(), got.Real):
		report.Add(want.At(), "want %s, got %s", show(want.JSON()), show(got.Real))
	}
}

func nearest(name string, members expr.Values) string {
	if meant := suggest.Nearest(name, slices.Sorted(maps.Keys(members))); meant != "" {
		return "; did you mean " + document.Quote(meant) + "?"
	}
	return ""
}

// compareLists shows lists of different lengths as a diff: - for what is missing, and + for what is not expected.
func compareLists(list *document.Item, got []expr.Value, report *document.Report) {
	want := list.Elements()
	if len(want) == len(got) {
		for i := range want {
			compare(want[i], got[i], report)
		}
		return
	}
	heading := fmt.Sprintf("want %d, got %d", len(want), len(got))
	for len(want) > 0 && len(got) > 0 && matches(want[0], got[0]) {
		want, got = want[1:], got[1:]
	}
	for len(want) > 0 && len(got) > 0 && matches(want[len(want)-1], got[len(got)-1]) {
		want, got = want[:len(want)-1], got[:len(got)-1]
	}
	lines := []string{heading}
	for _, missing := range want[:min(len(want), maxShownItems)] {
		lines = append(lines, "- "+show(missing.JSON()))
	}
	for _, extra := range got[:min(len(got), maxShownItems)] {
		lines = append(lines, "+ "+summarise(extra))
	}
	report.Add(list.At(), "%s", strings.Join(lines, "\n  "))
}

// summarise shows a call, a gate or a note by the members that tell it from others, and any other value whole.
func summarise(v expr.Value) string {
	members, _ := v.Members() // Only an object has any.
	if members["node"].Real == nil || members["at"].Real == nil {
		return show(v.Real)
	}
	var parts []string
	for _, name := range []string{"node", "item", "method", "url", "body", "to", "title", "outcome"} {
		if value, has := members[name]; has {
			parts = append(parts, fmt.Sprintf("%q:%s", name, show(value.Real)))
		}
	}
	return "{" + strings.Join(parts, ",") + "}"
}

func show(value []byte) string { return clip.Bytes(string(value), maxShownBytes) }
