package testrunner

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/wophost/wophost/internal/egress"
	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/nodes"
	"github.com/wophost/wophost/internal/nodes/fetch"
	"github.com/wophost/wophost/internal/runs/effects"
	"github.com/wophost/wophost/internal/runs/machine"
	"github.com/wophost/wophost/internal/runs/simulate"
)

// services stands in for all that a fetch reaches. It has no network client, so nothing can leave the process.
type services struct {
	// respond is set for each attempt.
	respond func(egress.Request) (egress.Response, error)
}

func (s *services) options() fetch.Options {
	return fetch.Options{Egress: s, Secrets: s, OAuth: s, PublicURL: "https://wophost.invalid"}
}

func (s *services) Do(_ context.Context, request egress.Request) (egress.Response, error) {
	if _, err := egress.Origin(request.URL); err != nil {
		return egress.Response{}, &egress.Refusal{Kind: "malformed", Reason: err.Error()}
	}
	return s.respond(request)
}

func (*services) Open(_ context.Context, _, name, _ string) (string, error) {
	return "secret-" + name, nil
}

func (*services) Token(_ context.Context, _, provider, _, _ string) (string, error) {
	return "token-" + provider, nil
}

// content gives the headers and the bytes of a message or a response.
func (m messageSpec) content() (http.Header, []byte) {
	header, body := http.Header{}, []byte(m.Body)
	if m.Text != nil {
		body = []byte(*m.Text)
		header.Set("Content-Type", "text/plain; charset=utf-8")
	} else if m.Body != nil {
		header.Set("Content-Type", "application/json")
	}
	for name, value := range m.Headers {
		header.Set(name, value)
	}
	return header, body
}

func (r responseSpec) send() (egress.Response, error) {
	if r.Fail != "" {
		return egress.Response{}, &egress.Failure{Stage: egress.Stage(r.Fail)}
	}
	header, body := r.content()
	return egress.Response{Status: cmp.Or(r.Status, http.StatusOK), Header: header, Body: body, Cut: len(body) > egress.DefaultBody}, nil
}

// site is one node of one run.
type site struct {
	run    *simulate.Run
	nodeID string
}

// sequence names the responses that a site takes in turn, by the first of them.
type sequence struct {
	site
	first *responseSpec
}

// cannedFor gives the next response to a call, or nil. A case's responses come before
// the file's, and those that name the call come before those that take any.
func (t *trial) cannedFor(from site, call expr.Value) *responseSpec {
	name := t.nameOf(from.run.Workflow(), from.nodeID)
	for _, responses := range [][]responseSpec{t.spec.Responses[name], t.File.spec.Responses[name]} {
		var particular, general []*responseSpec
		for i := range responses {
			if r := &responses[i]; r.When == nil {
				general = append(general, r)
			} else if matches(r.Item.Get("when"), call) {
				particular = append(particular, r)
			}
		}
		for _, list := range [][]*responseSpec{particular, general} {
			if len(list) > 0 {
				key := sequence{from, list[0]}
				t.served[key]++
				return list[min(t.served[key], len(list))-1]
			}
		}
	}
	return nil
}

// settle answers calls until the runs wait for something else.
func (t *trial) settle(ctx context.Context) error {
	for len(t.world.Calls) > 0 && ctx.Err() == nil {
		call := t.world.Calls[0]
		from := site{t.world.Run(call.RunID), call.NodeID}
		var unanswered error
		t.services.respond = func(request egress.Request) (egress.Response, error) {
			observed := t.observeCall(from, request)
			canned := t.cannedFor(from, observed)
			if canned == nil {
				unanswered = fmt.Errorf("%s called %s %s, and has no canned response to that; give it one under responses", t.label(from), request.Method, request.URL)
				return egress.Response{}, unanswered
			}
			t.log("%s calls %s %s: %s", t.label(from), request.Method, request.URL, cmp.Or(canned.Fail, fmt.Sprint(cmp.Or(canned.Status, http.StatusOK))))
			return canned.send()
		}
		outputs, failed := t.perform(ctx, from, call)
		if unanswered != nil {
			return unanswered
		}
		if call.Attempt.ResumeToken != "" {
			t.awaited[from] = call
		}
		if err := t.world.Answer(call, outputs, failed); err != nil && !errors.Is(err, machine.ErrSuperseded) {
			return err
		}
	}
	return ctx.Err()
}

// businessResult is what a host remembers under a business key.
type businessResult struct {
	digest   []byte
	outputs  expr.Values
	until    time.Time
	occasion machine.Occasion
}

func (t *trial) perform(ctx context.Context, from site, call machine.Call) (expr.Values, error) {
	digester, ok := call.Performer.(nodes.Digester)
	if !call.Business || !ok {
		return call.Performer.Perform(ctx, call.Attempt)
	}
	digest, err := digester.Digest(call.Attempt.Request)
	if err != nil {
		return nil, err
	}
	if earlier := t.business[call.EffectID]; t.world.Now().Before(earlier.until) {
		if !bytes.Equal(earlier.digest, digest) {
			return nil, effects.KeyMismatch()
		} else if err := call.Occasion.Repeats(earlier.occasion); err != nil {
			return nil, err
		}
		t.log("%s takes the earlier result of its business key", t.label(from))
		return earlier.outputs, nil
	}
	outputs, err := call.Performer.Perform(ctx, call.Attempt)
	if err == nil {
		t.business[call.EffectID] = businessResult{digest, outputs, t.world.Now().Add(effects.BusinessMemory), call.Occasion}
	}
	return outputs, err
}
