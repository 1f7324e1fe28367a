package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/wophost/wophost/internal/host"
	"github.com/wophost/wophost/internal/hosttest"
)

type sseFrame struct {
	id, name, comment string
	data              hosttest.JSON
}

type sseStream struct {
	t      *testing.T
	header http.Header
	body   io.Closer
	lines  *bufio.Reader
}

func openStream(t *testing.T, client *hosttest.Client, path string, headers ...string) sseStream {
	t.Helper()
	patient := *client.HTTP
	patient.Timeout = hosttest.Patience
	response, err := patient.Do(client.NewRequest(http.MethodGet, path, nil, headers...))
	if err != nil || response.StatusCode != http.StatusOK {
		t.Fatalf("%s: %v, %v", path, response, err)
	}
	t.Cleanup(func() { response.Body.Close() })
	return sseStream{t: t, header: response.Header, body: response.Body, lines: bufio.NewReader(response.Body)}
}

// next returns false when the host has closed the stream in order.
func (s sseStream) next() (frame sseFrame, ok bool) {
	s.t.Helper()
	for {
		line, err := s.lines.ReadString('\n')
		if err == io.EOF && line == "" {
			return frame, false
		} else if err != nil {
			s.t.Fatal(err)
		}
		switch field, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ": "); {
		case line == "\n":
			return frame, true
		case field == "id":
			frame.id = value
		case field == "event":
			frame.name = value
		case field == "data":
			frame.data = hosttest.JSON(value)
		default:
			frame.comment = value
		}
	}
}

// until returns the frames up to the one named, or to the end, without comments.
func (s sseStream) until(name string) (frames []sseFrame) {
	s.t.Helper()
	for frame, ok := s.next(); ok; frame, ok = s.next() {
		if frame.comment == "" {
			if frames = append(frames, frame); frame.name == name {
				break
			}
		}
	}
	return frames
}

func (s sseStream) rest() []sseFrame { return s.until("") }

func wantFrames(t *testing.T, what string, frames []sseFrame, want string) {
	t.Helper()
	var got []string
	for _, frame := range frames {
		got = append(got, frame.id+":"+frame.name)
	}
	if strings.Join(got, " ") != want {
		t.Errorf("%s sent %v, want %s", what, got, want)
	}
}

func TestStreamModesAndResuming(t *testing.T) {
	t.Parallel()
	_, ana := startAPI(t)
	run := ana.CreateRun(apiStartQuick)
	run.Await("completed")
	for _, test := range []struct{ query, lastID, want string }{
		{"", "", "0:run.started 2:node.completed 3:run.completed"},
		{"streamMode=debug", "", "0:run.started 1:node.started 2:node.completed 3:run.completed"},
		{"streamMode=debug", "0", "1:node.started 2:node.completed 3:run.completed"},
		{"streamMode=debug", "3", ""},
		{"streamMode=debug", "99999999999999999999999", ""},
		{"streamMode=messages", "", ""},
		{"streamMode=messages,updates,debug", "", "0:updates 1:debug 2:updates 3:updates"},
		{"streamMode=values", "", "0:state.snapshot 2:state.snapshot 3:state.snapshot"},
		{"streamMode=values", "0", "1:state.snapshot 2:state.snapshot 3:state.snapshot"},
		{"streamMode=values&bufferMs=5000", "1", "2:state.snapshot 3:state.snapshot"},
		{"streamMode=values", "3", ""},
		{"bufferMs=5000", "", "3:batch"},
		{"bufferMs=0", "2", "3:run.completed"},
	} {
		frames := openStream(t, ana, run.Path+"/events?"+test.query, "Last-Event-ID", test.lastID).rest()
		wantFrames(t, test.query+" after "+test.lastID, frames, test.want)
	}

	logged := run.Events()
	for i, frame := range openStream(t, ana, run.Path+"/events?streamMode=debug").rest() {
		if frame.data.String() != logged[i].String() {
			t.Errorf("the stream has %s, and the poll %s", frame.data, logged[i])
		}
	}
	values := openStream(t, ana, run.Path+"/events?streamMode=values").rest()
	if values[0].data.Text("status") != "running" || values[2].data.String() != ana.Get(run.Path).String() {
		t.Errorf("the snapshots went from %s to %s", values[0].data, values[2].data)
	}
	for _, mode := range []string{"all", "values,updates", "updates,", "Updates"} {
		ana.Do(http.MethodGet, run.Path+"/events?streamMode="+mode, nil).WantError(http.StatusBadRequest, "unsupported_stream_mode")
	}
	for _, id := range []string{"-1", "1.5", "last"} {
		ana.Do(http.MethodGet, run.Path+"/events", nil, "Last-Event-ID", id).WantError(http.StatusBadRequest, "validation_error")
	}
}

func TestALiveStreamFollowsTheRun(t *testing.T) {
	t.Parallel()
	_, ana := startAPI(t)
	run := ana.CreateRun(apiStartGated)
	live, batched := openStream(t, ana, run.Path+"/events"), openStream(t, ana, run.Path+"/events?bufferMs=5000")
	timed := openStream(t, ana, run.Path+"/events?bufferMs=20", "Last-Event-ID", "3")
	pastTheEnd := openStream(t, ana, run.Path+"/events", "Last-Event-ID", "1000")
	resumed := openStream(t, ana, run.Path+"/events?streamMode=values", "Last-Event-ID", "1000")
	wantText(t, resumed.until("state.snapshot")[0].data, "status", "waiting-approval")
	wantHeader(t, live.header, "X-Accel-Buffering", "no")
	wantFrames(t, "the wait", live.until("node.suspended"), "0:run.started 2:interrupt.requested 3:node.suspended")
	wantFrames(t, "a suspension's batch", batched.until("batch"), "3:batch")

	ana.Post(run.Path+":pause", nil).Want(http.StatusAccepted)
	wantFrames(t, "a batch that is due", timed.until("batch"), "4:batch")
	ana.Post(run.Path+"/cancel", nil).Want(http.StatusOK)
	wantFrames(t, "the end", live.rest(), "4:run.paused 5:node.cancelled 6:run.cancelled")
	if last := batched.rest(); len(last) == 0 || last[len(last)-1].id != "6" {
		t.Errorf("the last batches are %v", last)
	}
	wantFrames(t, "a cursor past the end", pastTheEnd.rest(), "")
}

func TestAnIdleStreamIsKeptAliveUntilItsKeyIsRevoked(t *testing.T) {
	t.Parallel()
	server, _ := startAPI(t, func(c *host.Config) { c.ClientTimeout = time.Second })
	admin := server.Admin("acme")
	key := admin.Post("/admin/keys", hosttest.Object{"subject": "ben"}).Want(http.StatusCreated)
	run := admin.CreateRun(apiStartGated)
	idle := openStream(t, server.With(key.Text("key")), run.Path+"/events", "Last-Event-ID", "3")
	busy := openStream(t, server.With(key.Text("key")), admin.CreateRun(apiStartGated).Path+"/events")
	busyRun := admin.Run(busy.until("node.suspended")[0].data.Text("runId"))
	for range 2 {
		if frame, _ := idle.next(); frame.comment == "" {
			t.Fatalf("an idle stream sent %v", frame)
		}
	}
	admin.Do(http.MethodDelete, "/admin/keys/"+key.Text("keyId"), nil).Want(http.StatusNoContent)
	busyRun.Resolve("gate", apiAccept).Want(http.StatusOK)
	wantFrames(t, "a revoked key's busy stream", busy.rest(), "")
	wantFrames(t, "a revoked key's idle stream", idle.rest(), "")
}

func TestAValuesStreamThatWasIdleSendsTheSameSnapshots(t *testing.T) {
	t.Parallel()
	_, ana := startAPI(t, func(c *host.Config) { c.ClientTimeout = time.Second })
	run := ana.CreateRun(apiStartGated)
	path := run.Path + "/events?streamMode=values"
	live := openStream(t, ana, path)
	var frames []sseFrame
	for frame, ok := live.next(); ok && frame.comment == ""; frame, ok = live.next() {
		frames = append(frames, frame)
	}
	run.Resolve("gate", apiAccept).Want(http.StatusOK)
	if got, want := append(frames, live.rest()...), openStream(t, ana, path).rest(); !reflect.DeepEqual(got, want) {
		t.Errorf("sent %v, want %v", got, want)
	}
}

func TestShutdownEndsStreamsAndLongPolls(t *testing.T) {
	t.Parallel()
	server, ana := startAPI(t, func(c *host.Config) { c.MaxInFlight = 3 })
	run := ana.CreateRun(apiStartGated)
	stream := openStream(t, ana, run.Path+"/events", "Last-Event-ID", "3")
	polls := make(chan int, 2)
	for _, path := range []string{run.Path + "/events/poll?afterSequence=3&timeout=60", strings.Replace(run.Path, "runs", "approvals", 1) + "?wait=60"} {
		go func() {
			status := http.StatusServiceUnavailable
			for status == http.StatusServiceUnavailable {
				status = ana.Do(http.MethodGet, path, nil).Status
			}
			polls <- status
		}()
	}
	hosttest.Eventually(t, "both polls to be open", func() bool {
		return ana.Do(http.MethodGet, "/readyz", nil).Status == http.StatusServiceUnavailable
	})
	server.Stop()
	wantFrames(t, "the stream", stream.rest(), "")
	if first, second := <-polls, <-polls; first != http.StatusOK || second != http.StatusOK || strings.Contains(server.Logs(), "cut off") {
		t.Errorf("the polls ended with %d and %d", first, second)
	}
}

// longRun logs about 200 KiB for each node.
func longRun(t *testing.T, admin *hosttest.Client, nodes int) hosttest.Run {
	var definition strings.Builder
	definition.WriteString("id: long\nvariables: [{name: text, type: string}]\nnodes:\n")
	for i := range nodes {
		fmt.Fprintf(&definition, "  - {id: n%d, typeId: core.identity, inputs: {text: {type: variable, variableName: text}}}\n", i)
	}
	admin.Do(http.MethodPut, "/admin/workflows/long", definition.String(), "Content-Type", "application/yaml").Want(http.StatusOK)
	run := admin.CreateRun(hosttest.Object{"workflowId": "long", "inputs": hosttest.Object{"text": strings.Repeat("x", 200<<10)}})
	run.Await("completed")
	return run
}

func TestALongLogArrivesWhole(t *testing.T) {
	t.Parallel()
	server, ana := startAPI(t)
	const nodes = 4
	run := longRun(t, server.Admin("acme"), nodes)
	page := ana.Get(run.Path + "/events/poll")
	polled, streamed := page.At("events").Items(), openStream(t, ana, run.Path+"/events?streamMode=debug").rest()
	if want := 2*nodes + 2; len(polled) != want || len(streamed) != want || page.Text("lastSequence") != strconv.Itoa(want-1) {
		t.Errorf("polled %d events and streamed %d, want %d", len(polled), len(streamed), want)
	}
	var batched []hosttest.JSON
	for _, frame := range openStream(t, ana, run.Path+"/events?streamMode=debug&bufferMs=5000").rest() {
		if batched = append(batched, frame.data.Items()...); frame.id != strconv.Itoa(len(batched)-1) {
			t.Errorf("the batch that ends with event %d has the id %s", len(batched)-1, frame.id)
		}
	}
	if !reflect.DeepEqual(batched, polled) {
		t.Errorf("the batches have %d events, which are not the poll's", len(batched))
	}
}
