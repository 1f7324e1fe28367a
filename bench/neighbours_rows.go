package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"
	"github.com/valyala/fasthttp"

	"github.com/wophost/wophost/bench/peers/front"
)

type loadFunc = func(context.Context)

var noisyRows = []noisyRow{
	{name: "idle", title: "Nothing, for comparison", setUp: func(context.Context, *noisy) (loadFunc, error) { return func(context.Context) {}, nil }},
	{name: "family", title: "Child workflows 10 wide and 7 deep", setUp: family, toTheEnd: true},
	{name: "cascade", title: "A parent of 1,000 waiting children times out, with 256 subscriptions", setUp: cascade, toTheEnd: true},
	{name: "schema", title: "A 200 kB answer that misses a `resumeSchema` of 200 alternatives", setUp: costlySchema},
	{name: "conditions", title: "130 runs with 1,000 costly conditions out of one node", setUp: costlyConditions},
	{name: "large", title: "16 forks and diffs of a 60 MiB run", setUp: largeRun},
	{name: "definitions", title: "20 definitions of 10,000 conditions, each run once and deleted", setUp: largeDefinitions, toTheEnd: true},
	{name: "subscriptions", title: "256 subscriptions at 37 creates a second", setUp: manySubscriptions},
	{name: "expressions", title: "128 runs of costly expressions", setUp: costlyExpressions},
	{name: "timeouts", title: "50,000 timeouts in one second", setUp: manyTimeouts, toTheEnd: true, setsDeadline: true},
	{name: "calls", title: "2,000 calls waiting for a slot", setUp: queuedCalls},
	{name: "callbacks", title: "40 callbacks to a path that answers 404", setUp: brokenPath, toTheEnd: true},
	{name: "dead", title: "A subscription that stays dead", setUp: deadSubscription, toTheEnd: true, flags: shortRetries},
	{name: "flood", title: "512 clients create small runs as fast as they can", setUp: flood, onlyAlone: true},
	{name: "bodies", title: "64 clients create runs with 1 MB of small records", setUp: largeBodies, onlyAlone: true},
	{name: "readers", title: "128 clients read the events of a 60 MiB run", setUp: manyReaders, onlyAlone: true},
	{name: "audience", title: "Eight clients open and cancel gates that each tell 1,000 people", setUp: largeAudience, onlyAlone: true},
	{name: "names", title: "Gates that list, exclude and escalate to 1,000 people each, while eight clients list the stuck ones", setUp: longLists, onlyAlone: true},
	{name: "pages", title: "Eight viewers each of the console's pages of a 60 MiB run, 1,000 nodes and 18,000 schedules", setUp: largePages, onlyAlone: true},
	{name: "responses", title: "256 calls are each answered with 900 kB", setUp: largeResponses, onlyAlone: true, leavesCalls: true},
	{name: "requests", title: "256 calls each send 900 kB", setUp: largeRequests, onlyAlone: true},
	{name: "streams", title: "1,000 streams of a run with 900 kB of input", setUp: manyStreams(1000, 900_000, "debug"), onlyAlone: true},
	{name: "values", title: "2,000 `values` streams of a run with 400 kB of input", setUp: manyStreams(2000, 400_000, "values"), onlyAlone: true},
	{name: "waiting", title: "11,000 idle streams", setUp: idleStreams, onlyAlone: true},
	{name: "hook", title: "32 senders to a hook whose `when` matches a costly pattern", setUp: costlyHook, onlyAlone: true},
	{name: "forms", title: "64 clients post a refused form to an approval page that shows 800 kB", setUp: refusedForms, onlyAlone: true},
	{name: "agents", title: "2,750 MCP calls wait for a person", setUp: heldToolCalls(2750, 0), onlyAlone: true},
	{name: "meta", title: "64 such calls have 1 MB of `_meta` each", setUp: heldToolCalls(64, 120_000), onlyAlone: true},
	{name: "tags", title: "Eight lists by a common tag and a second filter, at 500,000 runs", setUp: commonTag},
}

const oneGate = "nodes: [{id: gate, type: core.approvalGate, config: {title: Go on}}]\n"

// list joins n items, of which format has the number as its one argument.
func list(n int, format string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(items, ",")
}

func parentOf(children int, child string) string {
	return "nodes: [" + list(children, "{id: n%d, type: core.subWorkflow, config: {workflowId: "+child+"}}") + "]\n"
}

func family(_ context.Context, n *noisy) (loadFunc, error) {
	const depth = 7
	err := n.define(fmt.Sprint("level", depth), oneGate)
	for level := depth - 1; level >= 0; level-- {
		err = errors.Join(err, n.define(fmt.Sprint("level", level), parentOf(10, fmt.Sprint("level", level+1))))
	}
	return func(ctx context.Context) {
		c := n.impatientClients(1)[0]
		defer c.close()
		root, err := n.start(c, creation("level0"))
		if n.count(err) && c.awaitStatus(ctx, root, hasEnded) == nil {
			took, err := n.awaitNone(ctx, "running", waiting)
			n.report(err == nil, "its last descendant ended %s ms after it%s", milliseconds(took), orLater(err))
		}
	}, err
}

func (n *noisy) subscribeMany(count int, e *endpoint, events string) (err error) {
	for i := 0; i < count && err == nil; i++ {
		_, err = n.post("/webhooks", fmt.Sprintf(`{"url":%q,"events":%s}`, e.url, events), http.StatusCreated)
	}
	return err
}

func (n *noisy) receiver() *receiver { return n.street.bench.receiver }

func cascade(_ context.Context, n *noisy) (loadFunc, error) {
	e := n.receiver().open("", acknowledge)
	return func(ctx context.Context) {
			c := n.impatientClients(1)[0]
			defer c.close()
			began := time.Now()
			run, err := c.create(`{"workflowId":"parent","configurable":{"version":1,"run":{"runTimeoutMs":1000}}}`)
			if n.count(err) && c.awaitStatus(ctx, run, hasEnded) == nil {
				n.report(true, "the parent ended %s ms after its deadline", milliseconds(time.Since(began)-time.Second))
			}
		}, errors.Join(n.define("child", oneGate), n.define("parent", parentOf(1000, "child")),
			n.subscribeMany(256, e, `["interrupt.resolved","node.cancelled","run.cancelled"]`))
}

func costlySchema(_ context.Context, n *noisy) (loadFunc, error) {
	if err := n.define("answer", "nodes: [{id: gate, type: core.interrupt, config: {kind: custom, data: {customKind: rows}, "+
		"resumeSchema: {type: array, items: {anyOf: ["+list(200, "{const: %d}")+"]}}}}]\n"); err != nil {
		return nil, err
	}
	run, err := n.create(creation("answer"))
	answer := `{"resumeValue":[` + strings.Repeat("-1,", 66_000) + `-1]}`
	return func(ctx context.Context) {
		n.repeat(ctx, 4, func(c *client, _ int) error {
			_, err := c.post(gatePath(run), answer, http.StatusBadRequest)
			return err
		})
	}, err
}

// costly takes about half of the steps that one expression may, and is true.
const (
	costly      = "items.all(a, items.all(b, a + b >= 0))"
	takesItems  = "variables: [{name: items, type: array, required: true}]\n"
	costlyItems = 220
)

func costlyRun(workflow string) string {
	return `{"workflowId":"` + workflow + `","inputs":{"items":[` + list(costlyItems, "%d") + `]}}`
}

// runAndAwait is a load in which each client always has one run open.
func (n *noisy) runAndAwait(clients int, body string) loadFunc {
	return func(ctx context.Context) {
		n.repeat(ctx, clients, func(c *client, _ int) error {
			run, err := n.start(c, body)
			if err == nil {
				_, err = c.get("/runs/" + inURL(run) + "/events?streamMode=messages")
			}
			return err
		})
	}
}

func costlyConditions(_ context.Context, n *noisy) (loadFunc, error) {
	const edges = 999
	return n.runAndAwait(130, costlyRun("conditions")), n.define("conditions", takesItems+
		"nodes: [{id: start, type: core.noop}, "+list(edges, "{id: n%d, type: core.noop}")+"]\n"+
		"edges: ["+list(edges, `{from: start, to: n%[1]d, condition: "`+costly+` && size(items) != -%[1]d"}`)+"]\n")
}

func chain(nodes int, node string) string {
	return "nodes: [" + list(nodes, "{id: n%d, "+node+"}") + "]\nedges: [" + strings.ReplaceAll(list(nodes, "n%d"), ",", " -> ") + "]\n"
}

func costlyExpressions(_ context.Context, n *noisy) (loadFunc, error) {
	return n.runAndAwait(128, costlyRun("expressions")),
		n.define("expressions", takesItems+chain(200, `type: core.identity, inputs: {ok: "${`+costly+`}"}`))
}

// largeRuns makes ended runs of 60 MiB, each with another input. No two nodes give the same text, which would be stored once.
func (n *noisy) largeRuns(ctx context.Context, count int) (runs []string, err error) {
	if err := n.define("large", "variables: [{name: text, type: string, required: true}]\n"+
		chain(60, `type: core.identity, inputs: {text: "%[1]d${text}"}`)); err != nil {
		return nil, err
	}
	for i := range count {
		run, err := n.create(`{"workflowId":"large","inputs":{"text":"` + strings.Repeat(strconv.Itoa(i), 1_000_000) + `"}}`)
		if err == nil {
			err = n.awaitStatus(ctx, run, hasEnded)
		}
		if err != nil {
			return nil, err
		}
		runs = append(runs, run)
	}
	return runs, nil
}

func largeRun(ctx context.Context, n *noisy) (loadFunc, error) {
	runs, err := n.largeRuns(ctx, 2)
	if err != nil {
		return nil, err
	}
	answer, err := n.get("/runs/" + inURL(runs[0]) + "/events/poll?timeout=1&afterSequence=" + lastPossibleSequence)
	if status := gjson.GetBytes(answer, "status").Str; err == nil && status != completed {
		err = errors.New("the large run is " + status)
	}
	lastSequence := gjson.GetBytes(answer, "lastSequence").Int()
	return func(ctx context.Context) {
		n.repeat(ctx, 16, func(c *client, i int) (err error) {
			if i%2 == 0 {
				_, err = c.post("/runs/"+inURL(runs[0])+":fork", fmt.Sprintf(`{"mode":"branch","fromSeq":%d}`, lastSequence-2), http.StatusCreated)
			} else {
				_, err = c.get("/runs/" + inURL(runs[0]) + ":diff?against=" + inURL(runs[1]))
			}
			return err
		})
	}, err
}

func largeDefinitions(_ context.Context, n *noisy) (loadFunc, error) {
	// Every condition differs, in every definition, so that no cache can share them.
	definition := func(number int) string {
		const side = 100
		edges := make([]string, side*side)
		for i := range edges {
			edges[i] = fmt.Sprintf(`{"from":"a%d","to":"b%d","condition":"x + 1 > %d"}`, i/side, i%side, number*len(edges)+i)
		}
		return fmt.Sprintf(`{"id":"many%d","variables":[{"name":"x","type":"number","required":true}],"nodes":[%s,%s],"edges":[%s]}`,
			number, list(side, `{"id":"a%d","type":"core.noop"}`), list(side, `{"id":"b%d","type":"core.noop"}`), strings.Join(edges, ","))
	}
	useOnce := func(ctx context.Context, c *client, number int) error {
		path := fmt.Sprint("/admin/workflows/many", number)
		if _, err := c.do(request{method: http.MethodPut, path: path, body: definition(number), want: http.StatusOK}); err != nil {
			return err
		}
		run, err := c.create(fmt.Sprintf(`{"workflowId":"many%d","inputs":{"x":1}}`, number))
		if err == nil {
			err = c.awaitStatus(ctx, run, hasEnded)
		}
		if err == nil {
			_, err = c.do(request{method: http.MethodDelete, path: path, want: http.StatusNoContent})
		}
		return err
	}
	return func(ctx context.Context) {
		const clients, each = 2, 10
		n.together(clients, func(c *client, i int) {
			c.key = n.key // only the admin's may store workflows
			for number := i * each; number < (i+1)*each; number++ {
				if err := useOnce(ctx, c, number); ctx.Err() != nil || !n.count(err) {
					return
				}
			}
		})
	}, nil
}

func manySubscriptions(_ context.Context, n *noisy) (loadFunc, error) {
	e := n.receiver().open("", acknowledge)
	return func(ctx context.Context) {
		n.every(ctx, time.Second/37, func(c *client) {
			if _, err := c.create(creation(front.ThreeNodes)); ctx.Err() == nil {
				n.count(err)
			}
		})
		n.report(true, "%s deliveries", whole(e.received.Load()))
	}, n.subscribeMany(256, e, everyEvent)
}

func manyTimeouts(ctx context.Context, n *noisy) (loadFunc, error) {
	if err := n.define("expiring", "variables: [{name: ms, type: number, required: true}]\n"+
		`nodes: [{id: gate, type: core.approvalGate, config: {title: Soon, timeoutMs: "${ms}"}}]`+"\n"); err != nil {
		return nil, err
	}
	create := func(runs int, deadline time.Time) error {
		return spread(ctx, n.clients(manyClients), runs, func(c *client, i int) error {
			ms := max(1, time.Until(deadline).Milliseconds()+int64(i*1000/runs))
			_, err := c.create(fmt.Sprintf(`{"workflowId":"expiring","inputs":{"ms":%d}}`, ms))
			return err
		})
	}
	// A trial, whose runs time out at once, tells how far off the deadline must be.
	runs, began := n.scaled(50_000), time.Now()
	const trialPart = 25
	if err := create(runs/trialPart, began.Add(-time.Hour)); err != nil {
		return nil, err
	}
	const timeToFlush = 8 * time.Second
	creating := time.Since(began) * trialPart
	// This one leaves little to the flush that must end before the deadline.
	if err := n.street.flush(ctx); err != nil {
		return nil, err
	}
	deadline := time.Now().Add(creating + timeToFlush)
	if err := errors.Join(create(runs, deadline), n.street.flush(ctx)); err != nil {
		return nil, err
	}
	early := time.Since(deadline)
	return func(ctx context.Context) {
		if early > 0 {
			n.report(false, "the timeouts began %s ms before the measurement", milliseconds(early))
		}
		took, err := n.awaitNone(ctx, waiting)
		n.report(true, "its own last timeout came after %s ms%s", milliseconds(took), orLater(err))
	}, pause(ctx, time.Until(deadline)-timerDelay)
}

func orLater(err error) string {
	if err != nil {
		return " or later"
	}
	return ""
}

func queuedCalls(ctx context.Context, n *noisy) (loadFunc, error) {
	const slots, queued = 256, 2000
	hang, answer := context.WithCancel(ctx)
	n.tearDown = answer
	hanging := n.receiver().open("", func(*fasthttp.RequestCtx) { <-hang.Done() })
	if err := n.define("call", fmt.Sprintf("nodes: [{id: call, type: core.openwop.http.fetch, config: {url: %q, timeoutMs: 60000}}]\n", hanging.url)); err != nil {
		return nil, err
	}
	if err := n.createRuns(ctx, slots+queued, "call"); err != nil {
		return nil, err
	}
	if _, err := n.start(n.client, creation("call")); err != nil {
		return nil, err
	}
	// Nothing else is going on yet, so these writes are all spent on waiting.
	const span, mostWrites = time.Second, 100
	before, beforeErr := n.street.metric("wophost_writes_total")
	pauseErr := pause(ctx, span)
	after, afterErr := n.street.metric("wophost_writes_total")
	return func(context.Context) {
		n.report(after-before <= mostWrites, "%s writes a second", whole(after-before))
	}, errors.Join(beforeErr, pauseErr, afterErr)
}

func brokenPath(_ context.Context, n *noisy) (loadFunc, error) {
	broken := n.receiver().open("", func(c *fasthttp.RequestCtx) { c.NotFound() })
	box := n.receiver().newMailbox(n.tenant)
	return func(ctx context.Context) {
		c := n.impatientClients(1)[0]
		defer c.close()
		for range 40 {
			_, err := c.create(fmt.Sprintf(`{"workflowId":%q,"callbackUrl":%q}`, front.Approval, broken.url))
			if ctx.Err() != nil || !n.count(err) {
				return
			}
		}
		ctx, cancel := context.WithTimeout(ctx, giveUp/2)
		defer cancel()
		_ = pause(ctx, time.Second) // for the failures to be counted; ask reports an early end
		began := time.Now()
		_, err := box.ask(ctx, c)
		n.report(err == nil, "a healthy path waited %s ms%s", milliseconds(time.Since(began)), orLater(err))
	}, nil
}

var shortRetries = []string{"--retry-attempts", "2", "--retry-base", "100ms", "--egress-connect-timeout", "250ms", "--egress-response-timeout", "250ms"}

func deadSubscription(_ context.Context, n *noisy) (loadFunc, error) {
	dead := n.receiver().open("", func(c *fasthttp.RequestCtx) { c.SetStatusCode(http.StatusServiceUnavailable) })
	if err := n.subscribeMany(1, dead, everyEvent); err != nil {
		return nil, err
	}
	answer, err := n.get("/.well-known/openwop")
	promised := time.Duration(gjson.GetBytes(answer, "webhooks.retryPolicy.maxElapsedMs").Int()) * time.Millisecond
	return func(ctx context.Context) {
		began := time.Now()
		// Beside the other rows the host has its usual schedule, whose end is a day away.
		if !n.count(n.createRuns(ctx, 1000, front.ThreeNodes)) || promised > giveUp {
			return
		}
		c := n.impatientClients(1)[0]
		defer c.close()
		c.key = n.key // only the admin's may list deliveries
		ctx, cancel := context.WithTimeout(ctx, giveUp)
		defer cancel()
		err := until(ctx, "a backlog to end", 100*time.Millisecond, func() (bool, error) {
			answer, err := c.get("/admin/deliveries?state=pending&limit=1")
			return gjson.GetBytes(answer, "deliveries.#").Int() == 0, err
		})
		n.report(err == nil, "with a short retry schedule, its backlog of %s ended after %s ms%s",
			whole(1000*eventsPerRun), milliseconds(time.Since(began)), orLater(err))
	}, err
}

func (n *noisy) createOften(clients int, body string) loadFunc {
	return func(ctx context.Context) {
		n.repeat(ctx, clients, func(c *client, _ int) error {
			_, err := c.create(body)
			return err
		})
	}
}

func flood(_ context.Context, n *noisy) (loadFunc, error) {
	return func(ctx context.Context) {
		// On SQLite the operator's command needs the lock that the host's writer takes again and again.
		var operator sync.WaitGroup
		defer operator.Wait()
		operator.Go(func() {
			_ = pause(ctx, n.street.bench.duration) // the command is tried anyway
			began := time.Now()
			_, err := output(command(context.WithoutCancel(ctx), n.street.storage, n.street.bench.wophost, "keys", "create", "--tenant", n.name, "--subject", "late"))
			n.report(err == nil, "an operator's command took %s ms%s", milliseconds(time.Since(began)), orLater(err))
		})
		n.createOften(512, creation(front.ThreeNodes))(ctx)
	}, nil
}

func largeBodies(_ context.Context, n *noisy) (loadFunc, error) {
	return n.createOften(64, withData("records", 1_000_000)), n.define("records", takesData+"nodes: [{id: a, type: core.noop}]\n")
}

func manyReaders(ctx context.Context, n *noisy) (loadFunc, error) {
	runs, err := n.largeRuns(ctx, 1)
	return func(ctx context.Context) {
		n.repeat(ctx, 128, func(c *client, i int) error {
			body, err := c.open(ctx, http.MethodGet, "/runs/"+inURL(runs[0])+[]string{"/events?streamMode=debug", "/events/poll"}[i%2], nil)
			if err == nil {
				_, err = io.Copy(io.Discard, body)
			}
			return err
		})
	}, err
}

func commonTag(ctx context.Context, n *noisy) (loadFunc, error) {
	if err := n.define("tagged", "nodes: [{id: a, type: core.noop}]\n"); err != nil {
		return nil, err
	}
	// The tag is on nearly every run, and the other filter matches only runs without it.
	queries := []string{"/admin/runs?tag=common&workflowId=" + front.Approval, "/admin/runs?tag=common&status=" + waiting}
	return func(ctx context.Context) {
			n.repeat(ctx, 8, func(c *client, i int) error {
				_, err := c.get(queries[i%len(queries)])
				return err
			})
		}, spread(ctx, n.clients(2*manyClients), n.scaled(500_000), func(c *client, _ int) error {
			_, err := c.create(`{"workflowId":"tagged","tags":["common"]}`)
			return err
		})
}
