package slack

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	slackapi "github.com/slack-go/slack"

	"github.com/wophost/wophost/internal/egress"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/interrupt"
	"github.com/wophost/wophost/internal/outbox"
	"github.com/wophost/wophost/internal/store"
)

// Origin implements outbox.Channel.
func (s *Service) Origin(string) string {
	origin, _ := egress.Origin(s.APIURL) // a bad URL is reported by each attempt
	return origin
}

// Slots implements outbox.Channel. More would only wait for the rate limits.
func (*Service) Slots() int { return 4 }

// Send implements outbox.Channel.
func (s *Service) Send(ctx context.Context, id ids.Bound, n outbox.Notice) outbox.Outcome {
	a, err := s.apps.Get(ctx, id.Tenant)
	switch {
	case err != nil:
		return outbox.NotSent("the Slack app could not be read", err)
	case a == nil:
		return outbox.Outcome{Verdict: outbox.Refused, Reason: outbox.ReasonMisconfigured, Problem: notConnected}
	case n.Address == interrupt.SlackCopies:
		return s.updateCopies(ctx, a, n)
	}
	return s.post(ctx, a, id, n)
}

func (s *Service) post(ctx context.Context, a *app, id ids.Bound, n outbox.Notice) outbox.Outcome {
	// An earlier attempt may have posted it, and then failed.
	posted, err := s.copyByID(ctx, id.Key())
	if err == nil {
		return s.catchUp(ctx, n, posted.shown)
	} else if !errors.Is(err, store.ErrNoRows) {
		return outbox.NotSent("the earlier attempts could not be read", err)
	}
	card, err := s.Interrupts.Card(ctx, n)
	if err != nil {
		return outbox.NotSent("the message could not be composed", err)
	}
	to := card.Channel
	if to == "" {
		// The message holds a link that can vote.
		if to, err = card.Account.User, notMember("in another workspace than the app"); card.Account.Team == a.team {
			if err = nil; !s.members.has(memberKey{a.revision, to}) {
				err = s.checkMember(ctx, a, to, messageChecks)
			}
		}
		if err != nil {
			return outcomeOf(err)
		}
	}
	c := messageCopy{id: id.Key(), subject: n.Subject, address: n.Address, recipient: n.Recipient, shown: card.Version}
	if err := s.call(ctx, a, func(client *slackapi.Client) (err error) {
		c.channel, c.ts, err = client.PostMessageContext(ctx, to, draw(card, false)...)
		return err
	}, posts, postsTo(to)); err != nil {
		return outcomeOf(err)
	}
	if !card.Follows {
		return accepted
	}
	if err := s.saveCopy(context.WithoutCancel(ctx), a, c); err != nil {
		return outbox.NotSent("the message was posted, but could not be recorded", err)
	}
	return s.catchUp(ctx, n, c.shown)
}

var accepted = outbox.Outcome{Verdict: outbox.Accepted, Status: http.StatusOK}

// catchUp queues an update if the request changed while a copy was being posted,
// since the update that the change queued may have missed that copy.
func (s *Service) catchUp(ctx context.Context, n outbox.Notice, shown string) outbox.Outcome {
	version, err := s.Interrupts.CardVersion(ctx, n.Subject)
	if err == nil && version != shown {
		var w store.Write
		if err = s.Outbox.Notify(&w, outbox.Notice{Subject: n.Subject, Event: n.Event, Channel: outbox.Slack, Address: interrupt.SlackCopies}); err == nil {
			err = s.DB.Commit(ctx, &w)
		}
	}
	if err != nil && !errors.Is(err, outbox.ErrWithdrawn) {
		return outbox.NotSent("the request could not be read again", err)
	}
	return accepted
}

// updatesPerAttempt lets other messages go between those of a request with many copies.
const updatesPerAttempt = 10

// updateCopies brings a request's copies up to date, over as many attempts as the rate limit needs.
func (s *Service) updateCopies(ctx context.Context, a *app, n outbox.Notice) outbox.Outcome {
	for updated := range updatesPerAttempt {
		version, err := s.Interrupts.CardVersion(ctx, n.Subject)
		if err != nil {
			return outbox.NotSent("the request could not be read", err)
		}
		c, err := s.staleCopy(ctx, a, n.Subject, version)
		switch {
		case errors.Is(err, store.ErrNoRows) && updated == 0:
			return outbox.Outcome{Verdict: outbox.Unwanted, Reason: outbox.ReasonUpToDate}
		case errors.Is(err, store.ErrNoRows):
			return accepted
		case err != nil:
			return outbox.NotSent("the earlier messages could not be read", err)
		}
		card, err := s.Interrupts.CardAgain(ctx, outbox.Notice{Subject: n.Subject, Channel: outbox.Slack, Address: c.address, Recipient: c.recipient})
		if err != nil {
			return outbox.NotSent("the message could not be composed", err)
		}
		err = s.call(ctx, a, func(client *slackapi.Client) error {
			_, _, _, err := client.UpdateMessageContext(ctx, c.channel, c.ts, draw(card, true)...)
			return err
		}, updates)
		// A copy that Slack will never update must not keep the rest from it.
		if err != nil && !slices.Contains(lostCopyCodes, errorCode(err)) {
			return outcomeOf(err)
		}
		if err := s.markShown(ctx, c, card.Version); err != nil {
			return outbox.NotSent("an update could not be recorded", err)
		}
	}
	return outbox.Outcome{Verdict: outbox.Postponed, RetryAfter: time.Millisecond}
}

var (
	// These say that nothing can be sent, until an admin connects the app again.
	appCodes = []string{"invalid_auth", "not_authed", "token_revoked", "token_expired", "account_inactive", "missing_scope", "messages_tab_disabled"}
	// These say that one person or channel cannot be posted to.
	addressCodes  = []string{"channel_not_found", "not_in_channel", "is_archived", "restricted_action", "user_not_found", "user_disabled", "cannot_dm_bot"}
	lostCopyCodes = append([]string{"message_not_found", "cant_update_message", "edit_window_closed", "is_inactive"}, addressCodes...)
)

// outcomeOf says what the error of a call means for a delivery.
func outcomeOf(err error) outbox.Outcome {
	if limited, ok := errors.AsType[*slackapi.RateLimitedError](err); ok {
		return outbox.Outcome{Verdict: outbox.Postponed, RetryAfter: limited.RetryAfter}
	}
	if outsider, ok := errors.AsType[notMember](err); ok {
		return outbox.Outcome{Verdict: outbox.Refused, Reason: outbox.ReasonBounced, Problem: outsider.Error()}
	}
	sent := outbox.Outcome{Verdict: outbox.Failed, Problem: describe(err)}
	_, isRefused := errors.AsType[*egress.Refusal](err)
	failure, _ := errors.AsType[*egress.Failure](err)
	switch code := errorCode(err); {
	case isRefused:
		sent.Verdict, sent.Reason = outbox.Refused, outbox.ReasonEgressRefused
	case slices.Contains(addressCodes, code):
		sent.Verdict, sent.Reason = outbox.Refused, outbox.ReasonBounced
	case slices.Contains(appCodes, code), failure != nil && !failure.MayHaveArrived():
		sent.Verdict = outbox.Unreachable
	}
	return sent
}
