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
	"github.com/wophost/wophost/internal/runs/journal"
	"github.com/wophost/wophost/internal/runs/machine"
	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/telemetry"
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
	// Transport is how the request came: rest if empty, ui or mcp.
	Transport string `json:"-"`
	// IsTask is for a run whose id will also name an MCP task.
	IsTask bool `json:"-"`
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
	ctx = store.ForTenant(ctx, caller.Tenant)
	if request.Dedup && request.ScopeID == "" {
		return Created{}, fault.Invalid("scopeId", "OpenWOP-Dedup: enforce needs a scopeId to deduplicate on")
	}
	header := &journal.Opened{Traceparent: telemetry.Requested(ctx)}
	if request.CallbackURL != nil {
		header.CallbackURL, header.CallbackReads = *request.CallbackURL, caller.Has(auth.RunsRead)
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
	if err := configure(caller.Tenant, header, wf, request.Configurable); err != nil {
		return Created{}, err
	}
	if request.ScopeID != "" {
		scope := sha256.Sum256([]byte(caller.Tenant + "/" + request.ScopeID))
		header.Scope = scope[:]
	}
	if header.Definition, err = e.workflows.Pin(ctx, wf); err != nil {
		return Created{}, err
	}

	c := e.newCommit(ctx, caller.Tenant)
	if err := c.admitRun(); err != nil {
		return Created{}, err
	}
	defer c.releaseAdmissions()
	id := c.NewID(caller.Tenant)
	if request.IsTask {
		id = id.Lengthened()
	}
	defer e.loader.LockNew(id)()
	var created Created
	err = c.finish(func() error {
		if err := e.tenants.CheckActive(caller.Tenant); err != nil {
			return err
		}
		c.takeScope(id, header.Scope, request.Dedup)
		r := c.open(id, wf)
		if err := c.handleAndAdvance(r, machine.Start{Header: header, Event: start}); err != nil {
			return err
		}
		created = e.created(r)
		return ack.Add(&c.write, created)
	})
	return created, err
}

func (request CreateRequest) start(wf *workflow.Workflow, caller auth.Principal) (*journal.RunStarted, error) {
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
	start, err := machine.FirstEvent(wf, journal.Owner{Tenant: caller.Tenant, Subject: caller.Subject}, inputs)
	if err != nil {
		return nil, err
	}
	start.Transport, start.Tags, start.Metadata = cmp.Or(request.Transport, "rest"), request.Tags, request.Metadata
	return start, nil
}

func (c *commit) takeScope(id ids.Bound, scope []byte, exclusive bool) {
	switch w := &c.write; {
	case scope == nil:
	case exclusive:
		active := &fault.Error{Code: fault.RunAlreadyActive, Message: "a run with this scopeId is still active", RetryAfter: time.Second}
		w.MustChange(active, `INSERT INTO run_scopes (scope, seat, run_id) SELECT $1, 0, $2
			WHERE NOT EXISTS (SELECT 1 FROM run_scopes WHERE scope = $1) ON CONFLICT DO NOTHING`, scope, id.Key())
	default:
		w.Exec(`INSERT INTO run_scopes (scope, seat, run_id) VALUES ($1, $2, $2)`, scope, id.Key())
	}
}

func (e *Engine) created(r *run) Created {
	link := e.basePath + "/runs/" + r.ID().Segment()
	created := Created{RunID: r.ID(), Status: r.Status(), EventsURL: link + "/events", StatusURL: link}
	if created.Status.Terminal() {
		created.Status = Running
	}
	return created
}
