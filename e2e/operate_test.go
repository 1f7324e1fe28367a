package e2e

import (
	"crypto/x509"
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/wophost/wophost/internal/egress/egresstest"
	"github.com/wophost/wophost/internal/host"
	"github.com/wophost/wophost/internal/hosttest"
)

func TestBackupOfALiveHostRestoresRunsTokensAndSecrets(t *testing.T) {
	workflows, receiver := hosttest.WithWorkflows(t, signOffWorkflow), hosttest.NewReceiver(t)
	live := hosttest.Start(t, workflows, func(c *host.Config) { c.Storage = host.Storage{DataDir: t.TempDir()} })
	admin := live.Admin("acme")
	run := admin.CreateRun(hosttest.Object{"workflowId": "sign-off", "callbackUrl": receiver.URL})
	callback := receiver.Next()
	backup, term := filepath.Join(t.TempDir(), "monday"), terminal{t: t, env: live.Env()}

	term.start("backup", backup).wantExit(0, "Copied 100%", "holds the master key")
	term.start("backup", backup).wantExit(1, "not empty")
	terminal{t: t}.start("backup", t.TempDir()).wantExit(1, "no database", "--data-dir")

	restored := hosttest.Start(t, workflows, func(c *host.Config) { c.Storage = host.Storage{DataDir: backup} })
	if !callback.SignedWith(restored.With(admin.Key).Get("/admin/callback-secret").Text("secret")) {
		t.Error("the callback secret has changed")
	}
	restored.With("").Post("/interrupts/"+callback.Text("token"), acceptByToken).Want(http.StatusOK)
	restored.With(admin.Key).Run(run.ID).Await("completed")
	for _, name := range []string{"wophost.db", "master.key"} {
		if info, err := os.Stat(filepath.Join(backup, name)); err != nil || info.Mode().Perm() != 0o600 {
			t.Errorf("%s: %v, %v", name, info, err)
		}
	}
}

func TestRotatingTheTokenKeyOrphansNoToken(t *testing.T) {
	server, receiver := hosttest.Start(t, hosttest.WithWorkflows(t, signOffWorkflow)), hosttest.NewReceiver(t)
	ana, create := server.As("acme", "ana"), hosttest.Object{"workflowId": "sign-off", "callbackUrl": receiver.URL}
	ana.CreateRun(create)
	before := receiver.Next().Text("token")

	terminal{t: t, env: server.Env()}.ok("rotate-token-key")
	terminal{t: t}.start("rotate-token-key").wantExit(1, "no database", "--data-dir")

	ana.CreateRun(create)
	after := receiver.Next().Text("token")
	if kid := strings.Split(before, ".")[2]; kid == strings.Split(after, ".")[2] {
		t.Errorf("both tokens are signed by %s", kid)
	}
	for _, token := range []string{before, after} {
		server.With("").Post("/interrupts/"+token, acceptByToken).Want(http.StatusOK)
	}
}

func TestRetentionDeletesOnlyOldFinishedRuns(t *testing.T) {
	server := hosttest.Start(t, hosttest.WithWorkflows(t, signOffWorkflow), func(c *host.Config) { c.Retention = 24 * time.Hour })
	ana := server.As("acme", "ana")
	create := hosttest.Object{"workflowId": "sign-off"}
	old, recent, waiting := ana.CreateRun(create), ana.CreateRun(create), ana.CreateRun(create)
	for _, run := range []hosttest.Run{old, recent} {
		run.Resolve("gate", hosttest.Object{"action": "accept"}).Want(http.StatusOK)
		server.Clock.Advance(20 * time.Hour)
	}

	server.Restart() // pruning starts with the host

	hosttest.Eventually(t, "the old run to go", func() bool { return ana.Do(http.MethodGet, old.Path, nil).Status == http.StatusNotFound })
	recent.Await("completed")
	waiting.Await("waiting-approval")
}

func TestSIGTERMEndsStreamsAndExitsCleanly(t *testing.T) {
	process := hosttest.StartProcess(t, "--workflows", hosttest.WorkflowDir(t, signOffWorkflow), "--shutdown-timeout", "1h", "--log-format", "json")
	ana := process.As("acme", "ana")
	run := ana.CreateRun(hosttest.Object{"workflowId": "sign-off"})
	stream, err := ana.HTTP.Do(ana.NewRequest(http.MethodGet, run.Path+"/events", nil))
	if err != nil {
		t.Fatal(err)
	}

	if code := process.Stop(); code != 0 {
		t.Errorf("it exited %d", code)
	}

	if frames, err := io.ReadAll(stream.Body); err != nil || !strings.Contains(string(frames), "interrupt.requested") {
		t.Errorf("the stream broke off (%v) after %s", err, frames)
	}
	wantHolds(t, process.Logs(), `"msg":"shutting down"`)
	process.Restart()
	run.Await("waiting-approval")
}

func TestTLSFromCertificateFiles(t *testing.T) {
	// The test server is only a source of a certificate, and of a client that trusts it.
	source := httptest.NewTLSServer(nil)
	defer source.Close()
	key, err := x509.MarshalPKCS8PrivateKey(source.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	keyFile := filepath.Join(t.TempDir(), "key.pem")
	if err := os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600); err != nil {
		t.Fatal(err)
	}
	receiver := hosttest.NewReceiver(t)
	server := hosttest.Start(t, hosttest.WithWorkflows(t, signOffWorkflow), func(c *host.Config) {
		c.TLSCert, c.TLSKey = egresstest.CAFile(t, source), keyFile
	})
	ana := server.As("acme", "ana")
	ana.HTTP = source.Client()

	ana.CreateRun(hosttest.Object{"workflowId": "sign-off", "callbackUrl": receiver.URL})

	wantHolds(t, receiver.Next().Text("approvalUrl"), "https://127.0.0.1:")
}

func TestMetrics(t *testing.T) {
	server := hosttest.Start(t, hosttest.WithWorkflows(t, signOffWorkflow), func(c *host.Config) {
		c.MetricsListen, c.RetryBase = "127.0.0.1:0", time.Hour
	})
	receiver, ana := hosttest.NewReceiver(t), server.As("acme", "ana")
	receiver.Answer(http.StatusInternalServerError)
	ana.CreateRun(hosttest.Object{"workflowId": "sign-off", "callbackUrl": receiver.URL})
	ana.CreateRun(hosttest.Object{"workflowId": "sign-off"}).Resolve("gate", hosttest.Object{"action": "accept"}).Want(http.StatusOK)
	ana.Post("/runs", hosttest.Object{"workflowId": "sign-off", "callbackUrl": "nonsense"}).Want(http.StatusBadRequest)
	ana.Do(http.MethodGet, "/metrics", nil).Want(http.StatusNotFound)

	scraper := server.With("")
	scraper.URL = "http://" + regexp.MustCompile(`metrics" address=(\S+)`).FindStringSubmatch(server.Logs())[1]
	var page string
	hosttest.Eventually(t, "the failed attempt", func() bool {
		page = scraper.Get("/metrics").String()
		return strings.Contains(page, `wophost_delivery_attempts_total{outcome="retry"} 1`)
	})
	wantHolds(t, page, `wophost_runs_finished_total{status="completed"} 1`, "wophost_interrupts_open 1", "wophost_outbox_pending 1",
		`wophost_egress_refusals_total{kind="malformed",purpose="callback"} 1`)
	wantLacks(t, page, "wophost_commit_seconds_count 0", "sign-off", receiver.URL)

	manual := readPage(t, "monitoring.md")
	for _, metric := range regexp.MustCompile(`# TYPE (wophost_\w+)`).FindAllStringSubmatch(page, -1) {
		if !strings.Contains(manual, "`"+metric[1]+"`") {
			t.Errorf("docs/monitoring.md lacks %s", metric[1])
		}
	}
}
