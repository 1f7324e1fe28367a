// Package front has what the peers share: the steps of the workloads, and a server
// for those that have no HTTP interface of their own. That server speaks as much of
// the OpenWOP wire as the workloads use. It checks no key and validates nothing, and
// its answers are as short as they can be.
package front

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
)

// The workflows that every system runs.
const (
	ThreeNodes = "three-nodes"
	Approval   = "one-gate"
	ThreeCalls = "three-calls"
	Refund     = "refund"
)

// Engine is a peer. Start and Approve return once their change is durable.
type Engine interface {
	Start(ctx context.Context, workflow, id string) error
	AwaitGate(ctx context.Context, id string) error
	Approve(ctx context.Context, id string) error
	AwaitEnd(ctx context.Context, id string) error
}

// Refunder is an Engine that also runs Refund.
type Refunder interface {
	StartRefund(id string, request RefundRequest) error
	// Vote stores the vote of a personal link, once for each key.
	Vote(token, key string) (id string, decided bool, err error)
}

// Answer is the state of a run that waits or has ended.
type Answer struct {
	RunID   string    `json:"runId"`
	Status  string    `json:"status"`
	Outputs *struct{} `json:"outputs,omitempty"`
}

// Completed is the answer for a run that has ended well.
func Completed(id string) Answer { return Answer{id, "completed", &struct{}{}} }

func waiting(id string) Answer { return Answer{RunID: id, Status: "waiting-approval"} }

// Serve answers on address until the process ends. As with Prefer: wait, each
// answer comes once the run waits or has ended.
func Serve(address string, engine Engine) error {
	mux := http.NewServeMux()
	route := func(pattern string, status int, handle func(Engine, *http.Request) (Answer, error)) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			answer, err := handle(engine, r)
			if err != nil {
				http.Error(w, err.Error(), http.StatusInternalServerError)
				return
			}
			w.WriteHeader(status)
			_ = json.NewEncoder(w).Encode(answer) // the client reports a broken answer
		})
	}
	mux.HandleFunc("GET /readyz", func(http.ResponseWriter, *http.Request) {})
	route("POST /runs", http.StatusCreated, create)
	route("POST /runs/{id}/interrupts/gate", http.StatusOK, approve)
	route("POST /interrupts/{token}", http.StatusOK, vote)
	return http.ListenAndServe(address, mux)
}

func create(engine Engine, r *http.Request) (Answer, error) {
	var request struct {
		WorkflowID string        `json:"workflowId"`
		Inputs     RefundRequest `json:"inputs"`
	}
	err := json.NewDecoder(r.Body).Decode(&request)
	if err != nil {
		return Answer{}, err
	}
	// A peer starts at most one workflow for an id.
	id := cmp.Or(r.Header.Get("Idempotency-Key"), rand.Text())
	if refunder, ok := engine.(Refunder); ok && request.WorkflowID == Refund {
		err = refunder.StartRefund(id, request.Inputs)
	} else {
		err = engine.Start(r.Context(), request.WorkflowID, id)
	}
	if err != nil {
		return Answer{}, err
	}
	if request.WorkflowID == Approval || request.WorkflowID == Refund {
		return waiting(id), engine.AwaitGate(r.Context(), id)
	}
	return Completed(id), engine.AwaitEnd(r.Context(), id)
}

func approve(engine Engine, r *http.Request) (Answer, error) {
	id := r.PathValue("id")
	if err := engine.Approve(r.Context(), id); err != nil {
		return Answer{}, err
	}
	return Completed(id), engine.AwaitEnd(r.Context(), id)
}

func vote(engine Engine, r *http.Request) (Answer, error) {
	refunder, ok := engine.(Refunder)
	if !ok {
		return Answer{}, fmt.Errorf("%T has no personal links", engine)
	}
	id, decided, err := refunder.Vote(r.PathValue("token"), r.Header.Get("Idempotency-Key"))
	if err != nil || !decided {
		return waiting(id), err
	}
	return Completed(id), engine.AwaitEnd(r.Context(), id)
}
