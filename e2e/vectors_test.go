package e2e

import (
	"net/http"
	"net/url"
	"testing"

	"github.com/wophost/wophost/internal/egress/egresstest"
	"github.com/wophost/wophost/internal/host"
	"github.com/wophost/wophost/internal/hosttest"
)

// Nothing can be delivered here: the workflow raises no interrupt, the event
// never happens, and the dialer only records.
func TestURLVectorsHoldForCallbacksAndWebhooks(t *testing.T) {
	vectors, dialer := egresstest.Vectors(), &egresstest.Dialer{}
	server := hosttest.Start(t, hosttest.WithWorkflows(t, "{id: quiet, nodes: [{id: a, type: core.noop}]}"), func(c *host.Config) {
		c.Egress.AllowPrivate, c.Egress.Dialer = false, dialer
	})
	admin := server.Admin("acme")
	accepted := 0
	for _, v := range vectors {
		t.Run(url.QueryEscape(v.URL), func(t *testing.T) {
			run := admin.In(t).Post("/runs", hosttest.Object{"workflowId": "quiet", "callbackUrl": v.URL})
			webhook := admin.In(t).Post("/webhooks", hosttest.Object{"url": v.URL, "events": []string{"run.paused"}})
			if v.Accept {
				accepted++
				run.Want(http.StatusCreated)
				webhook.Want(http.StatusCreated)
				return
			}
			if field := run.WantError(http.StatusBadRequest, "validation_error").Text("details.field"); field != "callbackUrl" {
				t.Errorf("the refusal names the field %q", field)
			}
			webhook.WantError(http.StatusBadRequest, "webhook_url_rejected")
		})
	}
	runs, webhooks := admin.Get("/runs?limit=100").At("runs").Items(), admin.Get("/admin/webhooks").At("webhooks").Items()
	if len(runs) != accepted || len(webhooks) != accepted || len(dialer.Dialed()) > 0 {
		t.Errorf("%d URLs were accepted; stored %d runs and %d webhooks, and dialed %v", accepted, len(runs), len(webhooks), dialer.Dialed())
	}
}

func TestNameThatTurnsPrivateIsADeadLetterAtOnce(t *testing.T) {
	dialer := &egresstest.Dialer{}
	server := hosttest.Start(t, hosttest.WithWorkflows(t, signOffWorkflow), func(c *host.Config) {
		c.Egress.AllowPrivate, c.Egress.Dialer = false, dialer
	})
	admin := server.Admin("acme")
	server.Names.Set("hooks.example.com", "93.184.216.34")
	admin.Post("/webhooks", hosttest.Object{"url": "https://hooks.example.com/", "events": []string{"run.started"}}).Want(http.StatusCreated)
	server.Names.Set("hooks.example.com", "10.9.8.7")

	admin.CreateRun(hosttest.Object{"workflowId": "sign-off"})

	var dead hosttest.JSON
	hosttest.Eventually(t, "a dead letter", func() bool {
		dead = admin.Get("/admin/deliveries?state=dead").At("deliveries.0")
		return dead != nil
	})
	if dead.Text("attemptCount") != "1" || len(dialer.Dialed()) > 0 {
		t.Errorf("the dead letter is %s, after dialing %v", dead, dialer.Dialed())
	}
	wantHolds(t, server.Logs(), "10.9.8.7 is in 10.0.0.0/8")
	wantLacks(t, dead.String(), "10.9.8.7")
}
