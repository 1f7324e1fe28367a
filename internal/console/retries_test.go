package console_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/wophost/wophost/internal/hosttest"
)

func TestFailedRunsAreRetriedByButtonAndBySelection(t *testing.T) {
	s, b := startSite(t, ""), startBrowser(t)
	bank := hosttest.NewReceiver(t)
	bank.Answer(http.StatusUnprocessableEntity)
	call := func(id string) object {
		return object{"id": id, "type": "core.openwop.http.fetch", "config": object{"method": "POST", "url": bank.URL}}
	}
	s.push("payout", object{"nodes": []object{call("pay")}})
	s.push("access", object{"nodes": []object{{"id": "work", "type": "core.noop"}, call("revoke")}, "finally": []string{"revoke"}})
	var failed []hosttest.Run
	for _, workflowID := range []string{"access", "payout", "payout", "payout"} {
		run := s.admin.CreateRun(object{"workflowId": workflowID})
		run.Await("failed")
		failed = append(failed, run)
	}
	bank.Answer(http.StatusOK)

	b.open(s.URL + runPage(failed[0]))
	b.signIn(s.admin.Key)
	b.see(".cleanup-failed", "Cleanup failed at revoke")
	b.inspect("run-cleanup-failed")
	b.follow("#retry")
	b.see("#status", "Completed")
	b.see("#forked", "A retry")
	b.follow("#forked a")
	b.see("#retried", "Retried as")
	b.miss("#retry")

	b.open(s.URL + "/console/runs?status=failed")
	b.click(fmt.Sprintf("[name=run][value=%q]", failed[1].ID))
	b.inspect("runs-selected")
	b.follow("#retry-selected")
	b.see("#retries", "is retried")
	b.inspect("runs-retried")
	b.open(s.URL + "/console/runs?status=failed")
	b.see("#retry-all", "2")
	b.follow("#retry-all")
	b.follow("#retries li:last-child a")
	b.see("#status", "Completed")
	b.open(s.URL + "/console/runs?status=failed")
	b.miss("#retry-all")
}
