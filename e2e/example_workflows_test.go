package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/wophost/wophost/internal/host"
	"github.com/wophost/wophost/internal/hosttest"
	"github.com/wophost/wophost/internal/repotest"
)

func withExampleWorkflows(c *host.Config) {
	c.Workflows = append(c.Workflows, repotest.Path("examples", "workflows"))
}

// enrol records a person and gives their client.
func enrol(s *hosttest.Server, admin *hosttest.Client, id string, profile hosttest.Object) *hosttest.Client {
	admin.Do(http.MethodPut, "/admin/approvers/"+id, profile).Want(http.StatusOK)
	return s.As("acme", id)
}

func TestRefundExample(t *testing.T) {
	t.Parallel()
	services := &backend{answer: func(c backendCall) (int, string) {
		if amount, ok := strings.CutPrefix(c.Path, "/refunds/r-"); ok {
			return http.StatusOK, `{"amount":` + amount + `}`
		}
		return http.StatusOK, "{}"
	}}
	s := services.start(t, withExampleWorkflows)
	admin, finance := s.Admin("acme"), hosttest.Object{"groups": []string{"finance"}}
	storeSecret(admin, "PAYMENTS_KEY", "sk_live_payments", "payments.example.com")
	ada, bob, clerk := enrol(s, admin, "ada", finance), enrol(s, admin, "bob", finance), enrol(s, admin, "clerk", finance)
	refund := func(id string) hosttest.Run {
		return startWith(clerk, "refund", hosttest.Object{"refundId": id, "email": "customer@example.com"})
	}

	small := refund("r-500")
	small.Await("completed")
	wantNodes(t, small, "node.completed", "check pay tell")
	paid := services.wantCalls(t, "payments", 1)[0]
	wantFields(t, paid.JSON, "refundId", "r-500", "amount", "500")
	if paid.Header.Get("Authorization") != "Bearer sk_live_payments" || paid.key() == "" {
		t.Errorf("the payment's headers were %v", paid.Header)
	}
	wantFields(t, services.wantCalls(t, "mail", 1)[0].JSON, "to", "customer@example.com", "text", "We have refunded 500.")

	rejected := refund("r-900")
	rejected.Await("waiting-approval")
	ada.Run(rejected.ID).Resolve("approve", rejectAction).Want(http.StatusOK)
	wantFields(t, rejected.Await("failed"), "error.code", "approval_rejected")

	large := refund("r-500.01")
	wantFields(t, awaitRequest(t, large, 1), "data.title", "Refund 500.01 for r-500.01", "data.artifactData.amount", "500.01")
	large.Resolve("approve", acceptAction).WantError(http.StatusForbidden, "forbidden")
	admin.Run(large.ID).Resolve("approve", acceptAction).WantError(http.StatusForbidden, "forbidden")
	ada.Run(large.ID).Resolve("approve", acceptAction).Want(http.StatusOK)
	large.Await("waiting-approval")
	services.wantCalls(t, "payments", 1)
	bob.Run(large.ID).Resolve("approve", acceptAction).Want(http.StatusOK)
	large.Await("completed")

	refund("r-500").Await("completed")
	services.wantCalls(t, "payments", 2)
	services.wantCalls(t, "mail", 2)
}

func TestDeployExample(t *testing.T) {
	t.Parallel()
	services := &backend{}
	s := services.start(t, withExampleWorkflows)
	admin, manager := s.Admin("acme"), hosttest.Object{"roles": []string{"release-manager"}}
	storeSecret(admin, "DEPLOY_TOKEN", "deploy-token", "deploy.example.com")
	storeSecret(admin, "CHAT_HOOK", "chat-hook", "chat.example.com")
	author, other := enrol(s, admin, "ada", manager), enrol(s, admin, "bob", manager)
	inputs := hosttest.Object{"service": "billing", "commit": "9f2c1ab", "author": "ada"}

	approved := startWith(admin, "deploy", inputs)
	approved.Await("waiting-approval")
	author.Run(approved.ID).Resolve("gate", acceptAction).WantError(http.StatusForbidden, "forbidden")
	other.Run(approved.ID).Resolve("gate", acceptAction).Want(http.StatusOK)
	approved.Await("completed")
	if release := services.wantCalls(t, "", 1)[0]; release.Path != "/services/billing/releases" || release.Text("commit") != "9f2c1ab" {
		t.Errorf("released %+v", release)
	}

	ignored := startWith(admin, "deploy", inputs)
	ignored.Await("waiting-approval")
	s.Clock.Advance(2 * time.Hour)
	wantFields(t, ignored.Await("failed"), "error.code", "approval_rejected")
	if announced := services.wantCalls(t, "chat", 1)[0]; announced.Path != "/hooks/chat-hook" {
		t.Errorf("announced %+v", announced)
	}
	services.wantCalls(t, "deploy", 1)
}

func TestDraftAndRefineExample(t *testing.T) {
	t.Parallel()
	services := &backend{answer: func(c backendCall) (int, string) { return http.StatusOK, fmt.Sprintf(`{"text":"draft %d"}`, c.Number) }}
	run := startWith(services.start(t, withExampleWorkflows).As("acme", "editor"), "draft-and-refine", hosttest.Object{"topic": "otters"})
	for round := 1; round <= 3; round++ {
		wantFields(t, awaitRequest(t, run, round), "data.artifactData.text", fmt.Sprint("draft ", round))
		run.Resolve("review", refineAction(fmt.Sprint("note ", round))).Want(http.StatusOK)
	}
	wantFields(t, awaitRequest(t, run, 4), "data.actions", `["accept","edit-accept","reject"]`)
	services.wantCalls(t, "blog", 0)
	run.Resolve("review", hosttest.Object{"action": "edit-accept", "editedArtifactData": hosttest.Object{"text": "my own words"}}).Want(http.StatusOK)
	run.Await("completed")

	drafts, keys := services.wantCalls(t, "writer", 4), map[string]bool{}
	wantFields(t, drafts[0].JSON, "earlier", "[]")
	wantFields(t, drafts[3].JSON, "earlier.0.text", "draft 1", "earlier.2.text", "draft 3", "earlier.2.feedback.text", "note 3")
	for _, draft := range drafts {
		keys[draft.key()] = true
	}
	if len(keys) != len(drafts) {
		t.Errorf("the passes shared keys: %v", keys)
	}
	wantFields(t, services.wantCalls(t, "blog", 1)[0].JSON, "title", "otters", "text", "my own words")
}
