package workflow_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/must"
	"github.com/wophost/wophost/internal/workflow"
	"github.com/wophost/wophost/internal/workflow/document"
)

func TestShorthandIsFilledIn(t *testing.T) {
	wf := mustParse(t, refund)
	for _, want := range []string{
		`"version":"1.10"`, `"name":"refund"`, `"defaultValue":"no"`, `"typeId":"core.identity"`, `{"type":"webhook","id":"webhook"}`,
		`"limit":{"type":"static","value":500}`, `"large":{"type":"expression","expression":"${amount > 500}"}`,
		`{"sourceNodeId":"finance","targetNodeId":"pay","id":"finance-pay"}`, `"metadata":{"customProperties":{"team":"payments"}}`,
		`"condition":{"type":"expression","expression":"outputs.large"}`,
	} {
		if !strings.Contains(string(wf.Document), want) {
			t.Errorf("the document lacks %s:\n%s", want, wf.Document)
		}
	}
	if again := mustParse(t, string(wf.Document)); again.Hash != wf.Hash {
		t.Errorf("the filled-in document reads differently:\n%s", again.Document)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	clean := mustParse(t, refund)
	indented := clean.Document.Clone()
	if err := indented.Indent(); err != nil {
		t.Fatal(err)
	}
	utf16 := func(order unicode.Endianness) func(string) string {
		return func(s string) string {
			encoded, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(s)
			return encoded
		}
	}
	for name, save := range map[string]func(string) string{
		"byte-order mark":  func(s string) string { return "\ufeff" + s },
		"CRLF":             func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") },
		"CR":               func(s string) string { return strings.ReplaceAll(s, "\n", "\r") },
		"blank lines":      func(s string) string { return "\n\n" + s + "\n\n" },
		"no final newline": strings.TrimSpace,
		"UTF-16 LE":        utf16(unicode.LittleEndian),
		"UTF-16 BE":        utf16(unicode.BigEndian),
	} {
		for _, source := range []string{refund, string(indented)} {
			if wf, err := parse(save(source)); err != nil || wf.Hash != clean.Hash {
				t.Errorf("%s, from %.8q: %v", name, source, err)
			}
		}
	}
	if wf := mustParse(t, "# comment\n---\n$schema: x\n"+refund+"---\n"); wf.Hash != clean.Hash {
		t.Error("document markers changed the workflow")
	}
}

func TestYAMLValues(t *testing.T) {
	wf := mustParse(t, `id: w
settings: {timeout: "5000"}
metadata: {base: &base {type: core.identity, name: 404}}
nodes:
  - <<: *base
    id: 1
    config:
    inputs:
      words: [no, on, 007, +4930123, 2026-01-31, 12:30, 0x1F, .5, 9007199254740993, 1.10, ~, True, "true", !!str 5]
      typed: {type: refund, value: 1}
`)
	inputs, err := wf.Node("1").Bind(scope{}, nil)
	want := `{"typed":{"type":"refund","value":1},"words":["no","on","007","+4930123","2026-01-31","12:30","0x1F",0.5,9007199254740993,1.10,null,true,"true","5"]}`
	if got := string(inputs.Object().Real); err != nil || got != want || wf.Node("1").Name != "404" || wf.Timeout != 5*time.Second {
		t.Errorf("%s, %v", got, err)
	}
}

func TestUnreadableSources(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	mergeBomb := "a0: &a0 {x: 1}\n"
	for i := 1; i < 20; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 9))
		mergeBomb += fmt.Sprintf("a%d: &a%[1]d {<<: [%s]}\n", i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 9))
	}
	for source, want := range map[string]string{
		"":                                     "w.yaml:1:1: the document is empty",
		"- a":                                  "a workflow is an object",
		"id: w\nname: caf\xe9":                 "w.yaml:2:10: the text is not UTF-8",
		"id: w\nid: x":                         `w.yaml:2:1: the key "id" is already on line 1`,
		"id: w\nnodes:\n\t- id: a":             "indent with spaces",
		"id: w\nx: {title: Pay ${amount}}":     "put quotes around a value that holds ${...}",
		"id: w\ncondition: !outputs.ok":        "put quotes around a value that starts with !",
		"id: w\ncondition: ! outputs.ok":       "put quotes around a value that starts with !",
		"```yaml\nid: w\n```":                  "remove the Markdown fence",
		"id:\u00a0w\nname: x":                  "line 1 has a no-break space",
		"{\n// note\n\"id\": 1}":               "w.yaml:2:1: not valid JSON: JSON has no comments",
		"id: w\n---\nid: x":                    "w.yaml:3:1: a second YAML document",
		"id: &a [*a]":                          "w.yaml:1:",
		bomb:                                   "once its aliases are written out",
		mergeBomb:                              "once its aliases are written out",
		"a: [" + strings.Repeat("1,", 100_000): "at most 100,000 commas",
		"a: " + strings.Repeat("[", 90_000):    "not valid YAML",
		`{"a":` + strings.Repeat("[", 100_000): "nested more than 64 deep",
		"{\"id\": \"w\",\n \"nodes\": [],\n}":  "w.yaml:2:13: not valid JSON: remove the comma",
		"{\"id\": \"w\",\n \"id\": \"x\"}":     "w.yaml:2:2: not valid JSON: duplicate",
		`{"id": "w"} {}`:                       "more after the closing brace",
		`{"id": "w"`:                           "ends too early",
		strings.Repeat("#", 1<<20+1):           "larger than 1 MiB",
	} {
		if _, err := parse(source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.50q: %v; want %q", source, err, want)
		}
	}
}

func write(t *testing.T, files map[string]string) (folder string) {
	t.Helper()
	folder = t.TempDir()
	for name, content := range files {
		path := filepath.Join(folder, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return folder
}

func TestLoadPassesOverStrayFilesAndReportsEveryBrokenOne(t *testing.T) {
	folder := write(t, map[string]string{
		"refund.YML": refund, "refund copy.yml": refund, "team/w.yaml": graph("a"),
		"._refund.yml": "\x00", ".git/x.json": "[", "refund.yml~": "[", "#refund.yml#": "[", "README.md": "[", "workflow.schema.json": "{}",
	})
	if loaded, err := workflow.Load([]string{folder}, catalog); err != nil || len(loaded) != 2 {
		t.Fatalf("%d workflows, %v", len(loaded), err)
	}
	other := write(t, map[string]string{"broken.json": `{"id":`, "same-id.yaml": graph("b")})
	_, err := workflow.Load([]string{folder, other, filepath.Join(other, "absent")}, catalog)
	for _, want := range []string{"broken.json:1:", "same-id.yaml: the id w is already used by", "absent"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v; want %q", err, want)
		}
	}
}

// Whatever is put anywhere in a definition, it is either refused or gives a
// document that loads as itself, which is what pinning relies on.
func TestDamagedDefinitionsAreRefusedOrStable(t *testing.T) {
	sources := []string{refund, constrained, string(mustParse(t, refund).Document), graph("a gate b", "a -> gate -> b", loopback("gate", "a"))}
	scraps := []string{`null`, `""`, `[]`, `{}`, `[[]]`, `[null]`, `{"type":null}`, `0`, `-1.5`, `true`, `"${"`, `"${amount}"`, `"a"`, `"a -> a"`, `"check"`}
	rapid.Check(t, func(t *rapid.T) {
		source := rapid.SampledFrom(sources).Draw(t, "source")
		for range 10 {
			wf, err := parse(replaceValue(t, source, rapid.SampledFrom(scraps).Draw(t, "scrap")))
			if err != nil {
				continue
			}
			if again, err := parse(string(wf.Document)); err != nil || again.Hash != wf.Hash {
				t.Fatalf("%s\n%v", wf.Document, err)
			}
			if stored := restore(t, wf.Document, catalog); meaning(stored) != meaning(wf) || stored.Problems != nil {
				t.Fatalf("%s\n%v", wf.Document, stored.Problems)
			}
			if err := fitsUpstream(wf.ProtocolDocument()); err != nil {
				t.Fatalf("%s\n%v", wf.Document, err)
			}
		}
	})
}

func replaceValue(t *rapid.T, source, scrap string) string {
	root := document.Read([]byte(source), new(document.Report))
	all := slices.Clone(root.Children)
	for i := 0; i < len(all); i++ {
		all = append(all, all[i].Children...)
	}
	all[rapid.IntRange(0, len(all)-1).Draw(t, "place")].Become(document.Read([]byte(`{"v":`+scrap+`}`), new(document.Report)).Get("v"))
	return string(root.JSON())
}

func TestTheManualsWorkflowsLoad(t *testing.T) {
	whole := regexp.MustCompile("(?s)```yaml\n(id: [^`]*\nnodes:.*?)```")
	for _, page := range append(must.Get(filepath.Glob("../../docs/*.md")), "../../README.md") {
		for _, block := range whole.FindAllStringSubmatch(string(must.Get(os.ReadFile(page))), -1) {
			if warnings := mustParse(t, block[1]).WarningLines(); len(warnings) > 0 {
				t.Error(page, warnings)
			}
		}
	}
	first := whole.FindStringSubmatch(string(must.Get(os.ReadFile("../../docs/workflows.md"))))[1]
	editable := strings.Replace(first, "      title:", "      actions: [accept, edit-accept]\n      artifactData: {amount: \"${amount}\"}\n      title:", 1)
	if bound := mustParse(t, editable).Node("approve").Artifact; len(bound) != 1 || bound[0].Variable.Name != "amount" {
		t.Errorf("with an edit, the first example writes back %+v", bound)
	}
}

func TestYAMLSlipsNeverPassInSilence(t *testing.T) {
	const head = "id: w\nvariables: [{name: n, type: number}]\nnodes:\n- id: a\n  type: core.identity\n  inputs:\n    "
	for typed, want := range map[string]string{
		"v: {amount: 1,200.50, currency: EUR}": `w.yaml:7:19: YAML reads "200.50" as a key with no value`,
		"v: {text: Hello, it is on its way}":   "a key with no value",
		"v: {amount:5}":                        "a space after each colon",
		"v: {name}":                            "a key with no value",
		"v: [1,200.50, 300]":                   "a comma ends a number",
		"v: [1,000]":                           "a comma ends a number",
		"v: Order #${n} for you":               `YAML takes "#${n} for you" for a comment`,
		"v: Order # ${n}":                      "for a comment",
		"v: Fixes #12":                         "for a comment",
		"v: Ask in #finance":                   "for a comment",
		"v: #finance":                          "for a comment",
		"v:\n    - #finance":                   "for a comment",
		"v: See #finance":                      "warning: YAML takes",
		"v:\n    - ana\n      - bob":           `giving "ana - bob"`,
		"v:\n      -ana\n      -bob":           "a space after each -",
		"v:\n      amount:5":                   "a space after each -",
		"v: ${n},":                             "the comma would be part",
		"v: &co is here":                       "for an anchor",
		`v: "\bword\b"`:                        "control characters",
		"v: “${n}”":                            "curly quotes",
		"v: ana\u00a0":                         "no-break or invisible",
		"v: >\n      ${n}\n":                   "warning: a line break follows",
		"v: 1\n  disabled:":                    "has no value",
		`v: "{{ n }}"`:                         "warning: nodes[0].inputs.v.value",

		"v: [100,200,300]":                           "",
		"v: Dear ${n},":                              "",
		"v: 5 #ms":                                   "",
		"v: two words # and a comment":               "",
		"v: 'Order #${n}, {a}' #why":                 "",
		"v: #why\n      a: {b: null, c: C#}":         "",
		"v: &text one\n    w: *text":                 "",
		"v: a long line\n      - and its second one": "",
		"v:\n      https://a.example/#top":           "",
	} {
		for _, source := range []string{head + typed, strings.ReplaceAll(head+typed+"\n", "\n", "\r\n")} {
			wf, err := parse(source)
			got := fmt.Sprint(err)
			if err == nil {
				got = strings.Join(wf.WarningLines(), "\n")
			}
			if !strings.Contains(got, want) || want == "" && got != "" || err == nil && want != "" && !strings.HasPrefix(want, "warning") {
				t.Errorf("%q: got %q, want %q", typed, got, want)
			}
		}
	}
}

func TestAPinnedTypeLoads(t *testing.T) {
	wf := mustParse(t, "id: w\nnodes: [{id: a, type: core.openwop.http.fetch@2.0.0, config: {url: 'https://a.example'}}]")
	if got := wf.Node("a").TypeID; got != "core.openwop.http.fetch" {
		t.Error(got)
	}
	if _, err := parse("id: w\nnodes: [{id: a, type: core.noop@3.0.0}]"); err == nil || !strings.Contains(err.Error(), "no version") {
		t.Errorf("a later major version: %v", err)
	}
}

func TestOwnMembersSurviveTheProtocolsForm(t *testing.T) {
	wf := mustParse(t, strings.Replace(constrained, "type: core.", "withoutApproval: true, type: core.", 1))
	if err := fitsUpstream(wf.ProtocolDocument()); err != nil {
		t.Error(err)
	}
	again := mustParse(t, string(wf.ProtocolDocument()))
	if _, moved := expr.Plain(wf.ProtocolDocument()).At("metadata", "customProperties", "wophost.definition", "constants", "limit"); !moved || !expr.Equal(again.Document, wf.Document) {
		t.Errorf("%s\n%s", wf.ProtocolDocument(), again.Document)
	}
}
