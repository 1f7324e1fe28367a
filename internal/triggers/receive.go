package triggers

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/limits"
	"github.com/wophost/wophost/internal/runs"
	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/webhooks"
)

const hookIssuer = "urn:wophost:hook"

// Receipt answers a message.
type Receipt struct {
	RunID ids.Bound `json:"runId,omitzero"`
	// Duplicate says that an earlier copy of the message started the run.
	Duplicate bool `json:"duplicate,omitzero"`
	// Challenge answers an OpenWOP host that is verifying the hook as an endpoint.
	Challenge string `json:"challenge,omitempty"`
}

// Receive starts a run whose inputs are the members of a signed JSON message,
// unless the message has started one already. Until the signature is good, the
// answer says nothing about whether the hook exists.
func (s *Service) Receive(ctx context.Context, address Address, header http.Header, body []byte) (Receipt, error) {
	signed, err := s.verify(ctx, address, header, body)
	if err != nil {
		return Receipt{}, err
	}
	mark := s.fingerprint(address, signed, body)
	for {
		// This comes first, so that a retry gets its answer even if the workflow has changed since.
		if run, err := s.recall(ctx, mark); err == nil {
			return Receipt{RunID: run, Duplicate: true}, nil
		} else if !errors.Is(err, store.ErrNoRows) {
			return Receipt{}, err
		}
		if receipt, err := s.start(ctx, address, mark, body); !errors.Is(err, errSeen) {
			return receipt, err
		}
	}
}

func (s *Service) verify(ctx context.Context, address Address, header http.Header, body []byte) (webhooks.Signed, error) {
	stored, err := s.loadSalts(ctx, address)
	if err != nil {
		return webhooks.Signed{}, err
	}
	now := s.options.DB.Now()
	signed, err := webhooks.Verify(s.secret(address, stored.current), header, body, now)
	if errors.Is(err, webhooks.ErrBadSignature) && s.overlapping(stored) {
		signed, err = webhooks.Verify(s.secret(address, stored.previous), header, body, now)
	}
	if err != nil {
		return signed, fault.New(fault.Unauthenticated, err.Error())
	}
	return signed, nil
}

func (s *Service) start(ctx context.Context, address Address, mark fingerprint, body []byte) (Receipt, error) {
	trigger, err := s.trigger(ctx, address)
	if err != nil {
		return Receipt{}, err
	}
	if !trigger.Enabled {
		return Receipt{}, fault.New(fault.NotFound, "this trigger is disabled")
	}
	message, err := readMessage(body)
	if err != nil {
		return Receipt{}, err
	}
	if kind, _ := expr.Plain(message).At("type"); kind.Text() == webhooks.TypeVerification {
		challenge, _ := expr.Plain(message).At("challenge")
		return Receipt{Challenge: challenge.Text()}, nil
	} else if kind.Text() == webhooks.TypePing {
		return Receipt{}, nil
	}
	sender := auth.Principal{Subject: auth.Subject{
		Issuer: hookIssuer, ID: "hook:" + trigger.ID, Tenant: address.Tenant, Lane: auth.LaneAPIKey, Kind: auth.KindWorkload,
	}}
	created, err := s.options.Runs.Create(ctx, sender, runs.CreateRequest{WorkflowID: address.WorkflowID, Inputs: message},
		func(w *store.Write, created runs.Created) error {
			mark.claim(w, created.RunID, s.options.DB.Now())
			return nil
		})
	return Receipt{RunID: created.RunID}, err
}

var errEmpty = fault.New(fault.EnvelopeInvalid, "the message is empty, so no run was started; send a JSON object of the run's inputs")

// readMessage returns the body as a compact JSON object with at least one member.
func readMessage(body []byte) (jsontext.Value, error) {
	if len(bytes.TrimSpace(body)) == 0 {
		return nil, errEmpty
	}
	for dec := jsontext.NewDecoder(bytes.NewBuffer(body)); ; {
		if _, err := dec.ReadToken(); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, fault.New(fault.Validation, fmt.Sprintf("the message is not valid JSON after byte %d", dec.InputOffset()))
		}
		if dec.StackDepth() > limits.JSONDepth {
			return nil, fault.New(fault.Validation, fmt.Sprintf("the message is nested more than %d deep", limits.JSONDepth)).With(fault.Details{Limit: limits.JSONDepth})
		}
	}
	message := jsontext.Value(body).Clone()
	switch err := message.Compact(); {
	case err != nil:
		return nil, fault.New(fault.Validation, "the message must be one JSON value")
	case slices.Contains([]string{`{}`, `[]`, `""`, `null`}, string(message)):
		return nil, errEmpty
	case message.Kind() != '{':
		return nil, fault.New(fault.Validation, "the message must be a JSON object of the run's inputs, not "+expr.Describe(message))
	}
	return message, nil
}
