package e2e

import (
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/hosttest"
)

const replayHeader = "OpenWOP-Idempotent-Replay"

var withKey = []string{"Idempotency-Key", "6f1c2a9e-0b7d-4c55-9d0e-3a8b1f2c4d6e"}

// twice sends a mutation twice under one key, and gives the answer that both got.
func twice(t *testing.T, client *hosttest.Client, method, path string, body any, status int) hosttest.JSON {
	t.Helper()
	first, second := client.Do(method, path, body, withKey...), client.Do(method, path, body, withKey...)
	if first.Want(status).String() != second.Want(status).String() || first.Header.Get(replayHeader) != "" || second.Header.Get(replayHeader) != "true" {
		t.Errorf("%s %s answered %s %v, and then %s %v", method, path, first.JSON, first.Header, second.JSON, second.Header)
	}
	return first.JSON
}

func TestRacingDuplicatesCreateOneRun(t *testing.T) {
	t.Parallel()
	server, ana := startAPI(t)
	answers := make([]hosttest.Response, 16)
	var callers sync.WaitGroup
	for i := range answers {
		callers.Go(func() { answers[i] = ana.Post("/runs", apiStartQuick, withKey...) })
	}
	callers.Wait()
	server.Restart()
	answers = append(answers, ana.Post("/runs", `{ "workflowId": "quick" }`, withKey...))

	fresh := 0
	for _, answer := range answers {
		if answer.Want(http.StatusCreated).String() != answers[0].String() {
			t.Errorf("one got %s, and another %s", answers[0].JSON, answer.JSON)
		}
		if answer.Header.Get(replayHeader) == "" {
			fresh++
		}
	}
	if stored := ana.Get("/runs").At("runs").Items(); fresh != 1 || len(stored) != 1 {
		t.Errorf("%d fresh answers and %d runs", fresh, len(stored))
	}
}

func TestAReplayIsForTheSameCallerAndRequest(t *testing.T) {
	t.Parallel()
	server, ana := startAPI(t)
	ana.Post("/runs", `{"workflowId":7}`, withKey...).Want(http.StatusBadRequest)
	run := ana.Run(twice(t, ana, http.MethodPost, "/runs", apiStartGated, http.StatusCreated).Text("runId"))

	wantHeader(t, server.As("acme", "ana").Post("/runs", apiStartGated, withKey...).Header, replayHeader, "true")
	wantHeader(t, server.As("globex", "ana").Post("/runs", apiStartGated, withKey...).Header, replayHeader, "")
	server.As("acme", "ana", auth.RunsRead).Post("/runs", apiStartGated, withKey...).WantError(http.StatusForbidden, "forbidden")
	server.As("acme", "ben").Post("/runs", apiStartGated, withKey...).WantError(http.StatusConflict, "idempotency_key_mismatch")
	ana.Post("/runs", apiStartQuick, withKey...).WantError(http.StatusConflict, "idempotency_key_mismatch")

	twice(t, ana, http.MethodPost, run.Path+"/cancel", nil, http.StatusOK)
	respelt := ana.Post(strings.Replace(run.Path, "%2F", "~2F", 1)+"/cancel", "{}", withKey...)
	wantHeader(t, respelt.Header, replayHeader, "true")
	ana.Post(ana.CreateRun(apiStartGated).Path+"/cancel", nil, withKey...).WantError(http.StatusConflict, "idempotency_key_mismatch")
	twice(t, ana, http.MethodPost, run.Path+":pause", nil, http.StatusConflict)

	for _, key := range []string{"", "short", strings.Repeat("k", 129), "no spaces in a key, please"} {
		ana.Post("/runs", apiStartQuick, "Idempotency-Key", key).WantError(http.StatusBadRequest, "idempotency_key_invalid")
		ana.Do(http.MethodGet, "/runs", nil, "Idempotency-Key", key).Want(http.StatusOK)
	}
}
