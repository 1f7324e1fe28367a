package e2e

import (
	"bufio"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wophost/wophost/internal/host"
	"github.com/wophost/wophost/internal/hosttest"
	"github.com/wophost/wophost/internal/oidc"
)

// nginx is the real program, running deploy/nginx.conf on loopback.
type nginx struct {
	address, dir string
	client       *http.Client
}

func findNginx(t *testing.T) string {
	for _, name := range []string{"nginx", "/usr/sbin/nginx"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	if os.Getenv("CI") != "" {
		t.Fatal("nginx is not installed")
	}
	t.Skip("nginx is not installed")
	return ""
}

func newNginx(t *testing.T) *nginx {
	// httptest lends its certificate, a client that trusts it, and a free port.
	lender := httptest.NewTLSServer(nil)
	defer lender.Close()
	n := &nginx{address: lender.Listener.Addr().String(), dir: t.TempDir(), client: lender.Client()}
	t.Cleanup(n.client.CloseIdleConnections)
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	n.write(t, "fullchain.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw})))
	n.write(t, "privkey.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	return n
}

func (n *nginx) write(t *testing.T, name, text string) {
	if err := os.WriteFile(filepath.Join(n.dir, name), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func (n *nginx) start(t *testing.T, program, upstream string) {
	site := strings.NewReplacer("listen 443", "listen "+n.address, "127.0.0.1:8787", upstream, "/etc/ssl/example.com", n.dir).
		Replace(readText(t, "../deploy/nginx.conf"))
	var folders string
	for _, use := range []string{"client_body", "proxy", "fastcgi", "uwsgi", "scgi"} {
		folders += fmt.Sprintf("%s_temp_path %s;\n", use, filepath.Join(n.dir, use))
	}
	n.write(t, "nginx.conf", "daemon off; master_process off; pid nginx.pid; error_log nginx.log; events {}\n"+
		"http {\naccess_log nginx.log; gzip on; gzip_types *;\n"+folders+site+"}\n")
	command := exec.CommandContext(t.Context(), program, "-p", n.dir, "-c", "nginx.conf", "-e", "nginx.log")
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = command.Wait() // it is killed as the test ends
		if t.Failed() {
			t.Logf("nginx wrote:\n%s", n.logs(t))
		}
	})
	hosttest.Eventually(t, "nginx to listen", func() bool {
		conn, err := net.Dial("tcp", n.address)
		return err == nil && conn.Close() == nil
	})
}

func (n *nginx) logs(t *testing.T) string { return readText(t, filepath.Join(n.dir, "nginx.log")) }

func TestAnApprovalBehindTheSampleNginx(t *testing.T) {
	t.Parallel()
	program, proxy := findNginx(t), newNginx(t)
	public := "https://" + proxy.address + "/wophost"
	server := hosttest.Start(t, hosttest.WithWorkflows(t, "id: ship\nnodes: [{id: gate, type: core.approvalGate, config: {title: Ship it}}]"),
		func(c *host.Config) {
			c.PublicURL = public
			c.OIDC = oidc.Settings{Issuer: "http://127.0.0.1:1", Audience: "wophost", Tenant: "acme", Scopes: []string{"runs:read"}}
		})
	proxy.start(t, program, server.Config.Listen)
	ana, receiver := server.As("acme", "ana"), hosttest.NewReceiver(t)
	stranger := server.With("")
	ana.URL, ana.HTTP, stranger.URL, stranger.HTTP = public, proxy.client, "", proxy.client
	fetch := func(address string) (int, string) {
		response, err := proxy.client.Get(address)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		return response.StatusCode, response.Request.URL.String()
	}

	run := ana.CreateRun(hosttest.Object{"workflowId": "ship", "callbackUrl": receiver.URL})
	ana.Get("/runs/" + url.PathEscape(run.ID))
	ana.Post("/runs", strings.Repeat(" ", 1<<20+1)).WantError(http.StatusRequestEntityTooLarge, "payload_too_large")
	if status, landed := fetch(public + "/"); status != http.StatusOK || !strings.HasPrefix(landed, public+"/console") {
		t.Errorf("the front page led to %s, which answered %d", landed, status)
	}
	_, metadata, _ := strings.Cut(stranger.Do(http.MethodGet, public+"/runs", nil).Header.Get("WWW-Authenticate"), `resource_metadata="`)
	wantFields(t, stranger.Get(strings.TrimSuffix(metadata, `"`)), "resource", public)

	// A frame that arrives while the run waits shows that the stream is not buffered.
	stream, err := proxy.client.Do(ana.NewRequest(http.MethodGet, run.Path+"/events", nil))
	if err != nil {
		t.Fatal(err)
	}
	defer stream.Body.Close()
	frames := bufio.NewScanner(stream.Body)
	awaitFrame := func(name string) {
		for frames.Scan() {
			if frames.Text() == "event: "+name {
				return
			}
		}
		t.Fatalf("the stream ended before %s: %v", name, frames.Err())
	}
	awaitFrame("interrupt.requested")
	token := receiver.Next().Text("token")
	if status, _ := fetch(public + "/approve/" + token); status != http.StatusOK {
		t.Errorf("the approval page answered %d", status)
	}
	stranger.Post(public+"/interrupts/"+token, `{"resumeValue":{"action":"accept"}}`).Want(http.StatusOK)
	awaitFrame("run.completed")

	server.Stop()
	for _, path := range []string{"/approve/" + token, "/interrupts/" + token, "/readyz"} {
		if status, _ := fetch(public + path); status != http.StatusBadGateway {
			t.Errorf("with the host away, nginx answered %d", status)
		}
	}
	wantHolds(t, proxy.logs(t), "connect() failed")
	wantLacks(t, proxy.logs(t), token)
}
