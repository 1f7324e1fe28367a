package testrunner_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/wophost/wophost/internal/must"
	"github.com/wophost/wophost/internal/testrunner"
	"github.com/wophost/wophost/internal/workflow"
)

const payment = `
id: pay
variables: [{name: amount, type: number, required: true}]
nodes:
  - {id: start, type: core.noop}
  - id: approve
    type: core.approvalGate
    config: {title: "Pay ${amount}?", approverGroupRefs: [finance], artifactData: {amount: "${amount}"}, actions: [accept, edit-accept, reject, ask], editRule: edited.amount <= original.amount}
  - id: send
    type: core.openwop.http.fetch
    config: {method: POST, url: "https://bank.example.com/pay", query: {n: 1}, body: {amount: "${amount}"}}
edges:
  - {from: start, to: approve, condition: amount > 500}
  - {from: start, to: send, condition: amount <= 500}
  - approve -> send
`

const paymentPreamble = "people: {ada: {groups: [finance]}, eve: {}, sid: {standsInFor: [ada]}}\nresponses: {send: {body: {id: 7}}}\ncases:\n"

// load writes w.test.yaml beside w.yaml and any other workflows.
func load(t *testing.T, test string, workflows ...string) (*testrunner.File, error) {
	dir := t.TempDir()
	for i, source := range workflows {
		must.Do(os.WriteFile(filepath.Join(dir, strings.Repeat("w", i+1)+".yaml"), []byte(source), 0o600))
	}
	must.Do(os.WriteFile(filepath.Join(dir, "w.test.yaml"), []byte(test), 0o600))
	return testrunner.Load(filepath.Join(dir, "w.test.yaml"))
}

// failures runs a file, and gives its differences and the edges that no case took.
func failures(t *testing.T, file *testrunner.File) (differences string, missed []string) {
	var coverage testrunner.Coverage
	for _, result := range must.Get(file.Run(t.Context(), "", &coverage)) {
		if !result.Passed {
			differences += fmt.Sprintln(&workflow.InvalidError{File: result.Name, Problems: result.Problems}, "\n", strings.Join(result.Timeline, "\n"))
		}
	}
	for _, edge := range coverage.Edges {
		if !edge.Taken {
			missed = append(missed, edge.From+">"+edge.To)
		}
	}
	return differences, missed
}

func wantPass(t *testing.T, test string, workflows ...string) (missed []string) {
	t.Helper()
	file, err := load(t, test, workflows...)
	if err != nil {
		t.Fatal(err)
	}
	differences, missed := failures(t, file)
	if differences != "" {
		t.Error(differences)
	}
	return missed
}

func TestEveryExampleIsTestedAlongEveryEdge(t *testing.T) {
	const folder = "../../examples/workflows"
	var tested []string
	for _, path := range must.Get(workflow.TestFiles(folder)) {
		file, err := testrunner.Load(path)
		if err != nil {
			t.Fatal(err)
		}
		if differences, missed := failures(t, file); differences != "" || missed != nil {
			t.Errorf("%s: %s, and no case took %v", path, differences, missed)
		}
		for _, wf := range file.Workflows {
			if tested = append(tested, wf.File); len(wf.Warnings) > 0 {
				t.Error(wf.WarningLines())
			}
		}
	}
	for _, path := range must.Get(workflow.Files(folder)) {
		if !slices.Contains(tested, path) {
			t.Errorf("%s has no test", path)
		}
	}
	if lines := strings.Count(string(must.Get(os.ReadFile(folder+"/invoice.yaml"))), "\n"); lines >= 60 {
		t.Errorf("the invoice takes %d lines", lines)
	}
}

func TestAFailureShowsTheDifferenceAtItsLine(t *testing.T) {
	const small, large = "inputs: {amount: 5}, ", "inputs: {amount: 720}, "
	for spec, want := range map[string]string{
		small + "expect: {outcome: failed}":                                                   `c:4:45: cases[0].expect.outcome: want "failed", got "completed"`,
		small + "expect: {outcome: completed, calls: [{body: {amount: 6}}]}":                  "calls[0].body.amount: want 6, got 5",
		small + "expect: {outcome: completed, calls: [{body: {amount: '5'}}]}":                `want "5", got 5`,
		small + "expect: {outcome: completed, calls: [{body: {amout: 5}}]}":                   `got nothing; did you mean "amount"?`,
		small + "expect: {outcome: completed, calls: [{body: {amount: null}}]}":               "want null, got 5",
		small + "expect: {outcome: completed, calls: [{url: {contains: shop}}]}":              `want text that contains "shop"`,
		small + "expect: {outcome: completed, calls: []}":                                     `+ {"node":"send","method":"POST"`,
		small + "expect: {outcome: completed, calls: [send, send]}":                           `- {"node":"send"}`,
		small + "expect: {outcome: completed, calls: {send: 0}}":                              "want 0, got 1",
		small + "expect: {outcome: completed, gates: [approve]}":                              "want 1, got 0",
		small + "expect: {outcome: completed, notes: [{title: x}]}":                           "want 1, got 0",
		small + "expect: {outcome: completed, children: [completed]}":                         "want 1, got 0",
		small + "expect: {outcome: completed, outputs: {body: {id: 8}}}":                      "want 8, got 7",
		small + "expect: {outcome: completed, variables: {amount: 6}}":                        "want 6, got 5",
		small + "expect: {outcome: completed, nodes: {approve: completed}}":                   `got "skipped"`,
		small + "expect: {outcome: completed, error: forbidden}":                              "got nothing",
		small + "responses: {send: {status: 503}}, expect: {outcome: failed}":                 "only a pass step moves the clock",
		small + "steps: [{accept: approve, by: ada}], expect: {outcome: completed}":           "approve is not waiting for an answer",
		small + "steps: [{expect: {outcome: waiting}}], expect: {outcome: completed}":         "steps[0].expect.outcome",
		large + "steps: [{accept: approve, by: eve}], expect: {outcome: waiting}":             "this was refused: you are not one of the approvers",
		large + "steps: [{accept: approve, refused: key by}], expect: {outcome: waiting}":     "say who does",
		large + "steps: [{accept: approve, by: ada, refused: x}], expect: {outcome: waiting}": "but this was taken",
		large + "steps: [{accept: approve, by: eve, refused: z}], expect: {outcome: waiting}": `want a refusal with "z"`,
		large + "startedBy: ada, expect: {outcome: waiting}":                                  "nobody could decide this gate",
		"inputs: {amount: 5, note: x}, expect: {outcome: completed}":                          "the start is refused",
	} {
		file, err := load(t, paymentPreamble+"  - {name: c, "+spec+"}", payment)
		if err != nil {
			t.Errorf("%s: %v", spec, err)
		} else if got, _ := failures(t, file); !strings.Contains(got, want) {
			t.Errorf("%s: want %q in:\n%s", spec, want, got)
		}
	}
}

func TestABadFileIsRefusedWithItsLine(t *testing.T) {
	const done = ", expect: {outcome: completed}"
	for spec, want := range map[string]string{
		"expect: {outcome: done}":                          `unknown value "done"`,
		"expect: {calls: []}":                              `the key "outcome" is missing`,
		"inputs: {}":                                       `the key "expect" is missing`,
		"expect: {outcome: completed, cals: []}":           `did you mean "calls"?`,
		"expect: {outcome: completed, calls: null}":        "has no value",
		"expect: {outcome: completed, calls: [sned]}":      `did you mean "send"?`,
		"expect: {outcome: completed, calls: [{uri: x}]}":  `unknown key "uri"`,
		"expect: {outcome: completed, calls: {start: 0}}":  "makes no call",
		"expect: {outcome: completed, calls: {send: few}}": "must be a whole number",
		"expect: {outcome: completed, calls: 3}":           "must be a list",
		"expect: {outcome: completed, calls: {}}":          "for no calls, write []",
		"responses: {approve: {}}" + done:                  "makes no call",
		"responses: {send: {status: 0}}" + done:            "from 200 to 599",
		"responses: {send: {body: 1, text: a}}" + done:     "give body",
		"responses: {send: 200}" + done:                    "must be a list",
		"steps: [{pass: 3}]" + done:                        "with its unit",
		"steps: [{pass: 1d, accept: approve}]" + done:      "a step does one thing",
		"steps: [{by: ada}]" + done:                        "a step needs one of",
		"steps: [cancel]" + done:                           "must be an object",
		"steps: [{accept: approve, by: adda}]" + done:      "listed under people",
		"steps: [{accept: approve, artifact: 1}]" + done:   "accept takes no",
		"steps: [{accept: approve, refused: true}]" + done: "some words of the refusal",
		"steps: [{edit: approve}]" + done:                  `needs the key "artifact"`,
		"message: {body: 1}" + done:                        "no webhook trigger",
		"trigger: x" + done:                                `unknown trigger "x"`,
		"now: Monday" + done:                               "RFC 3339",
	} {
		_, err := load(t, paymentPreamble+"  - {name: c, "+spec+"}", payment)
		if got := fmt.Sprint(err); !strings.Contains(got, "w.test.yaml:4:") || !strings.Contains(got, want) {
			t.Errorf("%s: want %q, got %v", spec, want, err)
		}
	}
	for test, want := range map[string]string{
		"cases: []": "at least one case", "[]": "a test file is an object", payment: "a test file is an object", "cases: [1]": "must be an object",
		"workflow: other\ncases: []": "there is no workflow file", "children: [none.yaml]\ncases: []": "w.test.yaml:1:",
	} {
		if _, err := load(t, test, payment); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: want %q, got %v", test, want, err)
		}
	}
}

func TestACallWithNoCannedResponseFailsAndIsNotSent(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a request left the process") }))
	defer server.Close()
	// The workflow handles any failure, and the case expects what would then follow.
	file := must.Get(load(t, "cases: [{name: c, expect: {outcome: completed}}]", `
id: w
nodes: [{id: get, type: core.openwop.http.fetch, config: {url: "`+server.URL+`", retry: {maxAttempts: 1}}}, {id: cope, type: core.noop}]
edges: [{from: get, to: cope, triggerRule: all_complete}]`))
	if got, _ := failures(t, file); !strings.Contains(got, "get called GET "+server.URL+", and has no canned response") {
		t.Error(got)
	}
}

func TestEditsQuestionsAndStandIns(t *testing.T) {
	missed := wantPass(t, paymentPreamble+`
  - name: c
    inputs: {amount: 720}
    steps:
      - {ask: approve, by: ada, comment: "Why?"}
      - {edit: approve, by: ada, artifact: {amount: 900}, refused: edit}
      - {edit: approve, by: sid, artifact: {amount: 650}}
      - {accept: approve, by: ada, refused: not waiting}
    expect:
      outcome: completed
      gates: [{title: "Pay 650?", outcome: edited, approvedBy: [sid], deciders: [sid, ada]}]
      calls: [{method: post, query: {n: 1}, body: {amount: 650.0, other: null}}]`, payment)
	if !slices.Equal(missed, []string{"start>send"}) {
		t.Errorf("no case took %v", missed)
	}
}

func TestResponsesAreDecodedAndRoutedAsOnAHost(t *testing.T) {
	missed := wantPass(t, `
cases:
  - name: damaged
    responses: {get: {text: '{"state":', headers: {content-type: application/json}}}
    expect: {outcome: failed, error: {message: {contains: declared as JSON}}}
  - name: no response
    responses: {get: {fail: timeout}}
    steps: [{pass: 1h}]
    expect: {outcome: failed, calls: {get: 3}}
  - name: polling
    responses: {get: [{body: {state: busy}}, {status: 429, headers: {Retry-After: 60}}, {body: {state: ready, key: secret-KEY}}]}
    steps: [{pass: 1d}]
    expect:
      outcome: completed
      calls: [{at: 0s}, {at: 30s}, {at: 90s}]
      nodes: {get: {outputs: {body: {key: {contains: REDACTED}}}}}`, `
id: w
nodes:
  - {id: start, type: core.noop}
  - {id: get, type: core.openwop.http.fetch, config: {url: "https://shop.example.com/job?key=${secrets.KEY}"}}
  - {id: pause, type: core.flow.wait, config: {duration: 30s}}
  - {id: done, type: core.noop}
edges:
  - start -> get
  - {from: get, to: pause, condition: outputs.body.state != "ready"}
  - pause -> get
  - {from: get, to: done, condition: outputs.body.state == "ready"}`)
	if missed != nil {
		t.Errorf("no case took %v", missed)
	}
}

func TestChildrenQuestionsAndCancelling(t *testing.T) {
	wantPass(t, `
cases:
  - name: answered
    steps:
      - {answer: why, value: {answers: []}, refused: need an answer}
      - {answer: child/why, value: {answers: [{id: q, answer: because}]}}
    expect: {outcome: completed, gates: [{node: why, title: "Why?", outcome: answered}], children: [{workflow: child, nodes: {why: completed}}]}
  - name: cancelled
    steps: [{cancel: true}]
    expect: {outcome: cancelled, children: [cancelled], gates: [{outcome: cancelled}]}`,
		`{id: w, nodes: [{id: call, type: core.subWorkflow, config: {workflowId: child}}]}`,
		`{id: child, nodes: [{id: why, type: core.clarificationGate, config: {questions: [{id: q, question: "Why?"}]}}]}`)
}

func TestABusinessKeyCallsOnceInALongList(t *testing.T) {
	items := strings.Repeat("{id: 1, n: 1}, {id: 2, n: 1}, ", 250) + "{id: 1, n: 2}"
	wantPass(t, `
responses: {pay: {}}
cases:
  - name: c
    inputs: {all: [`+items+`]}
    expect: {outcome: completed, calls: [{item: 0}, {item: 1, body: {id: "2"}}], outputs: {completed: 500, failed: 1}}`, `
id: w
variables: [{name: all, type: array}]
nodes: [{id: each, type: wophost.forEach, config: {items: "${all}", workflowId: one, onChildFailure: collect}}]`, `
id: one
variables: [{name: item, type: object}]
nodes:
  - id: pay
    type: core.openwop.http.fetch
    config:
      method: POST
      url: https://bank.example.com/pay
      headers: {Content-Type: application/x-www-form-urlencoded}
      body: {id: "${item.id}", n: "${item.n}"}
      businessKey: pay-${item.id}`)
}

func TestANoteToAStrangerFails(t *testing.T) {
	wantPass(t, "cases: [{name: c, expect: {outcome: failed, notes: [], error: {message: {contains: nobody on record}}}}]",
		"{id: w, nodes: [{id: tell, type: wophost.notify, config: {to: eve, title: Hello}}]}")
}

func TestFinally(t *testing.T) {
	const access = `
id: w
nodes:
  - {id: approve, type: core.approvalGate}
  - {id: grant, type: core.openwop.http.fetch, config: {method: POST, url: "https://iam.example.com/grant"}}
  - {id: hold, type: core.flow.wait, config: {duration: 4h}}
  - {id: revoke, type: core.openwop.http.fetch, config: {method: POST, url: "https://iam.example.com/revoke", body: {why: "${run.outcome}"}}}
edges: [approve -> grant -> hold, grant -> revoke]
finally: [revoke]`
	if missed := wantPass(t, "cases: [{name: c, steps: [{reject: approve}], expect: {outcome: failed, calls: []}}]", access); !slices.Contains(missed, "grant>revoke") {
		t.Errorf("no case took %v", missed)
	}
	missed := wantPass(t, `
responses: {grant: {}, revoke: {}}
cases:
  - name: in time
    steps: [{accept: approve}, {pass: 1d}]
    expect: {outcome: completed, calls: [grant, {node: revoke, at: 4h, body: {why: completed}}]}
  - name: cancelled, with the service down
    responses: {revoke: [{fail: connect}, {}]}
    steps: [{accept: approve}, {pass: 1h}, {cancel: true}, {expect: {outcome: waiting}}, {pass: 1h}]
    expect: {outcome: cancelled, calls: [grant, {node: revoke, at: 1h, body: {why: cancelled}}, revoke]}`, access)
	if missed != nil {
		t.Errorf("no case took %v", missed)
	}
}

func TestAScheduleStartsAtItsNextTick(t *testing.T) {
	wantPass(t, `cases: [{name: c, trigger: daily, now: "2030-07-01T12:00:00Z", expect: {outcome: completed, variables: {scheduledFor: "2030-07-02T03:00:00+02:00"}}}]`, `
id: w
variables: [{name: scheduledFor, type: string}]
triggers: [{id: daily, type: schedule, config: {cron: "0 3 * * *", timezone: Europe/Berlin}}]
nodes: [{id: a, type: core.noop}]`)
}

func TestABareAcceptDoesNotSetAnAnswerAside(t *testing.T) {
	const limit = "id: limit\nnodes: [{id: gate, type: core.approvalGate, config: {requiredApprovals: 2, resumeSchema: {properties: {amount: {type: number}}}}}]"
	file := must.Get(load(t, `
people: {ada: {}, eve: {}}
cases:
  - name: bare
    steps: [{accept: gate, by: ada, with: {amount: 200}}, {accept: gate, by: eve}]
    expect: {outcome: completed}`, limit))
	if differences, _ := failures(t, file); !strings.Contains(differences, "for another answer") {
		t.Errorf("got %s", differences)
	}
}
