package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/wophost/wophost/internal/host"
	"github.com/wophost/wophost/internal/hosttest"
	"github.com/wophost/wophost/internal/mail/mailtest"
)

func TestANoteGoesOnlyToPeopleOnRecord(t *testing.T) {
	t.Parallel()
	relay, receiver := mailtest.Start(t), hosttest.NewReceiver(t)
	server := hosttest.Start(t, hosttest.WithWorkflows(t, `
id: paid
variables: [{name: to, type: array}, {name: card, type: string, sensitive: true, default: "4242"}]
nodes: [{id: tell, type: wophost.notify, config: {to: "${to}", title: "Paid <b>\nBcc: x", message: "With the card ${card}"}}]`),
		func(c *host.Config) { c.SMTP.URL, c.SMTP.From = relay.URL, "approvals@example.com" })
	admin := server.Admin("acme")
	for id, record := range map[string]hosttest.Object{
		"ana": {"email": "ana@example.com"},
		"ben": {"notificationUrl": receiver.URL, "groups": []string{"finance"}},
		"cy":  {"groups": []string{"finance"}},
	} {
		admin.Do(http.MethodPut, "/admin/approvers/"+id, record).Want(http.StatusOK)
	}
	tell := func(requester string, to ...string) hosttest.Run {
		return startWith(server.As("acme", requester), "paid", hosttest.Object{"to": to})
	}
	wantOutputs := func(run hosttest.Run, want string) {
		t.Helper()
		if run.Await("completed"); run.Events("run.completed")[0].At("payload.outputs").String() != want {
			t.Errorf("got %s, want %s", run.Events("run.completed")[0], want)
		}
	}

	refused := tell("ana", "requester", "eve@example.com").Await("failed")
	if !strings.Contains(refused.Text("error.message"), "nobody on record answers to") {
		t.Errorf("got %s", refused)
	}
	wantOutputs(tell("robot", "requester"), `{"notified":[],"unreached":["requester"]}`)

	run := tell("ana", "requester", "ANA@example.com", "group:finance")
	wantOutputs(run, `{"notified":["ana","ben"],"unreached":["cy"]}`)
	if letter := relay.Next(t, "ana@example.com"); !strings.Contains(letter.HTML, "With the card [REDACTED]") || !strings.Contains(letter.HTML, "Paid &lt;b&gt;") {
		t.Errorf("got %s", letter.HTML)
	}
	if body := receiver.Accept(); body.Text("notice") != "note" || body.Text("note.message") != "With the card [REDACTED]" {
		t.Errorf("got %v", body)
	}

	replay := admin.Post(run.Path+":fork", hosttest.Object{"mode": "replay"}).Want(http.StatusCreated)
	wantOutputs(admin.Run(replay.Text("runId")), `{"notified":["ana","ben"],"unreached":["cy"]}`)
	if all := admin.Get("/admin/deliveries").At("deliveries").Items(); len(all) != 2 {
		t.Errorf("got the deliveries %s", all)
	}
}
