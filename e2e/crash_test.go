package e2e

import (
	"net/http"
	"testing"

	"github.com/wophost/wophost/internal/hosttest"
)

// The process is killed at each of three moments of one run's life.
func TestKillLosesNoRunAndNoCallback(t *testing.T) {
	for _, moment := range []string{"AfterThe201", "AfterTheFirstFailedAttempt", "AfterTheResolve"} {
		t.Run(moment, func(t *testing.T) {
			t.Parallel()
			receiver, subscriber := hosttest.NewReceiver(t), hosttest.NewReceiver(t)
			process := hosttest.StartProcess(t, "--workflows", hosttest.WorkflowDir(t, signOffWorkflow),
				"--egress-allow", receiver.URL+","+subscriber.URL, "--retry-base", "100ms")
			admin := process.Admin("acme")
			admin.Post("/webhooks", hosttest.Object{"url": subscriber.URL, "events": []string{"run.completed"}}).Want(http.StatusCreated)
			// Each receiver fails until the kill is past, so a delivery can only come from what was stored.
			receiver.Answer(http.StatusServiceUnavailable)
			subscriber.Answer(http.StatusServiceUnavailable)
			killIf := func(now string) {
				if now == moment {
					process.Restart()
				}
			}

			create, key := hosttest.Object{"workflowId": "sign-off", "callbackUrl": receiver.URL}, "the-same-request-sent-twice"
			run := admin.CreateRun(create, "Idempotency-Key", key)
			killIf("AfterThe201")
			first := receiver.Next()
			killIf("AfterTheFirstFailedAttempt")
			callback := receiver.Accept()
			process.With("").Post("/interrupts/"+callback.Text("token"), acceptByToken).Want(http.StatusOK)
			killIf("AfterTheResolve")

			run.Await("completed")
			if webhook := subscriber.Accept(); webhook.Text("runId") != run.ID {
				t.Errorf("the webhook is %s", webhook)
			}
			const id = "Wophost-Delivery-Id"
			if first.Header.Get(id) != callback.Header.Get(id) || !callback.SignedWith(admin.Get("/admin/callback-secret").Text("secret")) {
				t.Errorf("the first attempt had %v, and the last %v", first.Header, callback.Header)
			}
			if again := admin.CreateRun(create, "Idempotency-Key", key); again.ID != run.ID {
				t.Errorf("repeating the request made %s beside %s", again.ID, run.ID)
			}
			if events := run.Events("interrupt.requested", "interrupt.resolved", "run.completed"); len(events) != 3 {
				t.Errorf("want one of each event, got %s", events)
			}
		})
	}
}
