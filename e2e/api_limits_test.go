package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/host"
	"github.com/wophost/wophost/internal/hosttest"
)

func TestTheRateLimitIsPerKeyAndComesBeforeScopes(t *testing.T) {
	t.Parallel()
	server, ana := startAPI(t, func(c *host.Config) { c.RateLimit = 0.01 })
	reader := server.As("acme", "ana", auth.RunsRead)
	reader.Post("/runs", apiStartQuick).Want(http.StatusForbidden)
	limited := reader.Post("/runs", apiStartQuick)
	limited.WantError(http.StatusTooManyRequests, "rate_limited")
	wantHeader(t, limited.Header, "Retry-After", "100")
	ana.Get("/runs")
}

func TestOpenStreamsCountTowardOverload(t *testing.T) {
	t.Parallel()
	_, ana := startAPI(t, func(c *host.Config) { c.MaxInFlight = 2 })
	path := ana.CreateRun(apiStartGated).Path + "/events"
	first := openStream(t, ana, path)
	openStream(t, ana, path)
	refused := ana.Post("/runs", apiStartQuick)
	refused.WantError(http.StatusServiceUnavailable, "service_unavailable")
	wantHeader(t, refused.Header, "Retry-After", "1")
	ana.Do(http.MethodGet, "/console", nil).Want(http.StatusServiceUnavailable)
	ana.Get("/healthz")

	first.body.Close()
	hosttest.Eventually(t, "the closed stream's place", func() bool { return ana.Post("/runs", apiStartQuick).Status == http.StatusCreated })
}

func TestOneTenantCannotTakeEveryPlace(t *testing.T) {
	t.Parallel()
	server, ana := startAPI(t, func(c *host.Config) { c.MaxInFlight = 88 })
	path := ana.CreateRun(apiStartGated).Path + "/events"
	first := openStream(t, ana, path)
	for range 88*3/4 - 1 {
		openStream(t, ana, path)
	}
	refused := server.As("acme", "ben").Do(http.MethodGet, path+"/poll", nil)
	refused.WantError(http.StatusTooManyRequests, "rate_limited")
	wantHeader(t, refused.Header, "Retry-After", "1")
	server.As("globex", "gus").CreateRun(apiStartQuick).Await("completed")
	ana.Get("/readyz")

	first.body.Close()
	hosttest.Eventually(t, "the closed stream's place", func() bool { return ana.Post("/runs", apiStartQuick).Status == http.StatusCreated })
}

// sendRaw writes the start of a request to the test's own host, and leaves the connection open.
func sendRaw(t *testing.T, client *hosttest.Client, requestLine, rest string) net.Conn {
	conn, err := net.Dial("tcp", strings.TrimPrefix(client.URL, "http://"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	if err := conn.SetDeadline(time.Now().Add(hosttest.Patience)); err != nil {
		t.Fatal(err)
	}
	fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\n%s", requestLine, client.Key, rest)
	return conn
}

func TestASlowBodyIsCutOff(t *testing.T) {
	t.Parallel()
	server, ana := startAPI(t, func(c *host.Config) { c.ClientTimeout = time.Second })
	const unfinished = "Content-Type: application/json\r\nContent-Length: 1000\r\n\r\n{"
	known, stranger := sendRaw(t, ana, "POST /runs", unfinished), sendRaw(t, server.With("junk"), "POST /runs", unfinished)
	if answer, err := io.ReadAll(known); err != nil || !strings.Contains(string(answer), "did not arrive within 1s") {
		t.Errorf("answered %q, %v", answer, err)
	}
	if _, err := io.ReadAll(stranger); err != nil {
		t.Errorf("the connection of a refused request stayed open: %v", err)
	}
}

func TestASlowReaderIsCutOff(t *testing.T) {
	t.Parallel()
	server, ana := startAPI(t)
	// The values stream repeats the inputs in each frame, which is more than the sockets can hold.
	run := longRun(t, server.Admin("acme"), 30)
	server.Config.ClientTimeout, server.Config.MaxInFlight = time.Second, 1
	server.Restart()
	conn := sendRaw(t, ana, "GET "+run.Path+"/events?streamMode=values", "\r\n")
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil || response.StatusCode != http.StatusOK {
		t.Fatal(response, err)
	}
	hosttest.Eventually(t, "the reader's place", func() bool { return ana.Do(http.MethodGet, "/readyz", nil).Status == http.StatusOK })
	if _, err := io.Copy(io.Discard, response.Body); err == nil {
		t.Error("a stream that was cut off ended as if it were whole")
	}
}
