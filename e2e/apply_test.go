package e2e

import (
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/wophost/wophost/internal/hosttest"
)

func TestApplyMakesATenantMatchAFolder(t *testing.T) {
	server, receiver, dir := hosttest.Start(t), hosttest.NewReceiver(t), t.TempDir()
	admin := server.Admin("acme")
	term := terminalOf(t, admin)
	shared := term.env
	withSecret := func(secret string) {
		term.env = append([]string{"RECEIVER=" + receiver.URL, "SECRET=" + secret}, shared...)
	}
	write := func(name, text string) {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	const first, second = "whsec_MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY=", "whsec_ZmVkY2JhOTg3NjU0MzIxMGZlZGNiYTk4NzY1NDMyMTA="
	withSecret(first)
	term.start("apply", dir, "--prune").wantExit(1, "holds no workflow")

	write("workflows/a.yaml", "id: a-parent\nnodes: [{id: n, type: core.subWorkflow, config: {workflowId: z-child}}]")
	write("workflows/z.yaml", "id: z-child\nnodes: [{id: n, type: core.noop}]")
	write("workflows/z.test.yaml", "cases: []")
	write("approvers.yaml", "- {id: ana, emial: ana@example.com}\n- {id: bo, email: nobody}")
	write("providers.yml", "- {name: ledger, tokenUrl: '${env.RECEIVER}', clientId: me, clientSecret: plain-text, hosts: ['${env.UNSET}']}")
	term.start("apply", dir).wantExit(1, "approvers.yaml:1:", `"email"`, "approvers.yaml:2:", "does not belong in a file", "UNSET is not set")

	write("approvers.yaml", "\ufeff- id: ana\r\n  email: Ana@example.com\r\n  groups: [ops, finance, ops]\r\n  notificationUrl: ${env.RECEIVER}?token=1\r\n- id: bo")
	write("providers.yml", "- {name: ledger, tokenUrl: '${env.RECEIVER}', clientId: me, clientSecret: '${env.SECRET}', hosts: [b.example.com, A.example.com]}")
	write("endpoints.yaml", "- {url: 'ftp://example.com', events: [run.completed]}")
	term.start("apply", dir).wantExit(1, "nothing was changed", "endpoints.yaml")
	write("endpoints.yaml", `- url: ${env.RECEIVER}?token=1
  events: [run.failed, run.completed]
  secret: ${env.SECRET}
  method: put
  headers: {Authorization: "Bearer ${env.SECRET}"}`)
	audit := func() string { return admin.Get("/admin/audit").String() }
	before := audit()
	wantHolds(t, term.ok("apply", dir, "--dry-run"), "6 to create")
	if audit() != before {
		t.Error("a dry run or a refused folder changed something")
	}
	wantHolds(t, term.ok("apply", dir), "6 created")

	admin.Do(http.MethodPatch, "/admin/approvers/ana", `{"oidcSubject":"s1","away":{"until":"2099-01-01","delegate":"bo"}}`)
	before = audit()
	wantHolds(t, term.ok("apply", dir, "--prune"), "0 created, 0 updated, 0 deleted, 6 unchanged")
	if audit() != before {
		t.Error("a second run changed something")
	}

	withSecret(second)
	write("approvers.yaml", "- {id: ana, name: Ana}\n- id: bo")
	shown := term.ok("apply", dir)
	wantHolds(t, shown, "ledger (clientSecret)", "(headers, secret)", "ana (email, groups, name, notificationUrl)")
	wantLacks(t, shown, second)
	wantText(t, admin.Get("/admin/approvers/ana"), "oidcSubject", "s1", "name", "Ana")
	admin.CreateRun(hosttest.Object{"workflowId": "a-parent"})
	if !receiver.Next().SignedWith(first) {
		t.Error("the old secret must go on signing while receivers change over")
	}
	wantHolds(t, term.ok("apply", dir), "6 unchanged")

	admin.Post("/webhooks", hosttest.Object{"url": receiver.URL + "?token=1", "events": []string{"run.failed"}}).Want(http.StatusCreated)
	for _, name := range []string{"workflows/a.yaml", "workflows/z.yaml", "providers.yml"} {
		if err := os.Remove(filepath.Join(dir, name)); err != nil {
			t.Fatal(err)
		}
	}
	wantHolds(t, term.ok("apply", dir), "0 deleted", "deletes the 3")
	wantHolds(t, term.ok("apply", dir, "--prune"), "3 deleted, 3 unchanged")
	wantText(t, term.json("apply", dir, "--prune"), "changes", "[]")
	admin.Get("/admin/oauth/ledger")
}

func TestApplyDoesNotTakeALinkedFolderForAnEmptyOne(t *testing.T) {
	t.Parallel()
	term, elsewhere, dir := terminalOf(t, hosttest.Start(t).Admin("acme")), t.TempDir(), t.TempDir()
	link := filepath.Join(dir, "workflows")
	if err := errors.Join(os.WriteFile(filepath.Join(elsewhere, "a.yaml"), []byte("id: a\nnodes: [{id: n, type: core.noop}]"), 0o600), os.Symlink(elsewhere, link)); err != nil {
		t.Fatal(err)
	}
	wantHolds(t, term.ok("apply", link), "1 created")
	term.start("apply", dir, "--prune").wantExit(1, "is a link to a folder")
}
