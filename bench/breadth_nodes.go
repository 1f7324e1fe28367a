package main

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"github.com/valyala/fasthttp"
)

// nodeProbes time whole runs of the node types whose cost depends on more than their config.
func nodeProbes() []probe {
	return []probe{
		{name: "wophost.forEach, ten items for each of the crowd", prepare: func(f *fixture) action {
			f.check(f.define("item", "variables: [{name: item, type: number}]\nnodes: [{id: a, type: core.identity, inputs: {item: '${item}'}}]"))
			f.check(f.define("list", "variables: [{name: items, type: array}]\nnodes: [{id: a, type: wophost.forEach, config: {items: '${items}', workflowId: item}}]"))
			return f.wholeRun(`{"workflowId":"list","inputs":{"items":[` + strings.Repeat("1,", 10*f.crowd-1) + `1]}}`)
		}},
		{name: "wophost.notify", prepare: func(f *fixture) action {
			f.check(f.define("note", "nodes: [{id: a, type: wophost.notify, config: {to: "+admin+", title: Paid, message: 'Run ${run.id} has paid.'}}]"))
			return f.wholeRun(`{"workflowId":"note"}`)
		}},
	}
}

func (f *fixture) wholeRun(creation string) action {
	return func() error {
		for run := f.create(creation); f.err == nil; time.Sleep(time.Millisecond) {
			switch status := f.read("/runs/"+inURL(run), "status"); status {
			case "completed":
				return nil
			case "failed", "cancelled":
				return fmt.Errorf("the run is %s", status)
			}
			f.check(f.ctx.Err())
		}
		return f.err
	}
}

// awaitedResult posts the fixture's input to a call that waits for it.
func awaitedResult(f *fixture) call {
	addresses := make(chan string, 1)
	service := f.host.bench.receiver.open("", func(c *fasthttp.RequestCtx) {
		select {
		case addresses <- gjson.GetBytes(c.PostBody(), "to").Str:
		default:
		}
	})
	f.check(f.define("slow", fmt.Sprintf(
		"nodes: [{id: a, type: core.openwop.http.fetch, config: {method: POST, url: %q, body: {to: '${resumeUrl}'}, await: {timeout: 1h}}}]", service.url)))
	run := f.create(`{"workflowId":"slow"}`)
	if f.err != nil {
		return call{}
	}
	select {
	case address := <-addresses:
		// settle would wait for a run that is running, and a paused one takes its result all the same.
		f.submit("/runs/"+inURL(run)+":pause", "{}", http.StatusAccepted, "runId")
		parsed, err := url.Parse(address)
		if f.check(err); err != nil {
			return call{}
		}
		const mostKilobytes = 700
		return call{id: parsed.Path[strings.LastIndex(parsed.Path, "/")+1:], request: request{body: records(min(f.kilobytes, mostKilobytes) * 1000)}}
	case <-f.ctx.Done():
		f.check(f.ctx.Err())
		return call{}
	}
}
