package main

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/valyala/fasthttp"
)

// client is one connection, for one goroutine. It is built on fasthttp because
// net/http's client would take a large share of the cores under test.
type client struct {
	key string
	// keyed puts a new Idempotency-Key on each POST.
	keyed bool

	conn     fasthttp.HostClient
	request  fasthttp.Request
	response fasthttp.Response
}

func newClient(address, key string) *client {
	return &client{key: key, conn: fasthttp.HostClient{
		Addr: address, MaxConns: 1, ReadTimeout: patience, WriteTimeout: patience,
		MaxIdemponentCallAttempts: 1, DisablePathNormalizing: true, NoDefaultUserAgentHeader: true,
	}}
}

func (c *client) close() { c.conn.CloseIdleConnections() }

type request struct {
	method, path    string
	body, mediaType string
	header          map[string]string
	want            int
}

// do returns the answer's body, which lasts until the next request.
func (c *client) do(r request) ([]byte, error) {
	c.request.Reset()
	header := &c.request.Header
	header.SetMethod(r.method)
	header.SetRequestURI(r.path)
	header.SetHost(c.conn.Addr)
	if c.key != "" {
		header.Set("Authorization", "Bearer "+c.key)
	}
	if c.keyed && r.method == http.MethodPost {
		header.Set("Idempotency-Key", rand.Text())
	}
	for name, value := range r.header {
		header.Set(name, value)
	}
	if r.body != "" {
		header.SetContentType(cmp.Or(r.mediaType, "application/json"))
		c.request.SetBodyString(r.body)
	}
	if err := c.conn.Do(&c.request, &c.response); err != nil {
		return nil, fmt.Errorf("%s %.60s: %w", r.method, r.path, err)
	}
	if status := c.response.StatusCode(); status != r.want {
		return nil, &wrongStatus{status, fmt.Sprintf("%s %.60s answered %d, not %d: %.400s", r.method, r.path, status, r.want, c.response.Body())}
	}
	return c.response.Body(), nil
}

type wrongStatus struct {
	status  int
	message string
}

func (w *wrongStatus) Error() string { return w.message }

// statusOf is 0 unless the error is an answer.
func statusOf(err error) int {
	if wrong, ok := errors.AsType[*wrongStatus](err); ok {
		return wrong.status
	}
	return 0
}

func isTimeout(err error) bool {
	return errors.Is(err, fasthttp.ErrTimeout) || errors.Is(err, os.ErrDeadlineExceeded)
}

func (c *client) get(path string) ([]byte, error) {
	return c.do(request{method: http.MethodGet, path: path, want: http.StatusOK})
}

func (c *client) post(path, body string, want int) ([]byte, error) {
	return c.do(request{method: http.MethodPost, path: path, body: body, want: want})
}

// inURL spells a tenant-bound id for a path or a query.
func inURL(id string) string { return strings.Replace(id, "/", "~2F", 1) }

func creation(workflow string) string { return `{"workflowId":"` + workflow + `"}` }

// create starts a run and returns its id.
func (c *client) create(body string) (string, error) {
	answer, err := c.post("/runs", body, http.StatusCreated)
	id := gjson.GetBytes(answer, "runId").Str
	if err == nil && id == "" {
		err = fmt.Errorf("a created run has no id: %.400s", answer)
	}
	return id, err
}

const (
	waiting   = "waiting-approval"
	completed = "completed"
)

// await long-polls a run's events after a sequence ("" for all) until the run has
// the status, and returns the last sequence.
func (c *client) await(run, after, status string) (string, error) {
	for {
		path := "/runs/" + inURL(run) + "/events/poll"
		if after != "" {
			path += "?afterSequence=" + after
		}
		answer, err := c.get(path)
		if err != nil {
			return "", err
		}
		got, last := gjson.GetBytes(answer, "status").Str, gjson.GetBytes(answer, "lastSequence").Raw
		if got == status {
			return last, nil
		}
		if last == after || gjson.GetBytes(answer, "isTerminal").Bool() {
			return "", fmt.Errorf("a run stopped at %q, not %q: …%s", got, status, answer[max(0, len(answer)-400):])
		}
		after = last
	}
}

const completedFrame = "event: run.completed\n"

// follow reads a run's event stream to its end, which must be completion.
func (c *client) follow(run string) error {
	frames, err := c.get("/runs/" + inURL(run) + "/events")
	if err == nil && !bytes.Contains(frames, []byte(completedFrame)) {
		err = fmt.Errorf("a run did not complete: …%s", frames[max(0, len(frames)-400):])
	}
	return err
}

const acceptance = `{"resumeValue":{"action":"accept"}}`

func gatePath(run string) string { return "/runs/" + inURL(run) + "/interrupts/gate" }

// accept resolves a run's gate through either surface.
func (c *client) accept(run, path string) error {
	answer, err := c.post(path, acceptance, http.StatusOK)
	if err == nil && gjson.GetBytes(answer, "runId").Str != run {
		err = fmt.Errorf("resolving %s answered for another run: %.400s", run, answer)
	}
	return err
}
