package main

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/must"
)

// markdown gives the text of each document for users, by its path.
func markdown() map[string]string {
	texts := map[string]string{}
	for _, pattern := range []string{"*.md", "docs/*.md", "spec/*.md", "examples/*/*.md"} {
		for _, path := range must.Get(filepath.Glob("../../" + pattern)) {
			texts[filepath.Clean(path)] = string(must.Get(os.ReadFile(path)))
		}
	}
	return texts
}

// captures gives the first group of each match.
func captures(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

func TestLinksAndAnchorsResolve(t *testing.T) {
	code, unlinkable := regexp.MustCompile("(?s)```.*?```"), regexp.MustCompile(`[^\w -]`)
	texts, anchors := markdown(), map[string]bool{}
	for path, text := range texts {
		texts[path] = code.ReplaceAllString(text, "")
		for _, heading := range captures(`(?m)^#+ (.*)`, texts[path]) {
			anchors[path+"#"+strings.ReplaceAll(unlinkable.ReplaceAllString(strings.ToLower(heading), ""), " ", "-")] = true
		}
	}
	for path, text := range texts {
		for _, link := range captures(`\]\(([^:)\s]+)\)`, text) {
			file, anchor, _ := strings.Cut(link, "#")
			target := path
			if file != "" {
				target = filepath.Join(filepath.Dir(path), file)
			}
			if _, err := os.Stat(target); err != nil || anchor != "" && !anchors[target+"#"+anchor] {
				t.Errorf("%s: the link to %s leads nowhere", path, link)
			}
		}
	}
}

func TestTheIndexListsEveryPage(t *testing.T) {
	index := readPage(t, "README.md")
	for _, path := range must.Get(filepath.Glob("../../docs/*.md")) {
		if name := filepath.Base(path); name != "README.md" && !strings.Contains(index, "("+name+")") {
			t.Errorf("docs/README.md lacks %s", name)
		}
	}
}

func TestTheManualNamesOnlyCommandsAndFlagsThatExist(t *testing.T) {
	root, quoted := rootCommand(), regexp.MustCompile(`'[^']*'|"[^"]*"`)
	root.InitDefaultCompletionCmd()
	for path, text := range markdown() {
		text = strings.ReplaceAll(text, "\\\n", "")
		blocks := strings.Join(captures("(?s)```(?:sh|bash|console)\n(.*?)```", text), "")
		lines := captures(`(?m)(?:^ *|\$ |\$\(|\| |=\S+ |until )wophost ([a-z][^\n#|;&<>)]*)`, quoted.ReplaceAllString(blocks, "TEXT"))
		for _, line := range append(lines, captures("`wophost ([a-z][^`]*)`", text)...) {
			words := strings.Fields(line)
			cmd, rest, err := root.Find(words)
			if err != nil || cmd.HasSubCommands() && len(rest) > 0 {
				t.Errorf("%s: there is no command wophost %s", path, line)
				continue
			}
			for _, flag := range captures(`(?:^| )--([a-z-]+)`, line) {
				if cmd.Flag(flag) == nil {
					t.Errorf("%s: %s has no --%s", path, cmd.CommandPath(), flag)
				}
			}
		}
	}
}

func TestTheManualsMCPSettingsParse(t *testing.T) {
	for _, page := range []string{"agents.md", "../README.md"} {
		var args []string
		must.Do(json.Unmarshal([]byte(captures(`"args": (\[.*\])`, readPage(t, page))[0]), &args))
		if err := parse(args); err != nil {
			t.Errorf("%s: %v", page, err)
		}
	}
}

func TestErrorsPageMatchesTheCodes(t *testing.T) {
	unlisted := map[string]bool{}
	for _, code := range captures(`Code = "(\w+)"`, string(must.Get(os.ReadFile("../../internal/fault/code.go")))) {
		unlisted[fmt.Sprintf("`%s` | %d", code, fault.Code(code).Status())] = true
	}
	for _, row := range captures("(?m)^\\| (`\\w+` \\| \\d+) \\|", readPage(t, "errors.md")) {
		if !unlisted[row] {
			t.Errorf("docs/errors.md has %s twice, or it is no code with that status", row)
		}
		delete(unlisted, row)
	}
	if len(unlisted) > 0 {
		t.Errorf("docs/errors.md lacks %q", slices.Sorted(maps.Keys(unlisted)))
	}
}
