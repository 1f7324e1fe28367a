package e2e

import (
	"crypto/rand"
	"net/http"
	"testing"

	"github.com/wophost/wophost/internal/hosttest"
)

// calm sends enough new requests for a host to stop looking for changes and repeats before it commits.
func calm(client *hosttest.Client) {
	for range 40 {
		client.Post("/runs", `{"workflowId":"absent"}`, "Idempotency-Key", rand.Text()).Want(http.StatusNotFound)
		client.Get("/runs?limit=1")
	}
}

func TestACalmHostGoesByWhatAnotherHasJustChanged(t *testing.T) {
	onlyOnPostgres(t)
	hosts := startTogether(t, 2)
	admin := hosts[0].Admin("acme")
	define := func(node string) {
		admin.Do(http.MethodPut, "/admin/workflows/job", `{"id":"job","nodes":[{"id":"step",`+node+`}]}`).Want(http.StatusOK)
	}
	job, ana := hosttest.Object{"workflowId": "job"}, hosts[1].With(admin.Key)

	calm(ana)
	ana.Post("/runs", job).Want(http.StatusNotFound)
	calm(ana)
	define(`"typeId":"core.noop"`)
	wantStanding(t, ana.Post("/runs", job, append(waitForRest, withKey...)...).Want(http.StatusCreated), "completed", "")
	calm(ana)
	define(`"typeId":"core.approvalGate","config":{"title":"Go?"}`)
	asked := ana.Post("/runs", job, waitForRest...).Want(http.StatusCreated)
	wantStanding(t, asked, "waiting-approval", "")

	for _, request := range []struct {
		path string
		body any
	}{
		{"/runs", job}, {"/runs", `{"workflowId":7}`},
		{asked.Text("statusUrl") + "/interrupts/step", acceptByToken},
	} {
		made := admin.Post("/admin/keys", hosttest.Object{"subject": "leaver"}).Want(http.StatusCreated)
		leaver := hosts[1].With(made.Text("key"))
		calm(leaver)
		admin.Do(http.MethodDelete, "/admin/keys/"+made.Text("keyId"), nil).Want(http.StatusNoContent)
		leaver.Post(request.path, request.body).Want(http.StatusUnauthorized)
	}
	if runs := admin.Get("/runs").At("runs").Items(); len(runs) != 2 || runs[0].Text("status") != "waiting-approval" {
		t.Errorf("revoked keys left the runs %s", runs)
	}
}

func TestACalmHostKnowsARepeatByItsCommit(t *testing.T) {
	t.Parallel()
	_, ana := startAPI(t)
	repeat := func(path string, body any, status int) hosttest.JSON {
		first := ana.Post(path, body, withKey...).Want(status)
		calm(ana)
		again := ana.Post(path, body, withKey...)
		if wantHeader(t, again.Header, replayHeader, "true"); again.Want(status).String() != first.String() {
			t.Errorf("%s answered %s, and then %s", path, first, again.JSON)
		}
		return first
	}
	run := repeat("/runs", apiStartGated, http.StatusCreated)
	repeat(run.Text("statusUrl")+"/interrupts/gate", acceptByToken, http.StatusOK)
	calm(ana)
	ana.Post("/runs", apiStartQuick, withKey...).WantError(http.StatusConflict, "idempotency_key_mismatch")
	if runs := ana.Get("/runs").At("runs").Items(); len(runs) != 1 {
		t.Errorf("one key made the runs %s", runs)
	}
}
