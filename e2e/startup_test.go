package e2e

import (
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/wophost/wophost/internal/host"
	"github.com/wophost/wophost/internal/hosttest"
)

func TestBadStartNamesTheCause(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	broken := hosttest.WorkflowDir(t, "id: broken\nnodes:\n  - {id: a, type: core.nop}\n")
	file := filepath.Join(broken, "0.yaml")

	for name, c := range map[string]struct {
		args, env, says []string
		code            int
	}{
		"PortInUse":        {args: []string{"--listen", taken.Addr().String()}, code: 1, says: []string{"address already in use", "--listen"}},
		"MetricsPortInUse": {args: []string{"--metrics-listen", taken.Addr().String()}, code: 1, says: []string{"--metrics-listen"}},
		// Root may write anywhere but below a file.
		"UnwritableFolder":     {args: []string{"--data-dir", filepath.Join(file, "data")}, code: 1, says: []string{"not writable", "--data-dir"}},
		"BrokenWorkflow":       {args: []string{"--workflows", broken}, code: 1, says: []string{file + ":3", "core.nop"}},
		"MissingWorkflows":     {args: []string{"--workflows", "nowhere"}, code: 1, says: []string{"workflows from nowhere"}},
		"PrivateEgressExposed": {args: []string{"--listen", ":0", "--egress-allow-private"}, code: 1, says: []string{"loopback --listen"}},
		"BadEgressEntry":       {env: []string{"WOPHOST_EGRESS_ALLOW=10.0.0.0/8,db:5432"}, code: 1, says: []string{`"db:5432"`}},
		"AmbiguousEgressComma": {args: []string{"--egress-allow", "x.example;tenant=a,b"}, code: 1, says: []string{"ambiguous", ";tenant=a;tenant=b"}},
		"SeveralAtOnce": {
			args: []string{"--listen", "8787", "--public-url", "example.com", "--retry-attempts", "0", "--tls-key", "k"}, code: 1,
			says: []string{"--listen", "--public-url", "--retry-attempts is 0", "--tls-cert"},
		},
		"BadCORSOrigin":  {args: []string{"--cors-origin", "example.com"}, code: 1, says: []string{"CORS origin"}},
		"BadCertificate": {args: []string{"--tls-cert", file, "--tls-key", file}, code: 1, says: []string{"--tls-cert", "PEM"}},
		"HalfOfOIDC":     {args: []string{"--oidc-audience", "wophost"}, code: 1, says: []string{"--oidc-issuer"}},
		"BadSMTP":        {env: []string{"WOPHOST_SMTP_URL=ftp://u:hunter2@127.0.0.1", "WOPHOST_SMTP_FROM=a@example.com"}, code: 1, says: []string{"SMTP URL"}},
		"BadDatabaseURL": {env: []string{"WOPHOST_DATABASE_URL=postgres://u:hunter2@127.0.0.1:port/db"}, code: 1, says: []string{"--database-url"}},
		"BadMasterKey":   {env: []string{"WOPHOST_MASTER_KEY=hunter2"}, code: 1, says: []string{"WOPHOST_MASTER_KEY", "32 bytes"}},
		"BadVariable":    {env: []string{"WOPHOST_TOKEN_TTL=soon"}, code: 2, says: []string{"WOPHOST_TOKEN_TTL", "30m"}},
		"UnknownFlag":    {args: []string{"--port", "1"}, code: 2, says: []string{"--port", "wophost serve --help"}},
	} {
		t.Run(name, func(t *testing.T) {
			term := terminal{t: t, env: append(c.env, "WOPHOST_LISTEN=127.0.0.1:0")}
			job := term.start(append([]string{"serve"}, c.args...)...).wantExit(c.code, c.says...)
			wantLacks(t, job.output(), "hunter2", "listening")
			wantEmpty(t, job.Dir)
		})
	}
}

func wantEmpty(t *testing.T, dir string) {
	t.Helper()
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("it left %v behind", left)
	}
}

func TestFirstStartSaysHowToMakeAKey(t *testing.T) {
	process := hosttest.StartProcessOn(t, host.Storage{DataDir: filepath.Join(t.TempDir(), "ana's data")})
	hosttest.Eventually(t, "the host to serve", func() bool { return strings.Contains(process.Logs(), "msg=serving") })
	_, advice, _ := strings.Cut(process.Logs(), "Make one with:\n")
	advice, _, _ = strings.Cut(advice, "\n")

	key := shell(t, advice).wantExit(0).stdout.String()

	process.With(strings.TrimSuffix(key, "\n")).Get("/admin/callback-secret")
	wantLacks(t, process.Logs(), "wop_")
	t.Run("SecondServerIsRefused", func(t *testing.T) {
		terminal{t: t, env: process.Env()}.start("serve", "--listen", "127.0.0.1:0").wantExit(1, "already serving")
	})
	t.Run("WrongMasterKeyIsRefused", func(t *testing.T) {
		process.Kill()
		terminal{t: t, env: append(process.Env(), "WOPHOST_MASTER_KEY="+hosttest.MasterKey)}.
			start("serve", "--listen", "127.0.0.1:0").wantExit(1, "not the master key")
	})
}

func TestKeysAreMadeListedAndRevokedBesideAServer(t *testing.T) {
	server := hosttest.Start(t)
	term := terminal{t: t, env: append(server.Env(), "WOPHOST_TENANT=acme")}
	key := term.ok("keys", "create", "--subject", "ci", "--service", "--scopes", "runs:read")
	server.With(key).Get("/runs")
	wantEmpty(t, terminal{t: t}.start("keys", "create", "--tenant", "acme", "--subject", "ci", "--scopes", "runs:red").wantExit(1, "runs:red").Dir)
	term.start("keys", "create").wantExit(2, "subject")

	table := term.ok("keys", "list")
	wantHolds(t, table, "ci", "runs:read")
	wantLacks(t, table, key)
	term.ok("keys", "revoke", term.json("keys", "list").Text("0.keyId"))
	server.With(key).Do(http.MethodGet, "/runs", nil).Want(http.StatusUnauthorized)
}

func TestDemo(t *testing.T) {
	t.Run("Once", func(t *testing.T) {
		scratch := t.TempDir()
		terminal{t: t, env: []string{"TMPDIR=" + scratch}}.start("demo", "--once").wantExit(0, "is refused", "signature is verified", "completed")
		wantEmpty(t, scratch)
	})
	t.Run("KeepsServing", func(t *testing.T) {
		demo := terminal{t: t}.start("demo", "--listen", "127.0.0.1:0")
		shell(t, demo.await(`(export .*)\n`)+"\n"+demo.await(`(curl .*)\n`)).wantExit(0)
		shell(t, demo.await(`(export .*)\n`)+"\n"+demo.await(`(?s)ended: completed.*(wophost runs create [^\n]*)\n`)).wantExit(0, "demo/")
		demo.await("Another verified callback")
		if err := demo.Process.Signal(syscall.SIGINT); err != nil {
			t.Fatal(err)
		}
		demo.wantExit(0)
	})
}

func TestEgressCheck(t *testing.T) {
	term := terminal{t: t, env: []string{"WOPHOST_EGRESS_ALLOW=http://127.0.0.1:9000;tenant=acme"}}
	term.start("egress", "check", "https://0x7f.1/hook").wantExit(1, "refused  https://127.0.0.1\n", "127.0.0.0/8 (loopback)")
	term.start("egress", "check", "http://127.0.0.1:9000/hook").wantExit(1, "plain http")
	term.start("egress", "check", "--tenant", "acme", "http://127.0.0.1:9000/hook").wantExit(0, "allowed", "allow entry")
}
