package main

import (
	restate "github.com/restatedev/sdk-go"

	"github.com/wophost/wophost/bench/peers/front"
)

func (s *service) refund(ctx restate.Context, in input) (front.Answer, error) {
	order, err := restate.Run(ctx, func(ctx restate.RunContext) (front.Order, error) { return s.shop.Lookup(ctx, in.Inputs) })
	if err != nil {
		return front.Answer{}, err
	}
	if order.Amount > front.ApprovalAbove {
		if err := s.askFinance(ctx, in.RunID, order); err != nil {
			return front.Answer{}, err
		}
	}
	return inTurn(ctx, in,
		func(ctx restate.RunContext) (string, error) { return s.shop.Pay(ctx, in.Inputs, order) },
		func(ctx restate.RunContext) (string, error) { return s.shop.Tell(ctx, in.Inputs, order) },
		func(ctx restate.RunContext) (string, error) { return "", s.shop.Announce(ctx, in.RunID) })
}

// askFinance gives each approver an awakeable, whose id is their personal link.
func (s *service) askFinance(ctx restate.Context, run string, order front.Order) error {
	var votes [len(front.Approvers)]restate.AwakeableFuture[string]
	var tokens [len(front.Approvers)]string
	for i := range votes {
		votes[i] = restate.Awakeable[string](ctx)
		tokens[i] = votes[i].Id()
	}
	deadline := restate.After(ctx, front.RefundTimeout)
	if err := restate.RunVoid(ctx, func(ctx restate.RunContext) error { return s.shop.Notify(ctx, run, order, tokens) }); err != nil {
		return err
	}
	for _, vote := range votes {
		first, err := restate.WaitFirst(ctx, vote, deadline)
		if err != nil {
			return err
		}
		if first == deadline {
			return restate.TerminalErrorf("nobody decided in time")
		}
		if err := accepted(vote); err != nil {
			return err
		}
	}
	return nil
}
