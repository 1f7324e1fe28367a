package runs

import (
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/wophost/wophost/internal/must"
	"github.com/wophost/wophost/internal/runs/effects"
)

func TestALargeRequestWaitsForMemoryAndASmallOneDoesNot(t *testing.T) {
	g := newRig(t)
	g.define("send", `
variables: [{name: text, type: string}]
nodes: [{id: send, type: core.conformance.side-effect, inputs: {text: "${text}"}}]`)
	var held []*effects.Slot
	for slot := g.effects.TrySlot("acme", 1<<20); slot != nil; slot = g.effects.TrySlot("acme", 1<<20) {
		held = append(held, slot)
	}
	equal(t, len(held), 16)
	other := g.effects.TrySlot("globex", 2<<20)
	equal(t, other != nil, true)
	g.effects.GiveBack(other)

	large := g.start("send", `{"text":"`+strings.Repeat("x", 100<<10)+`"}`)
	g.serve()
	g.await(g.start("send", `{"text":"small"}`), "run.completed")
	for began := time.Now(); g.count(`SELECT count(*) FROM run_calls WHERE holder <> 0`) != 1; runtime.Gosched() {
		if time.Since(began) > patience {
			t.Fatal("the large call is not claimed and waiting")
		}
	}
	equal(t, g.ledgerStates(large), "")
	for _, slot := range held {
		g.effects.GiveBack(slot)
	}
	g.await(large, "run.completed")
	equal(t, g.ledgerStates(large), "completed")
}

func TestFollowersThatKeepLargePagesMakeTheNextOneWait(t *testing.T) {
	g := newRig(t)
	g.define("large", "variables: [{name: text, type: string}]\nnodes: [{id: a, type: core.noop}]")
	id := g.start("large", `{"text":"`+strings.Repeat("x", 900<<10)+`"}`)
	var stalled []*Follower
	for len(stalled) < 200 {
		follower, read := g.Follow(id), make(chan Log, 1)
		go func() { read <- must.Get(follower.Next(g.ctx, -1, 0)) }()
		select {
		case <-read:
			stalled = append(stalled, follower)
		case <-time.After(200 * time.Millisecond):
			for _, earlier := range stalled {
				earlier.Close()
			}
			equal(t, (<-read).Bytes() > 900<<10, true)
			follower.Close()
			return
		}
	}
	t.Error("200 large pages were kept at once")
}
