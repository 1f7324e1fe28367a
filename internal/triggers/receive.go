package triggers

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/runs"
	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/webhooks"
	"github.com/wophost/wophost/internal/workflow"
)

const hookIssuer = "urn:wophost:hook"

// Receipt answers a message.
type Receipt struct {
	RunID ids.Bound `json:"runId,omitzero"`
	// Duplicate says that an earlier copy of the message started the run.
	Duplicate bool `json:"duplicate,omitzero"`
	// Ignored says that the trigger's when left the message out.
	Ignored bool `json:"ignored,omitzero"`
	// Challenge answers a sender that is verifying the hook as an endpoint.
	Challenge string `json:"challenge,omitempty"`
	// Wants200 is set for Slack, which takes any other status for a failure.
	Wants200 bool `json:"-"`
}

// errUnverified is the same for every scheme and for a URL that is no hook, so that it tells a stranger nothing.
var errUnverified = fault.New(fault.Unauthenticated, "the signature is missing or wrong, or this URL is no hook; an admin finds the reason among the hook's recent messages")

// delivery is one request to a hook.
type delivery struct {
	address Address
	// wf is nil, and missing says why, if the workflow has no such hook.
	wf      *workflow.Workflow
	trigger workflow.Trigger
	missing error

	isSigned bool
	event    string
}

// Receive starts a run from a signed message, unless the message has started
// one already or the trigger leaves it out. Until the signature is good, the
// answer says nothing about whether the hook exists.
func (s *Service) Receive(ctx context.Context, address Address, header http.Header, body []byte) (Receipt, error) {
	if isSlackProbe(header, body) {
		return Receipt{Wants200: true}, nil
	}
	// Anyone can write any tenant into the URL, so only a signed message takes that tenant's turn.
	ctx = store.ForJob(ctx, "hooks")
	d := &delivery{address: address}
	if d.wf, d.trigger, d.missing = s.trigger(ctx, address); d.missing != nil && !fault.Is(d.missing, fault.NotFound) {
		return Receipt{}, d.missing
	}
	signed, err := s.verify(ctx, d, header, body)
	if err != nil {
		return Receipt{}, err
	}
	d.isSigned = true
	ctx = store.ForTenant(ctx, address.Tenant)
	receipt, err := s.accept(ctx, d, signed, header, body)
	switch {
	case err != nil:
		s.note(ctx, d, Message{Outcome: Refused, Reason: fault.From(err).Message})
	case receipt.Duplicate:
		s.note(ctx, d, Message{Outcome: Duplicate, RunID: receipt.RunID})
	case receipt.Ignored:
		s.note(ctx, d, Message{Outcome: Ignored, Reason: "the trigger's when is false for it"})
	case receipt.RunID.IsZero():
		s.note(ctx, d, Message{Outcome: Answered, Reason: "it is a ping or a challenge"})
	}
	receipt.Wants200 = d.trigger.Webhook.Verify == verifySlack && (receipt.Challenge != "" || isForm(header))
	return receipt, err
}

// isSlackProbe recognises Slack's check of the certificate, which it does not sign.
func isSlackProbe(header http.Header, body []byte) bool {
	const longest = 256
	if len(body) > longest || !isForm(header) {
		return false
	}
	fields, err := url.ParseQuery(string(body))
	delete(fields, "token")
	return err == nil && len(fields) == 1 && fields.Get("ssl_check") == "1"
}

func (s *Service) verify(ctx context.Context, d *delivery, header http.Header, body []byte) (webhooks.Signed, error) {
	stored, err := s.loadSecrets(ctx, d.address)
	if err != nil {
		return webhooks.Signed{}, err
	}
	verify, now := senders[d.trigger.Webhook.Verify].verify, s.options.DB.Now()
	signed, err := verify(stored.current.text, header, body, now)
	if errors.Is(err, webhooks.ErrBadSignature) && s.overlapping(stored) {
		signed, err = verify(stored.previous.text, header, body, now)
	}
	if err == nil {
		return signed, nil
	}
	reason := err.Error()
	if errors.Is(err, webhooks.ErrBadSignature) && !stored.current.isSenders {
		reason += "; if the sender has a secret of its own, store it"
	}
	s.note(ctx, d, Message{Outcome: Refused, Reason: reason})
	if errors.Is(err, webhooks.ErrStale) {
		// The signature was good, so this is no stranger.
		return signed, fault.New(fault.Unauthenticated, reason)
	}
	return signed, errUnverified
}

func (s *Service) accept(ctx context.Context, d *delivery, signed webhooks.Signed, header http.Header, body []byte) (Receipt, error) {
	sender := senders[d.trigger.Webhook.Verify]
	m, unreadable := readMessage(header, body, d.trigger.Webhook.Verify)
	d.event = sender.event(m)
	if sender.idMember != "" {
		signed.MessageID = m.text(sender.idMember)
	}
	mark := s.fingerprint(d.address, signed, body)
	for {
		// This comes first, so that a retry gets its answer even if the workflow has changed since.
		run, err := s.recall(ctx, mark)
		switch {
		case err == nil:
			return Receipt{RunID: run, Duplicate: true}, nil
		case !errors.Is(err, store.ErrNoRows):
			return Receipt{}, err
		case d.missing != nil:
			return Receipt{}, d.missing
		case !d.trigger.Enabled:
			return Receipt{}, fault.New(fault.NotFound, "this trigger is disabled")
		case unreadable != nil:
			return Receipt{}, unreadable
		}
		if challenge, isProbe := m.probe(d.trigger.Webhook.Verify); isProbe {
			return Receipt{Challenge: challenge}, nil
		}
		if receipt, err := s.start(ctx, d, m, mark); !errors.Is(err, errSeen) {
			return receipt, err
		}
	}
}

func (s sender) event(m message) string {
	if s.eventPath != nil {
		return m.text(s.eventPath...)
	}
	return cmp.Or(m.header.Get(s.eventHeader), m.header.Get(strings.TrimPrefix(s.eventHeader, "X-")))
}

// probe reports whether the sender is only trying the hook out, and what it wants echoed.
func (m message) probe(verify string) (challenge string, isProbe bool) {
	switch kind := m.text("type"); {
	case kind == webhooks.TypeVerification, verify == verifySlack && kind == "url_verification":
		return m.text("challenge"), true
	case verify == verifyGitHub:
		// The header is not signed, so the body decides too.
		_, namesHook := m.members["hook_id"]
		return "", m.header.Get("X-GitHub-Event") == "ping" || namesHook && m.text("zen") != ""
	default:
		return "", kind == webhooks.TypePing
	}
}

func (s *Service) start(ctx context.Context, d *delivery, m message, mark fingerprint) (Receipt, error) {
	hook := d.trigger.Webhook
	m.tenant = d.address.Tenant
	if err := m.checkDamage(d.wf, hook); err != nil {
		return Receipt{}, err
	}
	wanted, err := m.isWanted(d.wf, hook)
	if err == nil && hook.Verify == verifyGitHub && readsHeaders(hook.When) {
		wanted, err = s.keepLeftOut(ctx, mark, hook.When, wanted)
	}
	if err != nil || !wanted {
		return Receipt{Ignored: err == nil}, err
	}
	inputs, err := m.inputs(d.wf, hook)
	if err != nil {
		return Receipt{}, err
	}
	starter := auth.Principal{Subject: Starter(d.address.Tenant, d.trigger)}
	created, err := s.options.Runs.Create(ctx, starter, runs.CreateRequest{WorkflowID: d.address.WorkflowID, Inputs: inputs},
		func(w *store.Write, created runs.Created) error {
			mark.claim(w, created.RunID, s.options.DB.Now())
			s.record(w, d, Message{Outcome: Started, RunID: created.RunID})
			return nil
		})
	return Receipt{RunID: created.RunID}, err
}

func readsHeaders(when *expr.Program) bool {
	return when != nil && slices.ContainsFunc(when.References(), func(read expr.Reference) bool {
		return read.Root == expr.Variables && read.Path[0] == workflow.MessageHeaders
	})
}
