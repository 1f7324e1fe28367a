package main

import (
	"context"
	"crypto/hmac"
	"errors"
	"strings"

	"github.com/dbos-inc/dbos-transact-golang/dbos"

	"github.com/wophost/wophost/bench/peers/front"
)

func (e *engine) refund(ctx dbos.Context, request front.RefundRequest) (string, error) {
	id, err := dbos.GetWorkflowID(ctx)
	if err != nil {
		return "", err
	}
	order, err := dbos.RunAsStep(ctx, func(ctx context.Context) (front.Order, error) { return e.shop.Lookup(ctx, request) })
	if err != nil {
		return "", err
	}
	if order.Amount > front.ApprovalAbove {
		if err := e.askFinance(ctx, id, order); err != nil {
			return "", err
		}
	}
	return inTurn(ctx,
		func(ctx context.Context) (string, error) { return e.shop.Pay(ctx, request, order) },
		func(ctx context.Context) (string, error) { return e.shop.Tell(ctx, request, order) },
		func(ctx context.Context) (string, error) { return "", e.shop.Announce(ctx, id) })
}

func (e *engine) askFinance(ctx dbos.Context, id string, order front.Order) error {
	var tokens [len(front.Approvers)]string
	for i, approver := range front.Approvers {
		tokens[i] = e.token(id, approver)
	}
	_, err := inTurn(ctx, func(ctx context.Context) (string, error) { return "", e.shop.Notify(ctx, id, order, tokens) })
	for accepted := map[string]bool{}; err == nil && len(accepted) < len(tokens); {
		var approver string
		approver, err = e.receive(ctx, id, front.RefundTimeout)
		accepted[approver] = true
	}
	return err
}

func (e *engine) token(id, approver string) string {
	return id + "." + approver + "." + front.Signature(e.shop.Secret, []byte(id), []byte(approver))
}

func (e *engine) StartRefund(id string, request front.RefundRequest) (err error) {
	r := e.track(id)
	r.handle, err = dbos.RunWorkflow(e.dbos, e.refund, request, dbos.WithWorkflowID(id))
	return err
}

func (e *engine) Vote(token, key string) (id string, decided bool, err error) {
	id, rest, _ := strings.Cut(token, ".")
	approver, _, _ := strings.Cut(rest, ".")
	if !hmac.Equal([]byte(token), []byte(e.token(id, approver))) {
		return "", false, errors.New("the link is not valid")
	}
	votes, err := e.send(id, approver, dbos.WithIdempotencyKey(key))
	return id, votes == len(front.Approvers), err
}
