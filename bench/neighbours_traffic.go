package main

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"github.com/valyala/fasthttp"

	"github.com/wophost/wophost/bench/peers/front"
)

const takesData = "variables: [{name: data, type: object, required: true}]\n"

func withData(workflow string, bytes int) string {
	return `{"workflowId":"` + workflow + `","inputs":{"data":` + records(bytes) + `}}`
}

// slowService answers after half a second, so that a tenant's calls fill their slots.
func (n *noisy) slowService(answer string) *endpoint {
	return n.receiver().open("", func(c *fasthttp.RequestCtx) {
		// With the kernel's own choice, filling 256 buffers at once would take both cores from the host.
		_ = c.Conn().(*tls.Conn).NetConn().(*net.TCPConn).SetWriteBuffer(64 << 10) // it fails only if the host has gone
		time.Sleep(500 * time.Millisecond)
		c.SuccessString("application/json", answer)
	})
}

func largeResponses(_ context.Context, n *noisy) (loadFunc, error) {
	return n.runAndAwait(256, creation("call")),
		n.define("call", fmt.Sprintf("nodes: [{id: call, type: core.openwop.http.fetch, config: {url: %q}}]\n", n.slowService(records(900_000)).url))
}

func largeRequests(_ context.Context, n *noisy) (loadFunc, error) {
	post := fmt.Sprintf(`{id: n%%d, type: core.openwop.http.fetch, config: {method: POST, url: %q, body: "${data}"}}`, n.slowService("{}").url)
	return n.runAndAwait(32, withData("post", 900_000)), n.define("post", takesData+"nodes: ["+list(8, post)+"]\n")
}

// manyStreams opens streams of a run that waits, and reads them until the measurement ends.
func manyStreams(streams, inputBytes int, mode string) func(context.Context, *noisy) (loadFunc, error) {
	return func(_ context.Context, n *noisy) (loadFunc, error) {
		if err := n.define("watched", takesData+oneGate); err != nil {
			return nil, err
		}
		run, err := n.create(withData("watched", inputBytes))
		return func(ctx context.Context) {
			n.together(n.scaled(streams), func(c *client, i int) {
				if pause(ctx, time.Duration(i)*2*time.Second/time.Duration(streams)) != nil {
					return
				}
				stream, err := c.openStream(ctx, run, mode)
				if n.count(err) {
					_, _ = io.Copy(io.Discard, stream) // it ends with ctx
				}
			})
		}, err
	}
}

// idleStreams uses bare connections. The goroutines of so many HTTP clients would delay the neighbour, whose requests this process makes too.
func idleStreams(_ context.Context, n *noisy) (loadFunc, error) {
	run, err := n.create(creation(front.Approval))
	open := func(ctx context.Context) error {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", n.address)
		if err != nil {
			return err
		}
		context.AfterFunc(ctx, func() { conn.Close() })
		fmt.Fprintf(conn, "GET /runs/%s/events HTTP/1.1\r\nHost: %s\r\nAuthorization: Bearer %s\r\n\r\n", inURL(run), n.address, n.key)
		var status int
		if _, err := fmt.Fscanf(bufio.NewReaderSize(conn, 16), "HTTP/1.1 %d", &status); err != nil {
			return cmp.Or(ctx.Err(), err)
		} else if status != http.StatusOK {
			return &wrongStatus{status, fmt.Sprint("a stream answered ", status)}
		}
		return nil
	}
	return func(ctx context.Context) {
		const openers = 50
		n.together(openers, func(*client, int) {
			for i := 0; i < n.scaled(11_000)/openers && ctx.Err() == nil; i++ {
				n.count(open(ctx))
			}
		})
	}, err
}

func costlyHook(_ context.Context, n *noisy) (loadFunc, error) {
	if err := n.define("hooked", `triggers: [{id: t, type: webhook, config: {when: 'body.text.matches("[a-z]{1,500}[0-9]")'}}]`+"\n"+oneGate); err != nil {
		return nil, err
	}
	hook, err := n.get("/admin/hooks/hooked/t")
	secret, body := gjson.GetBytes(hook, "secret").Str, `{"text":"`+strings.Repeat("a", 14_000)+`"}`
	return func(ctx context.Context) {
		n.repeat(ctx, 32, func(c *client, _ int) error {
			now := strconv.FormatInt(time.Now().Unix(), 10)
			c.key = ""
			_, err := c.do(request{method: http.MethodPost, path: "/hooks/" + n.row.name + "/hooked/t", body: body, want: http.StatusAccepted,
				header: map[string]string{"OpenWOP-Timestamp": now, "OpenWOP-Signature": front.Signature(secret, []byte(now), []byte(body))}})
			return err
		})
	}, err
}

func refusedForms(ctx context.Context, n *noisy) (loadFunc, error) {
	links := make(chan string, 1)
	callback := n.receiver().open("", func(c *fasthttp.RequestCtx) {
		links <- "/approve/" + readNotice(c.PostBody()).token
		acknowledge(c)
	})
	err := n.define("shown", takesData+`nodes: [{id: gate, type: core.approvalGate, config: {title: Go on, artifactData: "${data}"}}]`)
	_, createErr := n.create(fmt.Sprintf(`{"callbackUrl":%q,%s`, callback.url, withData("shown", 800_000)[1:]))
	if err := errors.Join(err, createErr); err != nil {
		return nil, err
	}
	link, err := receive(ctx, links, "callback")
	visitor, visitErr := n.visitor()
	return func(ctx context.Context) {
		n.repeat(ctx, 64, func(c *client, _ int) error {
			c.key = ""
			return (&session{client: c, cookie: visitor.cookie, csrf: visitor.csrf}).submit(link, url.Values{"action": {"none"}, "revision": {"0"}}, http.StatusBadRequest)
		})
	}, errors.Join(err, visitErr)
}

// heldToolCalls has agents call a tool that waits for a person, with that many small records in each call's _meta.
func heldToolCalls(calls, metaRecords int) func(context.Context, *noisy) (loadFunc, error) {
	meta := "[" + strings.TrimSuffix(strings.Repeat(`{"a":0},`, metaRecords), ",") + "]"
	return func(_ context.Context, n *noisy) (loadFunc, error) {
		return func(ctx context.Context) {
			n.together(n.scaled(calls), func(c *client, i int) {
				if pause(ctx, time.Duration(i)*2*time.Second/time.Duration(calls)) != nil {
					return
				}
				head := `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"tool","arguments":{"data":{"id":"` + rand.Text() + `"}},"_meta":{"records":`
				_, err := c.open(ctx, http.MethodPost, "/mcp", io.MultiReader(strings.NewReader(head), strings.NewReader(meta), strings.NewReader("}}}")))
				n.count(err)
			})
		}, n.define("tool", takesData+oneGate)
	}
}
