//go:build unix

package soak

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/hosttest"
)

// history is all that the checker knows.
type history struct {
	// What clients were told.
	Created   map[string]string // order to run
	Decisions []decision
	Polled    []event
	Results   []posted
	Surprises []string // answers that no client should get
	// Retried counts requests that were sent again, and Replayed those that turned out to have worked.
	Retried, Replayed int

	// What receivers got.
	Webhooks, Callbacks []event
	Notes               []string            // runs
	Charges             map[string][]string // order to the Idempotency-Key of each request

	// What the hosts say at the end.
	Runs       map[string]*run
	Unsent     []delivery // every delivery whose state is not delivered
	AuditValid bool
}

// decision is a resolve or a cancel that was repeated until it had an answer.
type decision struct {
	RunID, Action string
	Acknowledged  bool
}

// The actions of a decision.
const (
	accept = "accept"
	reject = "reject"
	cancel = "cancel"
)

type event struct {
	RunID    string `json:"runId"`
	ID       string `json:"eventId"`
	Sequence int    `json:"sequence"`
	Type     string `json:"type"`
	// Payload is compared byte for byte.
	Payload jsontext.Value `json:"payload"`
}

func (e event) text(path string) string { return hosttest.JSON(e.Payload).Text(path) }

type run struct {
	ID         string `json:"runId"`
	WorkflowID string `json:"workflowId"`
	Status     string `json:"status"`
	Inputs     struct {
		Order string `json:"order"`
		Item  string `json:"item"`
	} `json:"inputs"`
	Events []event `json:"events"`
}

func (r *run) ended() bool { return slices.Contains(terminalTypes, "run."+r.Status) }

func (r *run) eventsOf(types ...string) []event {
	return slices.DeleteFunc(slices.Clone(r.Events), func(e event) bool { return !slices.Contains(types, e.Type) })
}

type delivery struct {
	Kind    string `json:"kind"`
	RunID   string `json:"runId"`
	EventID string `json:"eventId"`
	State   string `json:"state"`
}

// note changes the history while the load is running.
func (c *cluster) note(change func(*history)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change(&c.history)
}

// collect waits for the hosts to finish their work, and reads all that they hold.
func (c *cluster) collect() *history {
	// What has not settled by then is for the checker to report.
	for deadline := time.Now().Add(2 * hosttest.Patience); !c.settled() && time.Now().Before(deadline); {
		time.Sleep(100 * time.Millisecond)
	}
	runs := map[string]*run{}
	for _, r := range list[*run](c, "runs", "/runs?limit=100") {
		runs[r.ID] = r
		c.decode(c.read(runPath(r.ID)+"/events/poll"), r)
	}
	var unsent []delivery
	for _, state := range []string{"pending", "dead", "withdrawn"} {
		unsent = append(unsent, list[delivery](c, "deliveries", "/admin/deliveries?limit=100&state="+state)...)
	}
	auditValid := c.read("/audit/verify").Text("chainValid") == "true"

	var h history
	c.note(func(live *history) {
		live.Runs, live.Unsent, live.AuditValid = runs, unsent, auditValid
		h = live.clone()
	})
	return &h
}

func (h *history) clone() (copied history) {
	text, err := json.Marshal(h)
	if err == nil {
		err = json.Unmarshal(text, &copied)
	}
	if err != nil {
		panic(err) // every part of it was read from JSON
	}
	return copied
}

// settled asks about deliveries last, because a run that ends queues more.
func (c *cluster) settled() bool {
	return c.read("/runs?limit=1&status=waiting-approval").At("runs.0") == nil &&
		c.read("/runs?limit=1&status=running").At("runs.0") == nil &&
		c.read("/admin/deliveries?limit=1&state=pending").At("deliveries.0") == nil
}

func list[T any](c *cluster, member, path string) (all []T) {
	for cursor := ""; ; {
		page := c.read(path + cursor)
		var items []T
		c.decode(page.At(member), &items)
		all = append(all, items...)
		next := page.Text("nextCursor")
		if next == "" {
			return all
		}
		cursor = "&cursor=" + url.QueryEscape(next)
	}
}

func (c *cluster) read(path string) hosttest.JSON {
	return c.send(request{method: http.MethodGet, path: path, want: []int{http.StatusOK}}).body
}

func (c *cluster) decode(text hosttest.JSON, into any) {
	if err := json.Unmarshal(text, into); err != nil {
		c.surprise("%v in %.300s", err, text)
	}
}

func (c *cluster) surprise(format string, args ...any) {
	c.note(func(h *history) { h.Surprises = append(h.Surprises, fmt.Sprintf(format, args...)) })
}

func runPath(id string) string { return "/runs/" + url.PathEscape(id) }

func (h *history) summary() string {
	events, repeats, tally := 0, 0, map[string]int{}
	for _, r := range h.Runs {
		events += len(r.Events)
		tally[r.Status+" runs"]++
	}
	for _, d := range h.Unsent {
		tally[d.State+" "+d.Kind+"s"]++
	}
	for _, keys := range h.Charges {
		repeats += len(keys) - 1
	}
	return strings.Join([]string{
		fmt.Sprintf("%d runs, %d events, %d decisions: %v", len(h.Runs), events, len(h.Decisions), tally),
		fmt.Sprintf("%d requests were sent again, and %d of them had committed unanswered", h.Retried, h.Replayed),
		fmt.Sprintf("receivers got %d webhooks, %d callbacks and %d fetches, with %d repeats of a fetch", len(h.Webhooks), len(h.Callbacks), len(h.Charges), repeats),
	}, "\n")
}
