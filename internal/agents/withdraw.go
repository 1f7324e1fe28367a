package agents

import (
	"context"
	"errors"
	"time"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/fair"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/lease"
	"github.com/wophost/wophost/internal/loop"
	"github.com/wophost/wophost/internal/runs"
	"github.com/wophost/wophost/internal/runs/due"
	"github.com/wophost/wophost/internal/store"
)

const (
	// The protocol's reason for a run whose MCP request was given up.
	withdrawnReason = "mcp-request-cancelled"
	// returnWithin is how long an agent has to call again after its client timed out.
	returnWithin = 2 * time.Minute
	// keepResults is how long an ended call waits to be claimed. An approval older than that runs nothing.
	keepResults = 7 * 24 * time.Hour
	retrySoon   = time.Second
)

const (
	hostWithdrawers   = 16
	tenantWithdrawers = 4
)

// Withdrawal says that an agent has stopped waiting.
type Withdrawal struct {
	// MayReturn is for a wait so long that the client has probably timed out, as
	// many do in spite of progress notifications. The request then stays open a little longer.
	MayReturn bool `json:"mayReturn,omitzero"`
}

// Withdraw cancels the caller's own call, which needs no runs:cancel. It leaves alone
// one that has ended or is acting, so that a repeat gets its result and does not act again.
func (s *Service) Withdraw(ctx context.Context, caller auth.Principal, id ids.Bound, how Withdrawal, ack store.Ack[struct{}]) (none struct{}, err error) {
	if err := s.checkOwner(ctx, caller, id); err != nil {
		return none, err
	}
	var w store.Write
	if how.MayReturn {
		w.Exec(`UPDATE agent_calls SET withdraw_at = $2 WHERE id = $1`, id.Key(), s.DB.Now().Add(returnWithin).UnixMilli())
	} else if err := s.withdraw(ctx, caller, id, false); err != nil {
		return none, err
	}
	return ack.Commit(ctx, s.DB, &w, none)
}

func (s *Service) checkOwner(ctx context.Context, caller auth.Principal, id ids.Bound) error {
	if err := id.Within(caller.Tenant); err != nil {
		return err
	}
	err := s.DB.QueryRow(ctx, `SELECT id FROM agent_calls WHERE id = $1 AND opaque = $2 AND tenant = $3 AND owner = $4`,
		id.Key(), id.Opaque, caller.Tenant, caller.OwnerName()).Scan(new(int64))
	if errors.Is(err, store.ErrNoRows) {
		return fault.New(fault.NotFound, "you have no open call with this id")
	}
	return err
}

// withdraw does nothing, if onlyIfDue, to a call that its agent has joined again.
func (s *Service) withdraw(ctx context.Context, caller auth.Principal, id ids.Bound, onlyIfDue bool) error {
	run, err := s.Runs.Get(ctx, id)
	if err != nil || run.Status.Terminal() {
		return err
	}
	if acting, err := s.isActing(ctx, caller, run); err != nil || acting {
		return err
	}
	_, err = s.Runs.Cancel(ctx, caller, id, runs.ControlRequest{Reason: withdrawnReason}, func(w *store.Write, _ runs.Controlled) error {
		w.MustChange(errRaced, `DELETE FROM agent_calls WHERE id = $1 AND (withdraw_at IS NOT NULL OR NOT $2)`, id.Key(), onlyIfDue)
		return nil
	})
	if errors.Is(err, errRaced) || fault.Is(err, fault.RunTerminal) {
		return nil
	}
	return err
}

// isActing reports whether a run waits for nobody, and has been approved or may have called a service.
func (s *Service) isActing(ctx context.Context, caller auth.Principal, run runs.Snapshot) (bool, error) {
	request, err := s.latestRequest(ctx, caller, run)
	if !fault.Is(err, fault.NotFound) {
		return request.Outcome != gate.Pending, err
	}
	ledger, err := s.Runs.Effects(ctx, run.RunID)
	return len(ledger.Effects) > 0 || hasChildren(run), err
}

// Cancel stops a run whatever it is doing. It needs runs:cancel, unless the call is the caller's own.
func (s *Service) Cancel(ctx context.Context, caller auth.Principal, id ids.Bound) error {
	if refusal := caller.Require(auth.RunsCancel); refusal != nil && s.checkOwner(ctx, caller, id) != nil {
		return refusal
	}
	_, err := s.Runs.Cancel(ctx, caller, id, runs.ControlRequest{Reason: withdrawnReason}, nil)
	if fault.Is(err, fault.RunTerminal) {
		return nil
	}
	return err
}

// Run withdraws the calls whose agents have not come back, until ctx ends.
func (s *Service) Run(ctx context.Context) {
	queue := due.New(due.Options{
		DB:      s.DB,
		Table:   lease.Table{Name: "agent_calls", Due: "withdraw_at", Where: "TRUE", Returning: "tenant, opaque, withdraw_at", NoSync: true},
		Workers: fair.Limits{Size: hostWithdrawers, PerTenant: tenantWithdrawers, Headroom: true, Assured: 1},
		Claimed: func(row store.Row) (string, func(context.Context), error) {
			var id ids.Bound
			var leasedUntil int64
			err := row.Scan(&id.Tenant, &id.Opaque, &leasedUntil)
			return id.Tenant, func(ctx context.Context) { s.withdrawAbandoned(ctx, id, leasedUntil) }, err
		},
	})
	loop.Run(ctx, s.Log, "withdraw abandoned calls", queue.Wake, queue.Pass)
	queue.Wait()
}

// withdrawAbandoned leaves one that fails to fall due again with its lease.
func (s *Service) withdrawAbandoned(ctx context.Context, id ids.Bound, leasedUntil int64) {
	operator := auth.Operator(id.Tenant)
	operator.Scopes = append(operator.Scopes, auth.RunsRead)
	err := s.withdraw(ctx, operator, id, true)
	if err == nil || fault.Is(err, fault.NotFound) {
		err = s.DB.Exec(ctx, `UPDATE agent_calls SET withdraw_at = NULL WHERE id = $1 AND withdraw_at = $2`, id.Key(), leasedUntil)
	}
	if err != nil && ctx.Err() == nil {
		s.Log.Warn("cannot withdraw an abandoned call", "run", id, "error", err)
	}
}

// Prune forgets the calls whose results nobody has claimed.
func (s *Service) Prune(ctx context.Context) error {
	return s.DB.Drain(ctx, `DELETE FROM agent_calls WHERE id IN (SELECT c.id FROM agent_calls c LEFT JOIN runs r ON r.id = c.id
		WHERE r.id IS NULL OR r.ended_at < $1 LIMIT 500)`, s.DB.Now().Add(-keepResults).UnixMilli())
}
