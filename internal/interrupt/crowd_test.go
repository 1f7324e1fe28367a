package interrupt

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/wophost/wophost/internal/approvers"
	"github.com/wophost/wophost/internal/fair/fairtest"
	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/identity"
	"github.com/wophost/wophost/internal/must"
	"github.com/wophost/wophost/internal/outbox"
	"github.com/wophost/wophost/internal/store"
)

// hireCrowd puts people in finance, who are told at the fixture's receiver.
func (f *fixture) hireCrowd(size int) {
	const workers = 20
	var hiring sync.WaitGroup
	for worker := range workers {
		hiring.Go(func() {
			for i := worker; i < size; i += workers {
				f.put(fmt.Sprint("p", i), approvers.Profile{NotificationURL: f.receiver + "/people", Groups: finance.Groups})
			}
		})
	}
	hiring.Wait()
}

func (f *fixture) backlog() int64 { return must.Get(outbox.Backlog(f.t.Context(), f.db, "acme")) }

func eventOf(g *gate.Gate) outbox.Event {
	return outbox.Event{RunID: g.RunID, ID: "event", Type: "node.completed"}
}

// pileUp adds notices that have deliveries already, as after many reminders.
func (f *fixture) pileUp(g *gate.Gate, count int) {
	var w store.Write
	for i := range count {
		f.check(f.outbox.Notify(&w, outbox.Notice{
			Subject: g.ID.Key(), Event: eventOf(g), Channel: outbox.Callback, Address: f.receiver + "/people", Recipient: fmt.Sprint("p", i),
		}))
	}
	f.check(f.db.Commit(f.t.Context(), &w))
}

// expectOnlyNoticesOf starts delivering, and wants that many notices about the gate before any other.
func (f *fixture) expectOnlyNoticesOf(g *gate.Gate, count int) {
	f.t.Helper()
	f.deliver()
	for range count {
		if notice := f.nextNotice(); notice.ApprovalID != g.ID {
			f.t.Fatalf("sent %+v", notice)
		}
	}
}

func TestAHugeGroupIsToldWithinABound(t *testing.T) {
	f := newFixture(t)
	f.hireCrowd(approvers.MaxNamed + 1)
	var open store.Write
	cancelled := f.raise(&open, key("starter"), approval(named(finance)), "")
	if f.check(f.db.Commit(t.Context(), &open)); open.Full() {
		t.Error("opening the gate took more than a turn at the writer")
	}
	if f.backlog() != approvers.MaxNamed || f.view(cancelled).ToldOnly != approvers.MaxNamed {
		t.Errorf("%d notices wait", f.backlog())
	}
	var note store.Write
	if sent := must.Get(f.SendNote(t.Context(), &note, NoteRequest{Event: outbox.Event{RunID: cancelled.RunID}, To: cancelled.Deciders(cancelled.RaisedAt)})); !sent.TooMany {
		t.Errorf("a note went to %d people", len(sent.Notified))
	}
	if f.close(cancelled, nil); f.backlog() != 0 {
		t.Errorf("%d notices outlast their gate", f.backlog())
	}

	g := f.open(approval(named(finance)))
	f.deliver()
	tokens := map[string]string{}
	for range approvers.MaxNamed {
		notice := f.nextNotice()
		if notice.ApprovalID != g.ID || notice.Notice != topicRequest || tokens[notice.Approver.ID] != "" {
			t.Fatalf("got %+v", notice)
		}
		tokens[notice.Approver.ID] = notice.Token
	}
	claims := must.Get(f.VerifyToken(t.Context(), tokens["p1"]))
	f.vote(g, Actor{Token: &claims, Surface: "token"}, accept, gate.Approved)
}

func TestANoteToManyReachesEachOnce(t *testing.T) {
	f := newFixture(t)
	f.hireCrowd(MaxNoteRecipients)
	g := f.open(approval(gate.Policy{}))
	var w store.Write
	sent := must.Get(f.SendNote(t.Context(), &w, NoteRequest{Event: eventOf(g), To: identity.Names{Groups: finance.Groups}, Note: outbox.Note{Title: "Paid"}}))
	if f.check(f.db.Commit(t.Context(), &w)); w.Full() {
		t.Error("the note took more than a turn at the writer")
	}
	f.deliver()
	var told []string
	for range MaxNoteRecipients {
		notice := f.nextNotice()
		if told = append(told, notice.Approver.ID); notice.Notice != topicNote {
			t.Fatalf("got %+v", notice)
		}
	}
	if slices.Sort(told); !slices.Equal(told, sent.Notified) {
		t.Errorf("told %v", told)
	}
}

func TestClosingAGateWithdrawsABatchAndSendsNoneOfTheRest(t *testing.T) {
	const people, rest = 300, 300 - outbox.WriteBatch
	f := newFixture(t)
	f.hireCrowd(people)
	g := f.open(approval(named(finance)))
	f.pileUp(g, people)
	var cancel store.Write
	if f.check(f.Closed(t.Context(), &cancel, g, nil)); !cancel.Full() {
		t.Error("a cancel would go on to further gates in the same write")
	}
	if f.check(f.db.Commit(t.Context(), &cancel)); f.queued(g) != rest {
		t.Errorf("%d notices wait", f.queued(g))
	}
	// These wait in the same queue, behind the rest.
	f.expectOnlyNoticesOf(f.open(approval(named(finance))), people)
}

func TestDamagedNoticesHoldUpNoOthers(t *testing.T) {
	const people = 40
	f := newFixture(t)
	f.hireCrowd(people)
	f.open(approval(named(finance)))
	f.check(f.db.Exec(t.Context(), `UPDATE outbox_fanouts SET endpoints = $1`, []byte("damaged")))
	f.expectOnlyNoticesOf(f.open(approval(named(finance))), people)
}

func TestSearchingManyNoticesTakesTurns(t *testing.T) {
	f := newFixture(t)
	g := f.open(approval(gate.Policy{}))
	f.pileUp(g, 5000)
	undelivered := func() { must.Get(f.outbox.Undelivered(t.Context(), "acme", g.ID.Key())) }
	healthy := fairtest.TurnOf(undelivered)
	f.check(f.db.Exec(t.Context(), `UPDATE outbox SET state = 'dead' WHERE id = (SELECT min(id) FROM outbox)`))
	if failing := fairtest.TurnOf(undelivered); healthy != fairtest.None || failing != "acme" {
		t.Errorf("its notices are searched in the turn of %s, and of %s once one is dead", healthy, failing)
	}
	if !fairtest.CrowdWaits(undelivered) {
		t.Error("a search holds a connection while it waits")
	}
}

func addressList(prefix string, count int) (list []string) {
	for i := range count {
		list = append(list, fmt.Sprintf("%s%d@example.com", prefix, i))
	}
	return list
}

func TestJudgingSomeoneCostsNoMoreForLongerLists(t *testing.T) {
	f := newFixture(t)
	f.hire("ana")
	ana := must.Get(f.people.Lookup(t.Context(), "acme", identity.Identity{ID: "ana"}))
	allocations := func(names int) float64 {
		policy := named(finance)
		policy.Exclude, policy.Escalations = addressList("author", names), slices.Repeat([]gate.Escalation{{Approvers: addressList("head", 1)}}, names)
		roll := f.open(approval(policy)).Roll(f.env(t.Context(), "acme"))
		return testing.AllocsPerRun(100, func() { must.Get(roll.Seats(ana)) })
	}
	if few, many := allocations(1), allocations(500); many > 2*few {
		t.Errorf("%v allocations, against %v", many, few)
	}
}

func TestListsOfLargeGatesTakeTurnsAndEndWithTheirCaller(t *testing.T) {
	const gates = 30
	f := newFixture(t)
	for range gates {
		policy := named(gate.Policy{Approvers: []string{"ana"}, Exclude: addressList("author", 1000)})
		f.open(approval(policy))
	}
	stuck := func() {
		first := must.Get(f.Stuck(t.Context(), "acme", "", gates-1))
		found := len(first.Stuck)
		for cursor := first.NextCursor; cursor != ""; {
			next := must.Get(f.Stuck(t.Context(), "acme", cursor, gates))
			found, cursor = found+len(next.Stuck), next.NextCursor
		}
		if found != gates {
			t.Errorf("%d gates are stuck", found)
		}
	}
	if turn := fairtest.TurnOf(stuck); turn != "acme" {
		t.Errorf("the stuck list took the turn of %s", turn)
	}
	f.hire("ana")
	inbox := func() {
		if listed, _ := f.inbox(key("ana"), MaxPageSize); len(listed) != gates {
			t.Errorf("the inbox has %d", len(listed))
		}
	}
	if turn := fairtest.TurnOf(inbox); turn != "acme" {
		t.Errorf("the inbox took the turn of %s", turn)
	}
	defer fairtest.Occupy()()
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := f.Stuck(ctx, "acme", "", gates); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}
