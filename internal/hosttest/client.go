package hosttest

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Object is a JSON object to send.
type Object = map[string]any

// Client calls a host as one caller. Its methods fail the test on any error.
type Client struct {
	URL, Key string
	// HTTP is for what Do cannot say, such as reading a stream. Use it with NewRequest.
	HTTP *http.Client

	tb testing.TB
}

// In gives the same client, failing a subtest instead.
func (c *Client) In(tb testing.TB) *Client {
	sub := *c
	sub.tb = tb
	return &sub
}

// NewRequest builds what Do sends. A string body goes as it is, nil is no body,
// and anything else is marshalled. headers are name, value, name, value.
func (c *Client) NewRequest(method, path string, body any, headers ...string) *http.Request {
	c.tb.Helper()
	var content []byte
	switch body := body.(type) {
	case nil:
	case string:
		content = []byte(body)
	default:
		var err error
		if content, err = json.Marshal(body, json.Deterministic(true)); err != nil {
			c.tb.Fatal(err)
		}
	}
	request, err := http.NewRequestWithContext(c.tb.Context(), method, c.URL+path, bytes.NewReader(content))
	if err != nil {
		c.tb.Fatal(err)
	}
	request.Header.Set("OpenWOP-Version", "2")
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	if c.Key != "" {
		request.Header.Set("Authorization", "Bearer "+c.Key)
	}
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	return request
}

// Do sends a request and reads the whole answer.
func (c *Client) Do(method, path string, body any, headers ...string) Response {
	c.tb.Helper()
	ctx, cancel := context.WithTimeout(c.tb.Context(), 2*Patience)
	defer cancel()
	response, err := c.HTTP.Do(c.NewRequest(method, path, body, headers...).WithContext(ctx))
	if err != nil {
		c.tb.Fatal(err)
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	if err != nil {
		c.tb.Fatal(err)
	}
	return Response{JSON: content, Status: response.StatusCode, Header: response.Header, request: method + " " + path, tb: c.tb}
}

// Get reads a path that must answer 200.
func (c *Client) Get(path string) JSON {
	c.tb.Helper()
	return c.Do(http.MethodGet, path, nil).Want(http.StatusOK)
}

// Post is Do with the method POST.
func (c *Client) Post(path string, body any, headers ...string) Response {
	c.tb.Helper()
	return c.Do(http.MethodPost, path, body, headers...)
}

// Response is a whole answer.
type Response struct {
	JSON
	Status int
	Header http.Header

	request string
	tb      testing.TB
}

// Want gives the body, after checking the status.
func (r Response) Want(status int) JSON {
	r.tb.Helper()
	if r.Status != status {
		r.tb.Fatalf("%s answered %d, want %d: %.2000s", r.request, r.Status, status, r.JSON)
	}
	return r.JSON
}

// WantError gives the body, after checking the status and the error code.
func (r Response) WantError(status int, code string) JSON {
	r.tb.Helper()
	if r.Want(status).Text("error") != code {
		r.tb.Fatalf("%s answered %s, want the code %s", r.request, r.JSON, code)
	}
	return r.JSON
}

// JSON is a value exactly as it was sent.
type JSON jsontext.Value

func (j JSON) String() string { return string(j) }

// At follows a path such as "events.0.type". It gives nil where there is nothing.
func (j JSON) At(path string) JSON {
	for step := range strings.SplitSeq(path, ".") {
		var members map[string]jsontext.Value
		items := j.Items()
		if index, err := strconv.Atoi(step); err == nil && index >= 0 && index < len(items) {
			j = items[index]
		} else if json.Unmarshal(j, &members) == nil {
			j = JSON(members[step])
		} else {
			return nil
		}
	}
	return j
}

// Text gives the string at a path, or the JSON of any other value, or "".
func (j JSON) Text(path string) string {
	var text string
	if j = j.At(path); jsontext.Value(j).Kind() == '"' && json.Unmarshal(j, &text) == nil {
		return text
	}
	return string(j)
}

// Items gives the elements of an array, or nil.
func (j JSON) Items() (items []JSON) {
	var values []jsontext.Value
	if json.Unmarshal(j, &values) != nil {
		return nil
	}
	for _, value := range values {
		items = append(items, JSON(value))
	}
	return items
}

// Run is a run as its client sees it.
type Run struct {
	ID string
	// Path is /runs/ and the escaped id.
	Path string

	client *Client
}

// Run names an existing run.
func (c *Client) Run(id string) Run {
	return Run{ID: id, Path: "/runs/" + url.PathEscape(id), client: c}
}

// CreateRun posts a body to /runs, which must answer 201.
func (c *Client) CreateRun(body any, headers ...string) Run {
	c.tb.Helper()
	return c.Run(c.Post("/runs", body, headers...).Want(http.StatusCreated).Text("runId"))
}

// Await waits for a status and gives the snapshot. It fails at once if the run ends otherwise.
func (r Run) Await(status string) (snapshot JSON) {
	tb := r.client.tb
	tb.Helper()
	Eventually(tb, r.ID+" to be "+status, func() bool {
		tb.Helper()
		snapshot = r.client.Get(r.Path)
		now := snapshot.Text("status")
		if now != status && slices.Contains([]string{"completed", "failed", "cancelled"}, now) {
			tb.Fatalf("the run is %s, want %s: %s", now, status, snapshot)
		}
		return now == status
	})
	return snapshot
}

// Events gives the run's log so far; with types, only those events.
func (r Run) Events(types ...string) (events []JSON) {
	r.client.tb.Helper()
	for query := "?timeout=1"; ; {
		page := r.client.Get(r.Path + "/events/poll" + query)
		for _, event := range page.At("events").Items() {
			if len(types) == 0 || slices.Contains(types, event.Text("type")) {
				events = append(events, event)
			}
			if event.Text("sequence") == page.Text("lastSequence") {
				return events
			}
			query = "?timeout=1&afterSequence=" + event.Text("sequence")
		}
	}
}

// Resolve answers the interrupt of a node, as the run's client.
func (r Run) Resolve(nodeID string, resumeValue any) Response {
	r.client.tb.Helper()
	return r.client.Post(r.Path+"/interrupts/"+url.PathEscape(nodeID), Object{"resumeValue": resumeValue})
}
