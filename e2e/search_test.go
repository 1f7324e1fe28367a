package e2e

import (
	"encoding/csv"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/host"
	"github.com/wophost/wophost/internal/hosttest"
	"github.com/wophost/wophost/internal/must"
	"github.com/wophost/wophost/internal/store"
)

const orderWorkflow = `
id: order
variables:
  - {name: order, type: string, required: true}
  - {name: amount, type: number, defaultValue: 7001, input: true}
  - {name: customer, type: string}
  - {name: card, type: string, sensitive: true}
nodes:
  - id: gate
    type: core.approvalGate
    config:
      title: ${order} for ${amount} EUR
      artifactData: {amount: "${amount}"}
      actions: [accept, reject, edit-accept]
      editRule: "true"
      approversList: [ana, ben]
      requiredApprovals: 2
`

type orderDesk struct {
	*hosttest.Server
	t                    *testing.T
	admin, ana, ben, cai *hosttest.Client
}

func startOrderDesk(t *testing.T, configure ...func(*host.Config)) orderDesk {
	s := hosttest.Start(t, append(configure, hosttest.WithWorkflows(t, orderWorkflow))...)
	return orderDesk{s, t, s.Admin("acme"), s.As("acme", "ana", auth.ApprovalsRespond), s.As("acme", "ben", auth.ApprovalsRespond), s.As("acme", "cai", auth.RunsCreate)}
}

func (d orderDesk) order(inputs hosttest.Object, tags ...string) hosttest.Run {
	return d.admin.Run(d.cai.CreateRun(hosttest.Object{"workflowId": "order", "inputs": inputs, "tags": tags}).ID)
}

func (d orderDesk) vote(run hosttest.Run, value hosttest.Object, voters ...*hosttest.Client) {
	for _, voter := range voters {
		voter.Run(run.ID).Resolve("gate", value).Want(http.StatusOK)
	}
}

// finds checks the first word of each title in a list.
func (d orderDesk) finds(client *hosttest.Client, path, want string) {
	d.t.Helper()
	page := client.Get(path)
	var got []string
	for _, member := range []string{"runs", "approvals", "entries"} {
		for _, item := range page.At(member).Items() {
			first, _, _ := strings.Cut(item.Text("title"), " ")
			got = append(got, first)
		}
	}
	if strings.Join(got, " ") != want {
		d.t.Errorf("%s lists %q, want %q", path, got, want)
	}
}

func (d orderDesk) withStore(use func(db *store.DB)) {
	d.Stop()
	db := must.Get(store.Open(d.t.Context(), store.Options{DataDir: d.Storage.DataDir, DatabaseURL: d.Storage.DatabaseURL}))
	use(db)
	if err := db.Close(); err != nil {
		d.t.Fatal(err)
	}
	d.Restart()
}

func TestSearchAndHistory(t *testing.T) {
	d, accept := startOrderDesk(t), hosttest.Object{"action": "accept"}
	first := d.order(hosttest.Object{"order": "A-1041", "customer": "Zoë Müller", "card": "4242424242", "skus": []string{"oak-desk"}}, "region:EU")
	d.vote(first, accept, d.ana, d.ben)
	d.Clock.Advance(time.Hour)
	d.vote(d.order(hosttest.Object{"order": "A-1042", "customer": "Zoe Okafor"}), accept, d.ana)
	d.order(hosttest.Object{"order": "A-1043"}, "region:EU")

	for query, want := range map[string]string{
		"q=1042": "A-1042", "q=ZOE": "A-1042 A-1041", "q=zoe+muller": "A-1041", "q=desk": "A-1041", "q=eur+region:eu": "A-1043 A-1041",
		"q=4242424242": "", "q=redacted": "", "q=" + url.QueryEscape(first.ID): "A-1041",
		"q=eur&status=completed": "A-1041", "q=zoe&tag=region:EU&workflowId=order": "A-1041", "q=eur&workflowId=other": "",
		"from=30m": "A-1043 A-1042", "to=30m": "A-1041", "q=zoe&from=30m": "A-1042",
	} {
		d.finds(d.admin, "/admin/runs?"+query, want)
	}
	d.finds(d.admin, "/admin/runs?q=eur&cursor="+d.admin.Get("/admin/runs?q=eur&limit=2").Text("nextCursor"), "A-1041")
	d.finds(d.Admin("other"), "/admin/runs?q=1042", "")
	d.admin.Do(http.MethodGet, "/admin/runs?from=yesterday", nil).WantError(http.StatusBadRequest, "validation_error")

	d.finds(d.ana, "/approvals", "A-1043")
	d.finds(d.ben, "/approvals?q=1042", "A-1042")
	d.finds(d.ana, "/approvals?state=decided", "A-1042 A-1041")
	d.finds(d.ben, "/approvals?state=decided", "A-1041")
	d.finds(d.ana, "/approvals?state=all", "A-1043 A-1042 A-1041")
	d.finds(d.cai, "/approvals?state=open", "A-1043 A-1042")
	d.finds(d.cai, "/approvals?state=all&to=30m", "A-1041")
	d.finds(d.As("acme", "dov", auth.ApprovalsRespond), "/approvals?state=all", "")
	d.finds(d.As("acme", "eve", auth.AuditRead), "/approvals?state=decided", "A-1041")
	d.finds(d.admin, "/approvals?state=open", "A-1043 A-1042")
	d.finds(d.admin, "/approvals?state=all&q=okafor", "A-1042")
	// Inputs are for those who may read runs.
	d.finds(d.ana, "/approvals?state=all&q=okafor", "")
	d.cai.Do(http.MethodGet, "/approvals", nil).Want(http.StatusForbidden)

	d.finds(d.admin, "/admin/audit?q=1041", "A-1041 A-1041")
	d.finds(d.admin, "/admin/audit?q=vote+ana&from=30m", "A-1042")
	d.finds(d.admin, "/admin/audit?q=vote+ana&to=30m", "A-1041")

	term := terminalOf(t, d.admin)
	wantHolds(t, term.ok("runs", "list", "--search", "Okafor", "--from", "7d"), "A-1042 for 7001 EUR")
	wantHolds(t, term.ok("approvals", "list", "--state", "decided"), "A-1041", "approved")
}

func TestVerificationNoticesAnAlteredAmount(t *testing.T) {
	d := startOrderDesk(t)
	run := d.order(hosttest.Object{"order": "A-1", "amount": 7003})
	d.vote(run, hosttest.Object{"action": "accept"}, d.ana)
	d.vote(run, hosttest.Object{"action": "edit-accept", "editedArtifactData": hosttest.Object{"amount": 7002}}, d.ben)
	d.vote(run, hosttest.Object{"action": "accept", "revision": 1}, d.ana)
	wantText(t, d.admin.Get("/admin/audit?q=vote+ben").At("entries").Items()[0], "title", "A-1 for 7003 EUR", "revision", "0", "editedTitle", "A-1 for 7002 EUR")
	d.finds(d.admin, "/admin/runs?q=7002", "A-1")

	alter := func(table, column, from, to string) {
		d.withStore(func(db *store.DB) {
			for _, stored := range must.Get(store.Collect(t.Context(), db, store.Column[[]byte], `SELECT `+column+` FROM `+table)) {
				altered := strings.ReplaceAll(string(stored), `"amount":`+from, `"amount":`+to)
				if err := db.Exec(t.Context(), fmt.Sprintf(`UPDATE %s SET %s = $1 WHERE %[2]s = $2`, table, column), []byte(altered), stored); err != nil {
					t.Fatal(err)
				}
			}
		})
	}
	term := terminalOf(t, d.admin)
	for _, place := range [][4]string{{"run_log", "records", "7003", "the stored run"}, {"interrupts", "event", "7003", "the stored request"}, {"interrupts", "result", "7002", "the stored request"}} {
		alter(place[0], place[1], place[2], "9999")
		term.start("audit", "verify").wantExit(1, place[3])
		alter(place[0], place[1], "9999", place[2])
	}
	wantHolds(t, term.ok("audit", "verify"), "intact")
}

func TestTheRecordOutlivesRetention(t *testing.T) {
	d := startOrderDesk(t, func(c *host.Config) { c.Retention = 24 * time.Hour })
	for _, order := range []string{"=HYPERLINK(1042)", "A-2;@SUM(1)"} {
		d.vote(d.order(hosttest.Object{"order": order}), hosttest.Object{"action": "reject"}, d.ana)
	}
	d.finds(d.admin, "/admin/runs?q=1042", "=HYPERLINK(1042)")
	d.Stop()
	d.Clock.Advance(48 * time.Hour)
	d.Restart()
	hosttest.Eventually(t, "the runs are pruned", func() bool { return len(d.admin.Get("/approvals?state=all").At("approvals").Items()) == 0 })
	d.finds(d.admin, "/admin/runs?q=1042", "")

	term := terminalOf(t, d.admin)
	wantHolds(t, term.ok("audit", "verify"), "intact")
	rows := must.Get(csv.NewReader(strings.NewReader(term.ok("audit", "export", "--from", "3d", "--search", "vote"))).ReadAll())
	if len(rows) != 3 || rows[1][4] != "'=HYPERLINK(1042) for 7001 EUR" || rows[2][4] != "A-2;'@SUM(1) for 7001 EUR" {
		t.Errorf("exported %q", rows)
	}
	wantHolds(t, term.ok("audit", "export", "--format", "jsonl"), `"prevHash":null`, `"title":"=HYPERLINK(1042) for 7001 EUR"}`)
	wantLacks(t, term.ok("audit", "export", "--from", "1h"), "vote")
}
