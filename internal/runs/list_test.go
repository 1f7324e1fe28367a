package runs

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/must"
	"github.com/wophost/wophost/internal/runs/journal"
	"github.com/wophost/wophost/internal/runs/loader"
	"github.com/wophost/wophost/internal/store"
)

func (g *rig) listAll(filter Filter) (all []ids.Bound) {
	for {
		page := must.Get(g.List(g.ctx, "acme", filter))
		for _, run := range page.Runs {
			all = append(all, run.RunID)
		}
		if filter.Cursor = page.NextCursor; filter.Cursor == "" {
			return all
		}
	}
}

func TestListPagesNewestFirstUnderEveryFilter(t *testing.T) {
	g := newRig(t)
	g.define("gated", oneGate)
	g.define("quick", chain(2))
	var made []ids.Bound
	for i := range 6 {
		request := CreateRequest{WorkflowID: []string{"gated", "quick"}[i%2]}
		request.Tags = []string{"all", "all", []string{"early\x00", "late"}[i/3]}
		made = append(made, must.Get(g.Create(g.ctx, ada, request, nil)).RunID)
	}
	g.decide(made[2], "gate", "accept")
	for asked, want := range map[*Filter][]int{
		{}:                                       {5, 4, 3, 2, 1, 0},
		{WorkflowID: "gated"}:                    {4, 2, 0},
		{Status: Completed}:                      {5, 3, 2, 1},
		{WorkflowID: "gated", Status: Completed}: {2},
		{Tag: "early\x00"}:                       {2, 1, 0},
		{Tag: "all", WorkflowID: "gated", Status: WaitingApproval}: {4, 0},
		{Status: "pending"}:    {},
		{WorkflowID: "no\x00"}: {},
	} {
		filter := *asked
		filter.Limit = 2
		if got := g.listAll(filter); !slices.EqualFunc(got, want, func(id ids.Bound, i int) bool { return id == made[i] }) {
			t.Errorf("%+v: got %v, want %v of %v", filter, got, want, made)
		}
	}
	equal(t, len(must.Get(g.List(g.ctx, "other", Filter{})).Runs), 0)
}

func TestLargeRunsShortenPagesAndLoseNothing(t *testing.T) {
	g := newRig(t)
	g.define("echo", `
variables: [{name: text, type: string}]
nodes: [{id: echo, type: core.identity, inputs: {text: "${text}"}}]`)
	var last ids.Bound
	for range 3 {
		last = g.start("echo", `{"text":"`+strings.Repeat("x", 300<<10)+`"}`)
	}
	equal(t, len(must.Get(g.List(g.ctx, "acme", Filter{})).Runs), 2)
	equal(t, len(g.listAll(Filter{})), 3)

	follower := g.Follow(last)
	defer follower.Close()
	var seen int64
	for log := (Log{}); !log.Done(); seen += int64(len(log.Events)) {
		log = must.Get(follower.Next(g.ctx, seen-1, 0))
		equal(t, log.Events[0].Sequence, seen)
		equal(t, strings.Contains(string(must.Get(follower.AppendSnapshot(g.ctx, nil, seen))), `"status":"completed"`), log.Events[0].Type == "run.completed")
	}
	equal(t, seen, 4)
}

func TestPruneRemovesOnlyRunsThatEndedLongAgo(t *testing.T) {
	g := newRig(t)
	g.define("gated", oneGate)
	request := CreateRequest{WorkflowID: "gated", RunOptions: RunOptions{Tags: []string{"x"}}}
	old, lately := must.Get(g.Create(g.ctx, ada, request, nil)).RunID, g.start("gated", `{}`)
	waiting := g.start("gated", `{}`)
	g.decide(old, "gate", "accept")
	must.Get(g.Annotate(g.ctx, ada, old, AnnotationRequest{Signal: AnnotationSignal{Kind: "flag"}}, nil))
	g.clock.Advance(20 * time.Minute)
	g.decide(lately, "gate", "accept")
	// A read that overlaps the pruning must not bring the run back.
	current := must.Get(g.loader.Current(g.ctx, old))
	overlapping := loader.NewRun(nil, current.State, current.Version, nil)
	live := must.Get(g.loader.Current(g.ctx, waiting))
	equal(t, g.Prune(g.ctx, g.db.Now().Add(-10*time.Minute)), nil)
	g.loader.Remember(overlapping)
	equal(t, must.Get(g.loader.Current(g.ctx, waiting)), live)

	_, err := g.Get(g.ctx, old)
	refused(t, err, fault.NotFound)
	equal(t, slices.Equal(g.listAll(Filter{}), []ids.Bound{waiting, lately}), true)
	for _, table := range []string{"run_log", "run_tags", "run_annotations"} {
		equal(t, must.Get(store.Column[int](g.db.QueryRow(g.ctx, `SELECT count(*) FROM `+table+` WHERE run_id = $1`, old.Key()))), 0)
	}
}

func TestAnnotationsDropCredentialsAndCheckTheirTarget(t *testing.T) {
	g := newRig(t)
	g.define("quick", chain(2))
	id := g.start("quick", `{}`)
	request := AnnotationRequest{Signal: AnnotationSignal{Kind: "flag"}, Note: "it used wop_abcdefghijklmnopqrstuvwxyz here"}
	request.Target.EventID = journal.EventID(id, 1)
	must.Get(g.Annotate(g.ctx, ada, id, request, nil))
	request.Target.EventID = journal.EventID(id, 99)
	_, err := g.Annotate(g.ctx, ada, id, request, nil)
	refused(t, err, fault.Validation)
	stored := must.Get(g.Annotations(g.ctx, id)).Annotations
	equal(t, len(stored), 1)
	equal(t, stored[0].Note, "it used [REDACTED] here")
}
