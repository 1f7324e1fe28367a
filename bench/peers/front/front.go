// Package front puts a peer behind net/http, with as much of the OpenWOP wire as
// the workloads use, so that one load generator drives every system. It checks no
// key and validates nothing, and its answers are as short as they can be.
package front

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
)

// The workflows that every system runs.
const (
	ThreeNodes = "three-nodes"
	Approval   = "one-gate"
	ThreeCalls = "three-calls"
)

// Engine is a peer. Start and Approve return once their change is durable.
type Engine interface {
	Start(ctx context.Context, workflow, id string) error
	AwaitGate(ctx context.Context, id string) error
	Approve(ctx context.Context, id string) error
	AwaitEnd(ctx context.Context, id string) error
}

// Serve answers on address until the process ends.
func Serve(address string, engine Engine) error {
	mux := http.NewServeMux()
	route := func(pattern string, status int, answer func(r *http.Request, id string) (string, error)) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			body, err := answer(r, r.PathValue("id"))
			if err != nil {
				http.Error(w, err.Error(), http.StatusInternalServerError)
				return
			}
			w.WriteHeader(status)
			fmt.Fprint(w, body)
		})
	}
	route("GET /readyz", http.StatusOK, func(*http.Request, string) (string, error) { return `{"status":"ok"}`, nil })
	route("POST /runs", http.StatusCreated, func(r *http.Request, _ string) (string, error) {
		var request struct {
			WorkflowID string `json:"workflowId"`
		}
		if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
			return "", err
		}
		id := request.WorkflowID + "." + rand.Text()
		return `{"runId":"` + id + `"}`, engine.Start(r.Context(), request.WorkflowID, id)
	})
	route("GET /runs/{id}/events/poll", http.StatusOK, func(r *http.Request, id string) (string, error) {
		if strings.HasPrefix(id, Approval) && !r.URL.Query().Has("afterSequence") {
			return `{"status":"waiting-approval","lastSequence":0}`, engine.AwaitGate(r.Context(), id)
		}
		return `{"status":"completed","lastSequence":1}`, engine.AwaitEnd(r.Context(), id)
	})
	route("GET /runs/{id}/events", http.StatusOK, func(r *http.Request, id string) (string, error) {
		return "event: run.completed\ndata: {}\n\n", engine.AwaitEnd(r.Context(), id)
	})
	route("POST /runs/{id}/interrupts/gate", http.StatusOK, func(r *http.Request, id string) (string, error) {
		return `{"runId":"` + id + `"}`, engine.Approve(r.Context(), id)
	})
	return http.ListenAndServe(address, mux)
}
