package client

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

// script answers each request with the next handler.
func script(t *testing.T, answers ...http.HandlerFunc) *Client {
	next := make(chan http.HandlerFunc, len(answers))
	for _, answer := range answers {
		next <- answer
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		select {
		case answer := <-next:
			answer(w, r)
		default:
			t.Errorf("one request too many: %s", r.URL)
		}
	}))
	t.Cleanup(server.Close)
	c, err := New(server.URL+"/prefix/", "key")
	if err != nil {
		t.Fatal(err)
	}
	c.Patience = time.Minute
	return c
}

func badGateway(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) }

func TestRetryRepeatsTheIdempotencyKey(t *testing.T) {
	keys := make(chan string, 2)
	c := script(t,
		func(_ http.ResponseWriter, r *http.Request) {
			keys <- r.Header.Get("Idempotency-Key")
			panic(http.ErrAbortHandler)
		},
		func(_ http.ResponseWriter, r *http.Request) { keys <- r.Header.Get("Idempotency-Key") })
	if err := c.Call(t.Context(), Request{Method: http.MethodPost, Path: "/runs"}, nil); err != nil {
		t.Fatal(err)
	}
	if first, second := <-keys, <-keys; first == "" || first != second {
		t.Errorf("the keys were %q and %q", first, second)
	}
}

func TestRedirectIsAnError(t *testing.T) {
	c := script(t, http.RedirectHandler("/login", http.StatusFound).ServeHTTP)
	if err := c.Call(t.Context(), Request{Method: http.MethodPost, Path: "/runs"}, nil); err == nil || !strings.Contains(err.Error(), "302") {
		t.Errorf("got %v", err)
	}
}

func TestDeadlineAfterTheHostCameBackIsNotUnreachable(t *testing.T) {
	c := script(t, badGateway, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
	defer cancel()
	if err := c.Get(ctx, "/runs", nil); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

func TestFollowResumesAndHeedsOnlyAGatesLastAnswer(t *testing.T) {
	page := func(after, events string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/prefix/runs/acme~2F1/events/poll" || r.URL.Query().Get("afterSequence") != after {
				t.Errorf("asked for %s, want the events after %q", r.URL, after)
			}
			fmt.Fprintf(w, `{"events":[%s]}`, events)
		}
	}
	c := script(t,
		page("", `{"sequence":0,"type":"interrupt.resolved","nodeId":"gate","payload":{"kind":"approval","action":"refine"}}`),
		badGateway,
		page("0", ""),
		page("0", `{"sequence":1,"type":"interrupt.resolved","nodeId":"gate","payload":{"kind":"approval","action":"accept"}},
			{"sequence":2,"type":"run.completed","payload":{"outputs":{}}}`))
	seen := 0
	if end, err := c.Follow(t.Context(), "acme/1", func(Event) { seen++ }); err != nil || end.Outcome != Completed || seen != 3 {
		t.Errorf("got %+v after %d events: %v", end, seen, err)
	}
}

func TestFollowDoesNotWaitForAGateThatWasOutrun(t *testing.T) {
	c := script(t, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"events":[{"sequence":0,"type":"node.started","nodeId":"b","payload":{"typeId":"core.approvalGate"}},
			{"sequence":1,"type":"interrupt.resolved","nodeId":"a","payload":{"kind":"approval","action":"accept"}},
			{"sequence":2,"type":"node.cancelled","nodeId":"b","payload":{"reason":"outrun"}},
			{"sequence":3,"type":"run.completed","payload":{"outputs":{}}}]}`)
	})
	if end, err := c.Follow(t.Context(), "acme/1", func(Event) {}); err != nil || end.Outcome != Completed || !end.Granted {
		t.Errorf("got %+v: %v", end, err)
	}
}

func TestFollowReadsEveryChildOfAList(t *testing.T) {
	const (
		begun     = `{"type":"node.started","nodeId":"each","payload":{"typeId":"wophost.forEach"}},`
		completed = `{"type":"run.completed","payload":{}}`
		asked     = `{"type":"node.started","nodeId":"ask","payload":{"typeId":"core.approvalGate"}},`
	)
	answered := func(action string) string {
		return asked + `{"type":"interrupt.resolved","nodeId":"ask","payload":{"kind":"approval","action":"` + action + `"}},` + completed
	}
	started := func(id string) string {
		return `{"type":"node.dispatched","nodeId":"each","payload":{"childRunId":"` + id + `"}},`
	}
	ended := func(first string) string {
		return `{"type":"node.completed","nodeId":"each","payload":{"outputs":{"results":[{"runId":"` + first + `"},{"runId":"plain"}]}}},` + completed
	}
	failed := `{"type":"node.failed","nodeId":"each","payload":{}},` + completed
	logs := map[string]string{
		"plain": completed, "granted": answered("accept"), "edited": answered("edit-accept"), "cutOff": asked + `{"type":"run.cancelled","payload":{}}`,
		"grant":       begun + started("granted") + started("plain") + ended("granted"),
		"edit":        begun + started("edited") + started("plain") + ended("edited"),
		"replay":      begun + ended("edited"),
		"retry":       begun + started("cutOff") + started("plain") + started("granted") + ended("granted"),
		"handled":     begun + started("cutOff") + started("plain") + failed,
		"handledEdit": begun + started("edited") + started("plain") + failed,
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"events":[%s]}`, logs[strings.Split(r.URL.Path, "/")[2]])
	}))
	defer server.Close()
	c, err := New(server.URL, "key")
	if err != nil {
		t.Fatal(err)
	}
	for run, want := range map[string]Outcome{"grant": Completed, "edit": Edited, "replay": Edited, "retry": Completed, "handled": Undecided, "handledEdit": Edited} {
		if end, err := c.Peek(t.Context(), run); err != nil || end.Outcome != want || end.Granted != (want != Undecided) {
			t.Errorf("%s: got %+v, want %s: %v", run, end, want, err)
		}
	}
}
