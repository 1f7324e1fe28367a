package e2e

import (
	"fmt"
	"net"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/wophost/wophost/internal/must"
	"github.com/wophost/wophost/internal/repotest"
)

// The quick start and the how-tos are followed as a reader would follow them:
//
//   - a link to the practice host starts one, with the commands of the manual's index;
//   - "copy" and links to examples bring those files;
//   - a block that follows "Save … as `NAME`" is written to that file;
//   - an sh block is run, and must succeed;
//   - a text block is what the sh block before it prints, with … for any text.
func TestTheManualRunsAsWritten(t *testing.T) {
	t.Parallel()
	index := readPage(t, "README.md")
	tasks := regexp.MustCompile(`(?s)## How-tos\n(.*?)\n#`).FindStringSubmatch(index)[1]
	for _, link := range regexp.MustCompile(`\((\S+\.md)\)`).FindAllStringSubmatch("(quickstart.md)"+tasks, -1) {
		t.Run(link[1], func(t *testing.T) {
			t.Parallel()
			follow(t, onFreePorts(withPracticeHost(readPage(t, link[1]), index)))
		})
	}
}

func readPage(t *testing.T, name string) string { return readText(t, repotest.Path("docs", name)) }

// block is fenced code, with the paragraph that leads up to it.
type block struct{ lead, language, code string }

func blocksOf(page string) (blocks []block) {
	for _, found := range regexp.MustCompile("(?m)((?:^.+\n)*)\n^```(\\w+)\n((?s:.*?))^```").FindAllStringSubmatch(page, -1) {
		blocks = append(blocks, block{found[1], found[2], found[3]})
	}
	return blocks
}

// workflowOf gives a how-to's workflow, calling a service of the test's own.
func workflowOf(t *testing.T, page, serviceURL string) string {
	return strings.ReplaceAll(blocksOf(readPage(t, page))[0].code, "http://127.0.0.1:9000", serviceURL)
}

func withPracticeHost(page, index string) string {
	if !strings.Contains(page, "README.md#a-practice-host") {
		return page
	}
	fenced := func(code string) string { return "\n```sh\n" + code + "```\n" }
	var copying string
	if introduction, _, _ := strings.Cut(page, "\n## "); strings.Contains(introduction, " copy ") {
		for _, link := range regexp.MustCompile(`\((\.\./examples/\S+)\)`).FindAllStringSubmatch(introduction, -1) {
			copying += fmt.Sprintf("cp %q .\n", filepath.Join(repotest.Path("docs"), link[1]))
		}
	}
	practice := blocksOf(index)
	return fenced(practice[0].code+copying) + page + fenced(practice[1].code)
}

func onFreePorts(page string) string {
	for _, address := range []string{"127.0.0.1:8787", "127.0.0.1:9000", "127.0.0.1:9090"} {
		listener := must.Get(net.Listen("tcp", "127.0.0.1:0"))
		defer listener.Close() // not before all three are chosen
		page = strings.ReplaceAll(page, address, listener.Addr().String())
	}
	return page
}

func follow(t *testing.T, page string) {
	const divider = "--- the next block"
	script := "exec 2>&1; export TMPDIR=$PWD; trap 'kill $(jobs -p) 2>/dev/null || true; wait' EXIT\n"
	var shown []string
	for _, b := range blocksOf(page) {
		file := regexp.MustCompile("Save [^`]*as `([^`]+)`").FindStringSubmatch(b.lead)
		switch {
		case file != nil:
			script += fmt.Sprintf("cat > %s <<'END'\n%sEND\n", file[1], b.code)
		case b.language == "sh":
			script, shown = script+b.code+"echo '"+divider+"'\n", append(shown, "")
		case b.language == "text":
			shown[len(shown)-1] += b.code
		}
	}
	if strings.Join(shown, "") == "" {
		t.Fatal("the page shows no result")
	}
	printed := strings.Split(shell(t, script).wantExit(0).stdout.String(), divider)
	for i, lines := range shown {
		for line := range strings.Lines(lines) {
			pattern := strings.NewReplacer(" ", " +", "…", ".*").Replace(regexp.QuoteMeta(strings.Join(strings.Fields(line), " ")))
			if !regexp.MustCompile(pattern).MatchString(printed[i]) {
				t.Errorf("the page shows %q, but its commands print:\n%s", line, printed[i])
			}
		}
	}
}
