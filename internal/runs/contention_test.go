package runs

import (
	"runtime"
	"strconv"
	"sync"
	"testing"

	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/must"
	"github.com/wophost/wophost/internal/runs/loader"
)

const quorumOfEight = `nodes: [{id: gate, type: core.approvalGate, config: {title: Go, requiredApprovals: 8}}]`

func (g *rig) voteAs(t *testing.T, id ids.Bound, voter int) {
	if err := g.answer(person("voter"+strconv.Itoa(voter)), id, "gate", `{"action":"accept"}`); err != nil {
		t.Error(err)
	}
}

func TestVotesQueuedOnTwoHostsAreAllCounted(t *testing.T) {
	g := newRig(t)
	g.define("eight", quorumOfEight)
	id, hosts := g.start("eight", `{}`), []*rig{g, g.another()}
	var voters sync.WaitGroup
	for voter := range 8 {
		voters.Go(func() { hosts[voter%2].voteAs(t, id, voter) })
	}
	voters.Wait()
	g.another().expect(id, Completed)
}

func TestAQueueGivesWayOnceToTheHostThatChangedTheRunLast(t *testing.T) {
	g := newRig(t)
	if !g.db.Shared() {
		t.Skip("only PostgreSQL has several hosts")
	}
	g.define("eight", quorumOfEight)
	id, other := g.start("eight", `{}`), g.another()
	var voters sync.WaitGroup
	for voter, host := range []*rig{other, g} {
		equal(t, host.loader.With(g.ctx, id, func(run *loader.Run) error {
			equal(t, host.shouldGiveWay(run), false)
			voters.Go(func() { host.voteAs(t, id, voter) })
			for !host.loader.Awaited(run) {
				runtime.Gosched()
			}
			equal(t, host.shouldGiveWay(run), true)
			equal(t, host.shouldGiveWay(must.Get(host.awaitLull(g.ctx, id, run.Version))), false)
			return nil
		}), nil)
		voters.Wait()
	}
}
