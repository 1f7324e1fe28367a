package runs

import (
	"net/http"
	"testing"
	"time"

	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/lease"
	"github.com/wophost/wophost/internal/must"
	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/store/storetest"
)

func (g *rig) countKeys(where string) int {
	return must.Get(store.Column[int](g.db.QueryRow(g.ctx, `SELECT count(*) FROM business_effects WHERE `+where)))
}

func TestABusinessKeyIsHeldAndSettledWithItsRun(t *testing.T) {
	p := newProvider(t)
	g := newRig(t, p.url)
	g.define("pay", "nodes: ["+p.payNode(keyed)+"]")
	refused := g.start("pay", `{}`)
	equal(t, g.countKeys("call_id IS NOT NULL"), 1)
	p.answer(http.StatusBadRequest)
	g.await(refused, "run.failed")
	equal(t, g.countKeys("1 = 1"), 0)

	paid := g.start("pay", `{}`)
	p.answer(http.StatusCreated)
	g.await(paid, "run.completed")
	equal(t, g.countKeys("result IS NOT NULL"), 1)
}

func TestRunsThatRaceForANewKeyOnTwoHostsPayOnce(t *testing.T) {
	p := newProvider(t)
	g := newRig(t, p.url)
	g.define("pay", "nodes: ["+p.payNode(keyed)+"]")
	const racers = 8
	hosts, started := []*rig{g, g.another()}, make(chan ids.Bound)
	for n := range racers {
		go func() { started <- hosts[n%2].start("pay", `{}`) }()
	}
	var runs []ids.Bound
	for range racers {
		runs = append(runs, <-started)
	}
	p.answer(http.StatusCreated)
	for _, id := range runs {
		contains(t, g.await(id, "run.completed").Payload, `"status":201`)
	}
	equal(t, len(p.calls), 0)
}

func TestAResultIsKeptThoughItsRunIsGone(t *testing.T) {
	p := newProvider(t)
	g := newRig(t, p.url)
	g.define("pay", "nodes: ["+p.payNode(keyed)+"]")
	gone := g.start("pay", `{}`)
	inFlight := p.next()
	must.Do(g.db.Exec(g.ctx, `DELETE FROM run_log`))
	must.Do(g.db.Exec(g.ctx, `DELETE FROM runs`))
	g.loader.Forget(gone)
	inFlight.answer <- http.StatusCreated
	contains(t, g.await(g.start("pay", `{}`), "run.completed").Payload, `"status":201`)
	equal(t, len(p.calls), 0)
}

func TestAKeyWhoseHostDiedIsSentAgainAsItWas(t *testing.T) {
	p := newProvider(t)
	dead := newRig(t, p.url)
	dead.define("pay", "nodes: ["+p.payNode(keyed)+"]")
	id := dead.start("pay", `{}`)
	hanging := p.next()

	peer := dead.another()
	peer.pass(2 * lease.Duration)
	equal(t, p.answer(http.StatusCreated), hanging.key)
	peer.await(id, "run.completed")
	hanging.answer <- http.StatusAccepted
	dead.effects.Queue.Wait()
	contains(t, dead.await(dead.start("pay", `{}`), "run.completed").Payload, `"status":201`)
	equal(t, len(p.calls), 0)
}

func TestACommitThatFailsLeavesItsKeyFree(t *testing.T) {
	p := newProvider(t)
	g := newRig(t, p.url)
	g.define("pay", "nodes: ["+p.payNode(keyed)+"]")
	must.Do(g.db.Exec(g.ctx, `ALTER TABLE run_calls RENAME TO hidden`))
	_, err := g.Create(g.ctx, ada, CreateRequest{WorkflowID: "pay"}, nil)
	equal(t, err != nil, true)
	must.Do(g.db.Exec(g.ctx, `ALTER TABLE hidden RENAME TO run_calls`))
	equal(t, g.countKeys("1 = 1"), 0)

	id := g.start("pay", `{}`)
	p.answer(http.StatusCreated)
	g.await(id, "run.completed")
}

func TestAHoldThatCommitsWhileAnotherHostWaitsForItIsNotTakenOver(t *testing.T) {
	if !storetest.OnPostgres() {
		t.Skip("SQLite has one writer")
	}
	p := newProvider(t)
	g := newRig(t, p.url)
	// A key with two spellings is held only after its attempt has begun.
	g.define("pay", "variables: [{name: n, type: number}]\nnodes: ["+p.payNode(`, businessKey: "refund-${n}"`)+"]")
	first := g.start("pay", `{"n":7}`)
	key := "acme/" + p.answer(http.StatusBadRequest)
	g.await(first, "run.failed")

	var waiting ids.Bound
	must.Do(g.db.Transact(g.ctx, func(tx store.Tx) error {
		until := g.db.Now().Add(time.Hour).UnixMilli()
		must.Get(tx.Exec(g.ctx, `INSERT INTO business_effects (effect_id, holder, expires_at, call_id) VALUES ($1, '', $2, 7)`, key, until))
		must.Get(tx.Exec(g.ctx, `INSERT INTO run_calls (id, tenant, opaque, node_id, format, due_at, holder) VALUES (7, 'acme', '', '', 1, $1, 7)`, until))
		waiting = g.start("pay", `{"n":7.0}`)
		for blocked := 0; blocked == 0; time.Sleep(time.Millisecond) {
			must.Do(tx.QueryRow(g.ctx, `SELECT count(*) FROM pg_locks WHERE NOT granted AND pg_backend_pid() = ANY (pg_blocking_pids(pid))`).Scan(&blocked))
		}
		return nil
	}))
	must.Get(g.Cancel(g.ctx, ada, waiting, ControlRequest{}, nil))
	g.effects.Queue.Wait()
	equal(t, g.countKeys("call_id = 7"), 1)
	equal(t, len(p.calls), 0)
}

func TestTheItemsOfAListDoNotShareOneKey(t *testing.T) {
	for key, status := range map[string]Status{"${batch}": Failed, "${batch}-${item}": Completed, "${run.id}": Completed} {
		g, s := newFlakyRig(t)
		g.define("one", "variables: [{name: item, type: number}, {name: batch, type: string}]\nnodes:\n"+s.call("pay", `businessKey: "pay-`+key+`"`))
		g.define("all", "nodes: [{id: each, type: wophost.forEach, config: {items: [1, 2], workflowId: one, inputs: {batch: b}}}]")
		id := g.launch("all", "{}")
		if last := g.await(id, "run."+string(status)); status == Failed {
			contains(t, last.Payload, "the same for every item")
			equal(t, s.did(), "")
		} else {
			equal(t, s.did(), "/pay, /pay")
		}
	}
}

func TestAnApprovedCallIsNotTakenForAnEarlierOne(t *testing.T) {
	for config, last := range map[string]Status{
		`businessKey: "deploy-${version}"`:                    Failed,
		`businessKey: "deploy-${serviceId}-${version}"`:       Failed,
		`businessKey: "deploy-${version}", reuseResult: true`: Completed,
		`businessKey: "deploy-${changeId}"`:                   Completed,
	} {
		for _, inChild := range []bool{false, true} {
			g, s := newFlakyRig(t)
			const variables = "variables: [{name: version, type: string}, {name: serviceId, type: string}, {name: changeId, type: string}]\nnodes:\n"
			action := s.call("deploy", `body: {version: "${version}"}`, config)
			if inChild {
				g.define("act", variables+action)
				action = "  - {id: deploy, type: core.subWorkflow, config: {workflowId: act, inputMapping: {version: version, serviceId: serviceId, changeId: changeId}}}\n"
			}
			g.define("deploy", variables+`  - {id: ask, type: core.approvalGate, config: {title: "Deploy ${version}?"}}`+"\n"+action+"edges: [ask -> deploy]")
			for i, status := range []Status{Completed, Completed, last} {
				version := []string{"1", "2"}[i%2]
				id := g.launch("deploy", `{"serviceId":"shop","version":"`+version+`","changeId":"c`+version+`"}`)
				g.vote(bo, id, "ask", accepted)
				if end := g.await(id, "run."+string(status)); status == Failed {
					contains(t, end.Payload, "used before this approval")
				}
			}
			equal(t, s.did(), `/deploy {"version":"1"}, /deploy {"version":"2"}`)
		}
	}
}

func TestItemsThatDifferAreNotMergedByTheirKey(t *testing.T) {
	const twoLines, oneLineTwice = `[{order: 1, line: 1}, {order: 1, line: 2}]`, `[{order: 1, line: 1}, {line: 1, order: 1}]`
	for _, c := range []struct {
		items, config string
		status        Status
	}{{twoLines, "", Failed}, {oneLineTwice, "", Completed}, {twoLines, "reuseResult: true", Completed}} {
		g, s := newFlakyRig(t)
		g.define("one", "variables: [{name: item, type: object}]\nnodes:\n"+s.call("pay", `businessKey: "pay-${item.order}"`, c.config))
		g.define("all", "nodes: [{id: each, type: wophost.forEach, config: {items: "+c.items+", workflowId: one}}]")
		id := g.launch("all", "{}")
		if end := g.await(id, "run."+string(c.status)); c.status == Failed {
			contains(t, end.Payload, "what tells the items apart")
			contains(t, g.await(g.retried(ada, id, ""), "run.failed").Payload, "what tells the items apart")
		}
		equal(t, s.did(), "/pay")
	}
}

func TestAnItemsIDNamesAnOccasionOnlyIfItsListOrItsCallDoes(t *testing.T) {
	for _, c := range []struct {
		list, member string
		isNested     bool
		second       Status
	}{
		{"employees", "employee", false, Failed},
		{"employees", "employee", true, Failed},
		{"invoices", "id", false, Completed},
		{"invoices", "id", true, Completed},
		{"rows", "invoiceId", false, Completed},
	} {
		g, s := newFlakyRig(t)
		pays := func(id string) string {
			return s.call("pay", `body: {`+c.member+`: "${`+id+`}"}`, `businessKey: "pay-${`+id+`}"`)
		}
		action := pays("item.id")
		if c.isNested {
			g.define("inner", "variables: [{name: id, type: string}]\nnodes:\n"+pays("id"))
			action = `  - {id: pay, type: core.subWorkflow, config: {workflowId: inner}, inputs: {id: "${item.id}"}}`
		}
		g.define("one", "variables: [{name: item, type: object}]\nnodes:\n"+action)
		g.define("all", "variables: [{name: "+c.list+", type: array}]\nnodes:\n"+
			`  - {id: ask, type: core.approvalGate, config: {artifactData: {all: "${`+c.list+`}"}}}`+"\n"+
			`  - {id: each, type: wophost.forEach, config: {items: "${`+c.list+`}", workflowId: one}}`+"\nedges: [ask -> each]")
		for _, status := range []Status{Completed, c.second} {
			id := g.launch("all", `{"`+c.list+`":[{"id":"7"}]}`)
			g.vote(bo, id, "ask", accepted)
			if end := g.await(id, "run."+string(status)); status == Failed {
				contains(t, end.Payload, "used before this approval")
				contains(t, g.await(g.retried(ada, id, ""), "run.failed").Payload, "used before this approval")
			}
		}
		equal(t, s.did(), `/pay {"`+c.member+`":"7"}`)
	}
}
