package console_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/wophost/wophost/internal/hosttest"
)

func TestAnAdminMendsAnEndpoint(t *testing.T) {
	s, b := startSite(t, "/ops"), startBrowser(t).withoutScripts()
	broken, mended := hosttest.NewReceiver(t), hosttest.NewReceiver(t)
	broken.Answer(http.StatusBadGateway)
	s.callback.Answer(http.StatusNotFound)
	b.open(s.public + "/console/endpoints")
	b.signIn(s.admin.Key)
	b.click("#add summary")
	b.fill("[name=url]", broken.URL+"/in?key=hunter2")
	b.fill("[name=events]", "run.start")
	b.follow("#add button")
	b.see("#field-events", "is not an event type")
	b.fill("[name=events]", "run.started")
	b.follow("#add button")
	b.see("#state", "Not tried yet")
	secret := strings.TrimSpace(b.text("#secret pre"))
	b.inspect("endpoint-added")
	b.follow("#ping")
	b.see("#pinged", "The ping failed", "502")
	if ping := broken.Next(); !ping.SignedWith(secret) || strings.Contains(b.source(), "hunter2") {
		t.Error("the ping is not signed with the secret shown, or the page holds the URL's query")
	}

	s.ask("review", object{})
	hosttest.Eventually(t, "two dead letters", func() bool { return s.admin.Get("/admin/deliveries?state=dead").At("deliveries.1") != nil })
	b.follow(".kicker a")
	b.see("#subscriptions", "Failing", "answered 502", "1 dead letter")
	b.see("#origins", s.callback.URL, "Failing", "answered 404")
	b.follow("#reveal")
	before := b.text("#callback-secret")
	b.click("#rotate summary")
	b.follow("#rotate button")
	if after := b.text("#callback-secret"); after == before || after != s.admin.Get("/admin/callback-secret").Text("secret") {
		t.Errorf("the callback secret went from %q to %q", before, after)
	}
	b.inspect("endpoints-failing")

	b.follow("#subscriptions a")
	b.follow("#pause")
	b.follow("#redeliver-all")
	b.see("#redelivered", "1 dead letter")
	b.follow(".rows a")
	b.see(".notice.idle", "endpoint was paused")
	b.inspect("delivery-paused")
	b.follow("#endpoint")
	b.click("#edit summary")
	b.fill("[name=url]", mended.URL)
	b.fill("[name=headers]", "X-Team: payments")
	b.fill("[name=responseTimeoutMs]", "99999")
	b.follow("#edit button")
	b.see("#field-responseTimeoutMs", "60000")
	b.inspect("endpoint-mistake")
	b.fill("[name=responseTimeoutMs]", "")
	b.follow("#edit button")
	b.see("#headers", "X-Team")
	b.see("#state", "Paused")
	b.follow("#resume")
	if got := mended.Next(); got.Header.Get("X-Team") != "payments" {
		t.Errorf("the receiver got the headers %v", got.Header)
	}
	hosttest.Eventually(t, "good health", func() bool { return s.admin.Get("/admin/webhooks").Text("webhooks.0.health.status") == "ok" })

	b.click("#rotate summary")
	b.follow("#rotate button")
	b.see("#state", "Healthy")
	if rotated := strings.TrimSpace(b.text("#secret pre")); rotated == secret || !strings.HasPrefix(rotated, "whsec_") {
		t.Errorf("the new secret is %q", rotated)
	}
	b.inspect("endpoint")
	b.follow(".rows a")
	b.see("#attempts", broken.URL, mended.URL)
	b.follow("#endpoint")
	b.click("#delete summary")
	b.follow("#delete button")
	b.see(".empty", "No endpoints yet")
}
