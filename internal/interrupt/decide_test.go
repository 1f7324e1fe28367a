package interrupt

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/wophost/wophost/internal/audit"
	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/gate/stored"
	"github.com/wophost/wophost/internal/must"
	"github.com/wophost/wophost/internal/store"
)

func TestActions(t *testing.T) {
	f := newFixture(t)
	for _, test := range []struct {
		value            string
		outcome          gate.Outcome
		action, decision string
		feedback         string
		artifact         string
	}{
		{`{"action":"accept","voter":"boss","decidedBy":"boss"}`, gate.Approved, "accept", "granted", "", `{"amount":9007199254740993}`},
		{`{"action":"reject","feedback":"too much"}`, gate.Rejected, "reject", "rejected", "too much", `{"amount":9007199254740993}`},
		{`{"action":"refine","refineFeedback":{"scope":"whole","text":"less"}}`, gate.SentBack, "refine", "", "less", `{"amount":9007199254740993}`},
		{`{"action":"edit-accept","editedArtifactData":{"amount":9007199254740995}}`, gate.Edited, "edit-accept", "granted", "", `{"amount":9007199254740995}`},
		{`{"action":"edit-accept","editedArtifactData":{"amount":9007199254740993.0}}`, gate.Approved, "accept", "granted", "", `{"amount":9007199254740993}`},
	} {
		g := f.open(approval(gate.Policy{}))
		verdict := f.vote(g, as(key("ana")), test.value, test.outcome)
		r, view := verdict.Resolution, f.view(g)
		if r.Action != test.action || r.Decision != test.decision || r.Granted() != (test.decision == "granted") ||
			r.ResolvedBy.ID != "ana" || !strings.Contains(string(r.ResumeValue), `"decidedBy":"ana"`) || strings.Contains(string(r.ResumeValue), "boss") {
			t.Errorf("%s resolved as %s", test.value, must.Get(json.Marshal(r)))
		}
		if view.Feedback != test.feedback || string(view.Artifact) != test.artifact || view.ClosedAt == "" || view.Votes[0].Voter != "ana" ||
			(view.RefineFeedback != nil) != (test.outcome == gate.SentBack) {
			t.Errorf("%s reads as %s", test.value, must.Get(json.Marshal(view)))
		}
	}
}

func TestBadResumeValuesLeaveTheGateOpen(t *testing.T) {
	f := newFixture(t)
	g := f.open(approval(gate.Policy{}))
	for _, value := range []string{
		``, `null`, `"accept"`, `{}`, `{"action":"timeout"}`, `{"action":"Accept"}`, `{"action":1}`, `{"action":"reject","action":"accept"}`,
		`{"action":"accept","feedback":5}`, `{"action":"edit-accept"}`, `{"action":"accept","editedArtifactData":{}}`, `{"action":"refine"}`,
		`{"action":"refine","refineFeedback":{"scope":"all"}}`, `{"action":"refine","refineFeedback":{"scope":"whole","more":1}}`,
		`{"action":"refine","refineFeedback":{"scope":"whole","text":null}}`,
		`{"action":"accept","feedback":"` + strings.Repeat("x", gate.MaxCommentBytes+1) + `"}`,
	} {
		f.refuse(g, as(key("ana")), value, fault.Validation)
	}
	if view := f.view(g); view.Outcome != gate.Pending || len(view.Votes) != 0 {
		t.Errorf("the gate changed: %+v", view)
	}
}

func TestLoopbackWithdrawsRefine(t *testing.T) {
	f := newFixture(t)
	g := f.open(must.Get(approval(gate.Policy{}).InLoop(2, 2, true)))
	f.refuse(g, as(key("ana")), `{"action":"refine","refineFeedback":{"scope":"whole"}}`, fault.Validation)
	if got := *f.view(g).Loopback; got != (gate.Round{Round: 2, MaxIterations: 2, Exhausted: true}) {
		t.Errorf("loopback is %+v", got)
	}
}

func TestResumeSchema(t *testing.T) {
	f := newFixture(t)
	request := approval(gate.Policy{})
	request.ResumeSchema = []byte(`{"required":["ticket"],"properties":{"action":{},"ticket":{"type":"integer"}},"additionalProperties":false}`)
	g := f.open(request)
	f.refuse(g, as(key("ana")), accept, fault.Validation)
	f.vote(g, as(key("ana")), `{"action":"ask","question":"Which ticket?"}`, gate.Pending)
	f.vote(g, as(key("ana")), `{"action":"accept","ticket":7,"revision":0}`, gate.Approved)

	g = f.open(gate.Request{Kind: gate.ExternalEvent, Data: expr.Plain([]byte(`{"eventType":"paid","correlation":{}}`)), ResumeSchema: []byte(`{"type":"integer"}`)})
	f.refuse(g, as(service("billing")), `"seven"`, fault.Validation)
	f.vote(g, as(service("billing")), `9007199254740993`, gate.Answered)
	if got := f.view(g); string(got.Answer) != `9007199254740993` || got.Title != "paid" {
		t.Errorf("read %+v", got)
	}
}

func TestClarification(t *testing.T) {
	f := newFixture(t)
	g := f.open(gate.Request{Kind: gate.Clarification, Data: expr.Plain([]byte(
		`{"questions":[{"id":"colour","question":"Which?"},{"id":"n","question":"How many?","schema":{"type":"integer"}}]}`))})
	for _, value := range []string{
		accept, `{"answers":[]}`, `{"answers":[{"id":"size","answer":1}]}`, `{"answers":[{"id":"n","answer":"two"}]}`,
		`{"answers":[{"id":"n"}]}`, `{"answers":[{"id":"n","answer":1},{"id":"n","answer":2}]}`,
	} {
		f.refuse(g, f.link(g, ""), value, fault.Validation)
	}
	r := f.vote(g, f.link(g, ""), `{"answers":[{"id":"colour","answer":"blue"},{"id":"n","answer":2}]}`, gate.Answered).Resolution
	if r.Action != "" || r.ResolvedBy != nil || !r.Granted() {
		t.Errorf("resolved as %+v", r)
	}
}

func TestEditClearsEarlierVotes(t *testing.T) {
	f := newFixture(t)
	g := f.open(approval(gate.Policy{Required: 2}))
	token := f.token(g, "")
	f.vote(g, as(key("ana")), accept, gate.Pending)
	f.vote(g, as(key("ben")), `{"action":"edit-accept","editedArtifactData":{"amount":5}}`, gate.Pending)
	if view := f.view(g); view.Accepts != 1 || view.Revision != 1 || string(view.Artifact) != `{"amount":5}` {
		t.Errorf("after the edit: %+v", view)
	}
	if asked := must.Get(f.Inspect(t.Context(), token)); !strings.Contains(string(asked), `"artifactData":{"amount":5}`) {
		t.Errorf("inspection shows %s", asked)
	}
	f.refuse(g, as(key("cy")), `{"action":"accept","revision":0}`, fault.VersionConflict)
	f.refuse(g, as(key("cy")), accept, fault.VersionConflict)
	verdict := f.vote(g, as(key("ana")), `{"action":"accept","revision":1}`, gate.Edited)
	if got, want := string(verdict.ResumeValue.Real), `{"action":"edit-accept","decidedAt":"`+f.view(g).Votes[1].At+`","decidedBy":"ana","editedArtifactData":{"amount":5},"revision":1}`; got != want {
		t.Errorf("later nodes see %s, want %s", got, want)
	}
}

func TestSensitiveValuesStayOutOfRowsAndEvents(t *testing.T) {
	f := newFixture(t)
	request := approval(gate.Policy{Required: 2})
	request.Data = approvalData(expr.Values{"amount": expr.Plain([]byte(`9`)), "iban": expr.Sensitive([]byte(`"DE-SECRET"`))}.Object()).Object()
	g := f.open(request)
	f.vote(g, as(key("ana")), `{"action":"edit-accept","editedArtifactData":{"amount":5,"iban":"[REDACTED]"}}`, gate.Pending)
	verdict := f.vote(g, as(key("ben")), `{"action":"accept","revision":1}`, gate.Edited)
	outputs := verdict.Outputs().Object()
	if strings.Count(string(outputs.Real), `{"amount":5,"iban":"DE-SECRET"}`) != 2 {
		t.Errorf("later nodes see %s", outputs.Real)
	}
	var summary, ballot, result, event []byte
	f.check(f.db.QueryRow(t.Context(), `SELECT summary, ballot, result, event FROM interrupts`).Scan(&summary, &ballot, &result, &event))
	public := fmt.Sprintf("%s", [][]byte{summary, ballot, result, event, must.Get(json.Marshal(verdict.Resolution)), outputs.Logged()})
	if strings.Contains(public, "SECRET") {
		t.Errorf("leaked in %s", public)
	}
}

func TestResponsesAreBoundedButADecisionAlwaysGetsThrough(t *testing.T) {
	f := newFixture(t)
	g := f.open(approval(gate.Policy{Required: 2}))
	for i := range gate.MaxTurnsEach {
		f.vote(g, as(key("ana")), fmt.Sprintf(`{"action":"accept","feedback":"%d"}`, i), gate.Pending)
	}
	f.refuse(g, as(key("ana")), accept, fault.Validation)
	f.vote(g, as(key("ana")), fmt.Sprintf(`{"action":"accept","feedback":"%d"}`, gate.MaxTurnsEach-1), gate.Pending)
	for i := range gate.MaxAsks {
		f.vote(g, as(key(fmt.Sprint("asker", i))), `{"action":"ask"}`, gate.Pending)
	}
	f.refuse(g, as(key("ben")), `{"action":"ask"}`, fault.Validation)
	for i := range gate.MaxEdits {
		f.vote(g, as(key("ben")), fmt.Sprintf(`{"action":"edit-accept","editedArtifactData":{"amount":%d}}`, i), gate.Pending)
	}
	f.refuse(g, as(key("cy")), `{"action":"edit-accept","editedArtifactData":{"amount":0}}`, fault.Validation)
	f.vote(g, as(key("ana")), fmt.Sprintf(`{"action":"accept","revision":%d}`, gate.MaxEdits), gate.Edited)
}

func TestNothingIsGrantedAfterTheDeadline(t *testing.T) {
	f := newFixture(t)
	request := approval(gate.Policy{Required: 2})
	request.Timeout, request.Reminders = time.Hour, []time.Duration{time.Minute}
	g := f.open(request)
	f.vote(g, as(key("ana")), `{"action":"accept","feedback":"fine"}`, gate.Pending)
	f.clock.Advance(time.Hour)
	f.refuse(g, as(key("ben")), accept, fault.InterruptAlreadyResolved)
	timeout := gate.TimedOut(gate.Approval)
	f.close(g, &timeout)
	if view := f.view(g); view.Outcome != gate.Lapsed || view.Feedback != "" || !timeout.Rejected() {
		t.Errorf("read %+v", view)
	}
	var trail []string
	for _, entry := range must.Get(f.audit.List(t.Context(), "acme", audit.Filter{})).Entries {
		trail = append(trail, strings.Join([]string{entry.Actor, entry.Action, entry.Surface}, " "))
	}
	if got, want := strings.Join(trail, ","), "host interrupt.timeout ,ana vote api"; got != want {
		t.Errorf("the audit trail is %q, want %q", got, want)
	}
}

// The model is the protocol's own sentence: one vote a person, the latest counting.
func TestQuorumAgreesWithAModel(t *testing.T) {
	f := newFixture(t)
	random := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		policy := gate.Policy{Required: 1 + random.IntN(4), Majority: random.IntN(2) == 0}
		g := f.open(approval(policy))
		latest := map[string]string{}
		for range gate.MaxEdits {
			person := []string{"ana", "ben", "cy", "di", "ed"}[random.IntN(5)]
			action := []string{"accept", "accept", "reject", "edit-accept", "ask"}[random.IntN(5)]
			before := string(must.Get(json.Marshal(stored.FromGate(*g), json.Deterministic(true))))
			value := fmt.Appendf(nil, `{"action":%q,"revision":%d}`, action, g.Revision)
			if action == "edit-accept" {
				value = fmt.Appendf(nil, `{"action":"edit-accept","editedArtifactData":{"amount":%d}}`, g.Revision)
			}
			verdict, err := f.Decide(t.Context(), &store.Write{}, g, as(key(person)), value, Run{})
			if err != nil || string(must.Get(json.Marshal(stored.FromGate(*g), json.Deterministic(true)))) != before {
				t.Fatalf("Decide failed or changed its argument: %v", err)
			}
			switch action {
			case "edit-accept":
				latest = map[string]string{person: "accept"}
			case "accept", "reject":
				latest[person] = action
			}
			count := map[string]int{}
			for _, vote := range latest {
				count[vote]++
			}
			granted := count["accept"] >= policy.Required
			rejected := policy.Majority && 2*count["reject"] > policy.Required || !policy.Majority && count["reject"] > 0
			r := verdict.Resolution
			if (r != nil && r.Granted()) != granted || (r != nil && r.Rejected()) != rejected {
				t.Fatalf("%v under %+v resolved as %+v", latest, policy, r)
			}
			if r != nil {
				break
			}
			g = cmp.Or(verdict.Gate, g)
		}
	}
}

func TestEditThatOthersMustApproveHidesNoChange(t *testing.T) {
	f := newFixture(t)
	request := approval(gate.Policy{Required: 2})
	request.Data = approvalData(expr.Values{"iban": expr.Sensitive([]byte(`"DE-PAYEE"`)), "note": expr.String("")}.Object()).Object()
	g := f.open(request)
	for _, edit := range []string{`{"iban":"DE-ANA","note":""}`, `["DE-ANA"]`} {
		f.refuse(g, as(key("ana")), `{"action":"edit-accept","editedArtifactData":`+edit+`}`, fault.Validation)
	}
	f.vote(g, as(key("ana")), `{"action":"edit-accept","editedArtifactData":{"iban":"[REDACTED]","note":"checked"}}`, gate.Pending)
}
