package runs

import (
	"cmp"
	"context"
	"crypto/sha256"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/workflow"
)

// CreateRequest is the body of POST /runs.
type CreateRequest struct {
	WorkflowID  string         `json:"workflowId"`
	Inputs      jsontext.Value `json:"inputs,omitzero"`
	TenantID    string         `json:"tenantId,omitempty"`
	ScopeID     string         `json:"scopeId,omitempty"`
	CallbackURL *string        `json:"callbackUrl,omitzero"`
	RunOptions
	// Dedup refuses the run while another with its ScopeID is active.
	Dedup bool `json:"-"`
	// Transport is how the request came: rest if empty, or ui.
	Transport string `json:"-"`
}

// Created is the answer to a create.
type Created struct {
	RunID ids.Bound `json:"runId"`
	// Status is never terminal: the protocol has a run that has already ended say running.
	Status    Status `json:"status"`
	EventsURL string `json:"eventsUrl"`
	StatusURL string `json:"statusUrl"`
}

// Create starts a run, and runs it as far as it goes without waiting before the one commit.
func (e *Engine) Create(ctx context.Context, caller auth.Principal, request CreateRequest, ack store.Ack[Created]) (Created, error) {
	if err := (ids.Bound{Tenant: cmp.Or(request.TenantID, caller.Tenant)}).Within(caller.Tenant); err != nil {
		return Created{}, err
	}
	if request.Dedup && request.ScopeID == "" {
		return Created{}, fault.Invalid("scopeId", "OpenWOP-Dedup: enforce needs a scopeId to deduplicate on")
	}
	header := &opened{}
	if request.CallbackURL != nil {
		header.CallbackURL = *request.CallbackURL
		if err := e.webhooks.CheckCallbackURL(ctx, caller.Tenant, header.CallbackURL); err != nil {
			return Created{}, err
		}
	}
	wf, err := e.workflows.Startable(ctx, caller.Tenant, request.WorkflowID)
	if err != nil {
		return Created{}, err
	}
	start, err := request.start(wf, caller)
	if err != nil {
		return Created{}, err
	}
	if err := header.configure(wf, request.Configurable); err != nil {
		return Created{}, err
	}
	if request.ScopeID != "" {
		scope := sha256.Sum256([]byte(caller.Tenant + "/" + request.ScopeID))
		header.Scope = scope[:]
	}
	if header.Definition, err = e.workflows.Pin(ctx, wf); err != nil {
		return Created{}, err
	}

	id := e.newRunID(caller.Tenant)
	defer e.locks.lock(id.Key())()
	w := e.newWork(ctx)
	var created Created
	err = w.finish(func() error {
		r := w.open(id, wf, header)
		r.takeScope(request.Dedup)
		r.emit(nil, start)
		if err := w.settle(); err != nil {
			return err
		}
		created = r.created()
		return ack.Add(&w.write, created)
	})
	return created, err
}

func (request CreateRequest) start(wf *workflow.Workflow, caller auth.Principal) (*runStarted, error) {
	var inputs expr.Values
	if request.Inputs != nil {
		err := request.Inputs.Compact()
		if err == nil {
			inputs, err = expr.Plain(request.Inputs).Members()
		}
		if err != nil {
			return nil, fault.Invalid("inputs", "inputs must be a JSON object")
		}
	}
	start, err := newStart(wf, Owner{Tenant: caller.Tenant, Subject: caller.Subject}, inputs)
	if err != nil {
		return nil, err
	}
	start.Transport, start.Tags, start.Metadata = cmp.Or(request.Transport, "rest"), request.Tags, request.Metadata
	return start, nil
}

func newStart(wf *workflow.Workflow, owner Owner, inputs expr.Values) (*runStarted, error) {
	variables, err := wf.Seed(inputs)
	if err != nil {
		return nil, err
	}
	start := &runStarted{WorkflowID: wf.ID, Owner: owner, Inputs: make(logged, len(inputs)), EngineVersion: EngineVersion}
	start.Private.Unlogged = expr.Values{}
	for name, value := range variables {
		_, given := inputs[name]
		if given {
			start.Inputs[name] = expr.Plain(value.Logged())
		}
		if !given || value.IsSensitive() {
			start.Private.Unlogged[name] = value
		}
	}
	return start, nil
}

// open adds a new run to the work.
func (w *work) open(id ids.Bound, wf *workflow.Workflow, header *opened) *run {
	r := &run{state: newState(id, wf), work: w, counted: true}
	w.runs = append(w.runs, r)
	r.emit(nil, header)
	return r
}

func (r *run) takeScope(exclusive bool) {
	w := &r.work.write
	switch scope := r.header.Scope; {
	case scope == nil:
	case exclusive:
		active := &fault.Error{Code: fault.RunAlreadyActive, Message: "a run with this scopeId is still active", RetryAfter: time.Second}
		w.MustChange(active, `INSERT INTO run_scopes (scope, seat, run_id) SELECT $1, 0, $2
			WHERE NOT EXISTS (SELECT 1 FROM run_scopes WHERE scope = $1) ON CONFLICT DO NOTHING`, scope, r.id.Key())
	default:
		w.Exec(`INSERT INTO run_scopes (scope, seat, run_id) VALUES ($1, $2, $2)`, scope, r.id.Key())
	}
}

func (r *run) created() Created {
	link := r.work.engine.basePath + "/runs/" + r.id.Segment()
	created := Created{RunID: r.id, Status: r.status(), EventsURL: link + "/events", StatusURL: link}
	if created.Status.Terminal() {
		created.Status = Running
	}
	return created
}
