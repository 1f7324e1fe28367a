package e2e

import (
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/wophost/wophost/internal/hosttest"
)

// The default is more than one page of the list of runs.
var outageRuns = flag.Int("outage-runs", 120, "how many runs fail in the outage that two people mend")

// ledgerService counts the requests that it accepts, by path and body. It pays no heed to their keys.
type ledgerService struct {
	URL      string
	mu       sync.Mutex
	failing  map[string]int
	accepted map[string]int
}

func newLedgerService(t *testing.T) *ledgerService {
	s := &ledgerService{failing: map[string]int{}, accepted: map[string]int{}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		s.mu.Lock()
		defer s.mu.Unlock()
		if status := s.failing[r.URL.Path]; status != 0 {
			w.WriteHeader(status)
		} else {
			s.accepted[r.URL.Path+" "+string(body)]++
		}
	}))
	t.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

func (s *ledgerService) fail(path string, status int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failing[path] = status
}

func (s *ledgerService) count(request string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.accepted[request]
}

func TestAnOutageIsMendedByTwoPeopleAtOnce(t *testing.T) {
	bank := newLedgerService(t)
	bank.fail("/payments", http.StatusServiceUnavailable)
	payout := "triggers: [manual]\n" + strings.Replace(workflowOf(t, "retry.md", bank.URL), "method: POST", "retry: {maxAttempts: 1}, method: POST", 1)
	server := hosttest.Start(t, hosttest.WithWorkflows(t, payout, `{id: order, variables: [{name: invoice, type: string}],
  nodes: [{id: call, type: core.subWorkflow, config: {workflowId: payout, inputMapping: {invoice: invoice}}}]}`))
	admin := server.Admin("acme")
	var starting sync.WaitGroup
	for worker := range 8 {
		starting.Go(func() {
			for i := worker; i < *outageRuns; i += 8 {
				workflowID := []string{"order", "payout", "payout"}[i%3]
				run := admin.CreateRun(hosttest.Object{"workflowId": workflowID, "inputs": hosttest.Object{"invoice": fmt.Sprint(i)}})
				asking := run
				if workflowID == "order" {
					hosttest.Eventually(t, "the child", func() bool { return len(run.Events("node.dispatched")) > 0 })
					asking = admin.Run(run.Events("node.dispatched")[0].Text("payload.childRunId"))
				}
				asking.Await("waiting-approval")
				asking.Resolve("approve", hosttest.Object{"action": "accept"}).Want(http.StatusOK)
			}
		})
	}
	starting.Wait()
	settled := func() bool { return len(admin.Get("/admin/runs?status=running&limit=1").At("runs").Items()) == 0 }
	hosttest.Eventually(t, "every run has failed", settled)
	bank.fail("/payments", 0)

	// One goes by the workflow that failed, and the other takes every failure, parents and children alike.
	ana := terminalOf(t, server.As("acme", "ana")).start("runs", "retry", "--workflow", "payout", "--since", "2h", "--json")
	bo := terminalOf(t, server.As("acme", "bo")).start("runs", "retry", "--since", "2h", "--json")
	if made := strings.Count(ana.wantExit(0).stdout.String()+bo.wantExit(0).stdout.String(), `"retried"`); made != *outageRuns {
		t.Errorf("%d retries were made", made)
	}
	hosttest.Eventually(t, "every retry has ended", settled)
	for i := range *outageRuns {
		if paid := bank.count(fmt.Sprintf(`/payments {"invoice":"%d"}`, i)); paid != 1 {
			t.Errorf("invoice %d was paid %d times", i, paid)
		}
	}
	if open := terminalOf(t, admin).ok("approvals", "list", "--json"); open != "[]" {
		t.Errorf("approvers were asked again: %s", open)
	}
	terminalOf(t, admin).start("runs", "retry", "--since", "2h").wantExit(0, "No run has failed")
}

func TestRetryCommandSkipsARejectionAndNamesAChange(t *testing.T) {
	bank := newLedgerService(t)
	admin := hosttest.Start(t).Admin("acme")
	payout := workflowOf(t, "retry.md", bank.URL)
	push := func(definition string) {
		terminalOf(t, admin).ok("workflows", "push", hosttest.WorkflowDir(t, definition))
	}
	failed := func(invoice, action string) string {
		run := admin.CreateRun(hosttest.Object{"workflowId": "payout", "inputs": hosttest.Object{"invoice": invoice}})
		run.Resolve("approve", hosttest.Object{"action": action}).Want(http.StatusOK)
		run.Await("failed")
		return run.ID
	}
	paid := func(invoice string) {
		hosttest.Eventually(t, invoice+" is paid", func() bool { return bank.count(`/payments {"invoice":"`+invoice+`"}`) == 1 })
	}

	push(payout)
	bank.fail("/payments", http.StatusForbidden)
	first, rejected := failed("A", "accept"), failed("B", "reject")
	bank.fail("/payments", 0)
	terminalOf(t, admin).start("runs", "retry", "--since", "2h", "--dry-run").wantExit(0, "at payout/pay", "1 would be retried, 1 skipped")
	terminalOf(t, admin).start("runs", "retry", "--since", "2h").wantExit(0, "1 retried, 1 skipped", "not granted")
	paid("A")
	terminalOf(t, admin).start("runs", "retry", first, rejected).wantExit(1, "1 already retried", "1 run cannot be retried")
	terminalOf(t, admin).start("runs", "retry", "--workflow", "payout").wantExit(2, "--since")

	push(strings.Replace(payout, "/payments", "/paymnets", 1))
	bank.fail("/paymnets", http.StatusNotFound)
	mistyped := failed("C", "accept")
	push(payout)
	terminalOf(t, admin).start("runs", "retry", mistyped, "--definition", "latest").wantExit(0, "/paymnets to "+bank.URL+"/payments", "1 retried")
	paid("C")
	wantHolds(t, admin.Get("/admin/audit").String(), "run.retry", "pay.config.url")
}

func TestAccessIsRevokedAfterACrash(t *testing.T) {
	iam := newLedgerService(t)
	server := hosttest.StartProcess(t, "--egress-allow", iam.URL, "--workflows", hosttest.WorkflowDir(t, workflowOf(t, "cleanup.md", iam.URL)))
	admin := server.Admin("acme")
	iam.fail("/revoke", http.StatusServiceUnavailable)
	admin.Do(http.MethodPut, "/admin/approvers/bo", inGroup("on-call")).Want(http.StatusOK)
	id := startWith(admin, "access", hosttest.Object{"user": "ana"}).ID
	server.As("acme", "bo").Run(id).Resolve("approve", acceptAction).Want(http.StatusOK)
	hosttest.Eventually(t, "the grant", func() bool { return iam.count(`/grant {"user":"ana"}`) > 0 })
	terminalOf(t, admin).start("runs", "cancel", id).wantExit(0, "cancelling")
	hosttest.Eventually(t, "the revoke has failed once", func() bool { return len(admin.Run(id).Events("node.retried")) > 0 })
	terminalOf(t, admin).start("runs", "why", id).wantExit(0, "access/revoke waits for", "to clean up", "503")

	server.Kill()
	iam.fail("/revoke", 0)
	server.Restart()
	server.With(admin.Key).Run(id).Await("cancelled")
	if granted, revoked := iam.count(`/grant {"user":"ana"}`), iam.count(`/revoke {"user":"ana","because":"cancelled"}`); granted != 1 || revoked != 1 {
		t.Errorf("granted %d times and revoked %d: %v", granted, revoked, iam.accepted)
	}
}
