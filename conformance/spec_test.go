package conformance

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/wophost/wophost/internal/hosttest"
)

// names collects the first group of every match.
func names(pattern, text string) []string {
	var found []string
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	slices.Sort(found)
	return slices.Compact(found)
}

func TestRulesNameEveryCheckAndNoOther(t *testing.T) {
	var cited []string
	for _, cell := range names(`(?m)^\|.*\|([^|]*)\|$`, read(t, "../spec/rules.md").String()) {
		cited = append(cited, names("`([a-z]+\\.[a-z0-9-]+)`", cell)...)
	}
	for _, name := range cited {
		if !slices.Contains(checkNames(), name) {
			t.Errorf("spec/rules.md cites %s, which is no check", name)
		}
	}
	for _, name := range checkNames() {
		if !slices.Contains(cited, name) {
			t.Errorf("spec/rules.md has no rule for %s", name)
		}
	}
}

func TestRulesNameTestsThatExist(t *testing.T) {
	var declared []string
	for _, pattern := range []string{"../e2e/*_test.go", "../internal/*/*_test.go"} {
		files, _ := filepath.Glob(pattern)
		for _, file := range files {
			declared = append(declared, names(`(?m)^func (Test\w+)`, read(t, file).String())...)
		}
	}
	for _, name := range names("`(Test\\w+)`", read(t, "../spec/rules.md").String()) {
		if !slices.Contains(declared, name) {
			t.Errorf("spec/rules.md cites %s, which is no test", name)
		}
	}
}

func TestTheTableSaysWhatIsServed(t *testing.T) {
	table := read(t, "../spec/README.md").String()
	rows := func(served string) string {
		return strings.Join(names(`(?m)^(\|[^|]*\|[^|]*\|) `+served, table), "\n")
	}
	yes, no := rows("Yes"), rows("No")
	host := hosttest.Start(t)
	p := &probe{session: &session{Options: Options{URL: host.URL, Wait: hosttest.Patience}, client: host.With("").HTTP}}
	fetch := func(path string) value {
		return value{raw: p.send(t.Context(), exchange{method: "GET", path: path}).body}
	}
	listsRightly := func(name string, served bool) {
		if quoted := "`" + name + "`"; strings.Contains(yes, quoted) != served || strings.Contains(no, quoted) == served {
			t.Errorf("spec/README.md must list %s once, as served: %t", name, served)
		}
	}

	discovery, document := fetch(discoveryPath), fetch("/openapi.json")
	for family := range strings.FieldsSeq(families) {
		listsRightly(family, discovery.at(family).exists())
	}
	described := names(`"operationId":\s*"(\w+)"`, document.String())
	t.Run("operations", func(t *testing.T) {
		for _, id := range upstream(t, "operations.json").pluck("operationId") {
			listsRightly(id, slices.Contains(described, id))
		}
	})
}
