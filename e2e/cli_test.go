package e2e

import (
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/host"
	"github.com/wophost/wophost/internal/hosttest"
	"github.com/wophost/wophost/internal/webhooks"
)

func TestCLIWorkflowsAndRuns(t *testing.T) {
	server := hosttest.Start(t)
	admin := server.Admin("acme")
	term := terminalOf(t, admin)
	good, mixed := hosttest.WorkflowDir(t, signOffWorkflow), hosttest.WorkflowDir(t, signOffWorkflow, "id: bad\nnodez: []\n")

	terminal{t: t}.start("workflows", "validate", good).wantExit(0, "ok  sign-off (2 nodes)")
	terminal{t: t}.start("workflows", "validate", t.TempDir()).wantExit(1, "no .yaml")
	term.start("workflows", "push", mixed).wantExit(1, filepath.Join(mixed, "1.yaml")+":2", "nodes")
	wantLacks(t, term.ok("workflows", "list"), "sign-off")
	term.ok("workflows", "push", good)
	wantHolds(t, term.ok("workflows", "list"), "sign-off")
	wantHolds(t, term.ok("workflows", "get", "sign-off"), "core.approvalGate")

	term.stdin = `{"big": 9007199254740993, "n": 1}`
	term.start("runs", "create", "sign-off", "--inputs", "-").wantExit(1, "inputs.big is not an input of sign-off")
	term.ok("workflows", "push", hosttest.WorkflowDir(t, signOffWorkflow+"variables: [{name: big, type: number}, {name: n, type: number}, {name: text, type: string}]"))
	id := term.ok("runs", "create", "sign-off", "--inputs", "-", "-i", "n:=2", "-i", "text=a,b=\x1b[2J\u202e", "--tag", "one")
	shown := term.ok("runs", "get", id) + term.ok("runs", "get", id, "--json")
	wantHolds(t, shown, "waiting-approval", `"big":9007199254740993`, `"n":2`, `a,b=\u001b[2J\u202e`)
	wantLacks(t, shown, "\x1b", "\u202e")

	for range 120 {
		admin.CreateRun(hosttest.Object{"workflowId": "sign-off"})
	}
	if all, tagged := term.json("runs", "list", "--limit", "0").Items(), term.json("runs", "list", "--tag", "one").Items(); len(all) != 121 || len(tagged) != 1 {
		t.Errorf("listed %d runs, %d of them tagged", len(all), len(tagged))
	}
	term.start("runs", "list", "--limit", "1").wantExit(0, "STATUS", "--limit 0")
	if none := term.ok("runs", "list", "--status", "failed", "--json"); none != "[]" {
		t.Errorf("an empty list is %s", none)
	}
	term.ok("workflows", "delete", "sign-off")
	term.start("runs", "create", "sign-off").wantExit(1, "sign-off", "workflows push")
	term.start("runs", "create", "approval", "-i", "title:=1").wantExit(1, "inputs.title", "name=text")
}

func TestCLIErrorsSayWhatToTry(t *testing.T) {
	server := hosttest.Start(t)
	reader := terminalOf(t, server.As("acme", "ana", auth.RunsRead))
	terminal{t: t}.start("runs", "list").wantExit(2, "WOPHOST_KEY")
	terminalOf(t, server.With("wop_wrong")).start("runs", "list").wantExit(1, "Check WOPHOST_KEY")
	reader.start("deliveries", "list").wantExit(1, "--scopes admin")
	reader.start("run").wantExit(2, "\n  runs\n")
	reader.start("backup").wantExit(2, "needs FOLDER")
	reader.start("runs", "lst").wantExit(2, "lst", "wophost runs --help")
	reader.start("runs", "get", "").wantExit(2, "empty")
	reader.start("runs", "create", "x", "--key", "").wantExit(2, "--key is empty")
	reader.start("deliveries", "redeliver-dead", "--since", "1h", "--webhook", "").wantExit(2, "--webhook is empty")
	reader.start("runs", "get").wantExit(2, "needs RUN")
	reader.start("runs", "get", "acme/0000000000000000000000").wantExit(1, "run")
	reader.start("runs", "list", "--url", "localhost:1").wantExit(2, "http://")
	reader.start("runs", "create", "x", "-i", "n:=nope").wantExit(2, "n=text")
	reader.start("runs", "create", "x", "--cancel-on-exit").wantExit(2, "--wait")
}

func TestCLIApproversAndSecrets(t *testing.T) {
	server := hosttest.Start(t)
	admin, bo := terminalOf(t, server.Admin("acme")), terminalOf(t, server.As("acme", "bo@example.com"))
	admin.start("runs", "create", "approval", "-i", "title=Too soon?").wantExit(0, "Status: failed: nobody could decide")
	admin.ok("approvers", "set", "bo@example.com", "--name", "Bo Li", "--group", "approvers,finance")
	wantHolds(t, admin.ok("approvers", "list", "--group", "finance"), "Bo Li")

	id := admin.ok("runs", "create", "approval", "-i", "title=Drop the table?")
	admin.start("approvals", "accept", id).wantExit(1)
	wantHolds(t, bo.ok("approvals", "list"), "Drop the table?")
	bo.start("approvals", "accept", id, "--revision", "3").wantExit(1)
	bo.start("approvals", "accept", id, "-m", "fine").wantExit(0, "approved", "Run status:  completed")
	bo.start("approvals", "reject", id).wantExit(1, "already closed: approved")
	wantHolds(t, admin.ok("approvals", "get", id), "fine")
	created := admin.json("runs", "create", "approval", "-i", "title=Drop the other?")
	voted := bo.json("approvals", "reject", created.Text("runId"))
	if created.Text("status") != "waiting-approval" || voted.Text("outcome") != "rejected" || voted.Text("run.status") != "failed" {
		t.Errorf("the create gave %s, and the vote %s", created, voted)
	}
	admin.ok("approvers", "delete", "bo@example.com")
	admin.start("approvers", "get", "bo@example.com").wantExit(1)

	admin.stdin = "hunter2\n"
	receiver := hosttest.NewReceiver(t)
	listed := admin.ok("secrets", "set", "TOKEN", "--host", receiver.URL) + admin.ok("secrets", "list")
	wantHolds(t, listed, "TOKEN", "127.0.0.1")
	wantLacks(t, listed, "hunter2")
	admin.ok("workflows", "push", hosttest.WorkflowDir(t,
		`{id: call, nodes: [{id: a, type: core.openwop.http.fetch, config: {url: "`+receiver.URL+`", headers: {X-Token: "${secrets.TOKEN}"}}}]}`))
	admin.ok("runs", "create", "call", "--wait")
	if sent := receiver.Next().Header.Get("X-Token"); sent != "hunter2" {
		t.Errorf("the secret arrived as %q", sent)
	}
	admin.ok("secrets", "delete", "TOKEN")
	admin.start("secrets", "list").wantExit(0, "No secrets")
}

func TestCLIWebhooksAndDeliveries(t *testing.T) {
	server := hosttest.Start(t, hosttest.WithWorkflows(t, signOffWorkflow), func(c *host.Config) { c.RetryAttempts = 1 })
	admin, receiver := server.Admin("acme"), hosttest.NewReceiver(t)
	term := terminalOf(t, admin)
	created := term.json("webhooks", "create", receiver.URL, "--event", "run.started")
	id := created.Text("webhookId")
	term.ok("webhooks", "update", id, "--method", "put", "--header", "X-Team: a, b")
	term.start("webhooks", "update", id).wantExit(2)

	receiver.Answer(http.StatusTeapot)
	term.start("webhooks", "ping", id).wantExit(1, "418")
	if ping := receiver.Next(); ping.Method != http.MethodPut || ping.Header.Get("X-Team") != "a, b" || !ping.SignedWith(created.Text("secret")) {
		t.Errorf("the ping was %s with %v", ping.Method, ping.Header)
	}
	run := term.ok("runs", "create", "sign-off")
	awaitState := func(state string) {
		hosttest.Eventually(t, "a delivery that is "+state, func() bool { return admin.Get("/admin/deliveries").Text("deliveries.0.state") == state })
	}
	awaitState("dead")
	delivery := term.json("deliveries", "list", "--state", "dead", "--run", run, "--webhook", id).Text("0.deliveryId")
	wantHolds(t, term.ok("deliveries", "get", delivery), "dead", "418")
	term.ok("deliveries", "redeliver", delivery)
	awaitState("dead")
	term.ok("webhooks", "pause", id)
	if count := term.json("deliveries", "redeliver-dead", "--since", "1d", "--webhook", id).Text("redelivered"); count != "1" {
		t.Errorf("%s were redelivered", count)
	}
	wantHolds(t, term.ok("webhooks", "list"), "paused")
	receiver.Answer(http.StatusOK)
	term.ok("webhooks", "resume", id)
	awaitState("delivered")
	term.ok("webhooks", "delete", id)
	term.start("webhooks", "get", id).wantExit(1)

	if term.json("webhooks", "callback-secret").Text("secret") == term.json("webhooks", "callback-secret", "--rotate").Text("secret") {
		t.Error("the callback secret did not change")
	}
}

func TestListenVerifiesAndPrints(t *testing.T) {
	server := hosttest.Start(t, hosttest.WithWorkflows(t, signOffWorkflow))
	term := terminalOf(t, server.Admin("acme"))
	const receiving = `Receiving at (\S+)\n`

	t.Run("CallbacksWithTheTenantsSecret", func(t *testing.T) {
		listen := terminal{t: t, env: term.env}.start("listen", "--address", "127.0.0.1:0")
		term.ok("runs", "create", "sign-off", "--callback-url", listen.await(receiving))
		server.With("").In(t).Get(strings.TrimPrefix(listen.await(`Open to decide: (\S+)\n`), server.URL))
	})
	t.Run("WebhooksWithGivenSecrets", func(t *testing.T) {
		first, second := webhooks.NewSecret(), webhooks.NewSecret()
		listen := terminal{t: t}.start("listen", "--address", "127.0.0.1:0", "--secret", first, "--secret", second, "--json")
		create := []string{"webhooks", "create", listen.await(receiving), "--event", "run.started", "--standard-webhooks", "--secret"}
		term.start(append(create, webhooks.NewSecret())...).wantExit(1)
		listen.await("Refused a request: the signature does not match")
		term.ok("webhooks", "rotate-secret", term.json(append(create, first)...).Text("webhookId"), "--secret", second)
		listen.await(`\{"runId":"` + term.ok("runs", "create", "sign-off"))
	})
}

func TestConformanceCommand(t *testing.T) {
	dir := t.TempDir()
	terminal{t: t}.ok("conformance", "--export-workflows", dir)
	server := hosttest.Start(t, func(c *host.Config) { c.Workflows = []string{dir} })
	junit := filepath.Join(t.TempDir(), "report.xml")

	terminalOf(t, server.As("acme", "ana")).start("conformance", "--only", "^discovery", "--junit", junit).wantExit(0, "pass")

	wantHolds(t, readText(t, junit), "<testcase")
}
