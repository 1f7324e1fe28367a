// Package triggers starts runs from signed inbound webhooks.
//
// A workflow's webhook trigger is one hook for each tenant that may run it. A
// hook's secret is derived from the master key, its address and a salt that
// rotation changes, so the database holds nothing that could sign a message.
package triggers

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/wophost/wophost/internal/audit"
	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/runs"
	"github.com/wophost/wophost/internal/seal"
	"github.com/wophost/wophost/internal/stamp"
	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/workflow"
	"github.com/wophost/wophost/internal/workflow/registry"
)

const (
	defaultOverlap = 24 * time.Hour
	longestOverlap = 7 * 24 * time.Hour
)

// Options are what a Service needs.
type Options struct {
	DB        *store.DB
	Key       *seal.Key
	Audit     *audit.Log
	Workflows *registry.Registry
	Runs      *runs.Engine
	// PublicURL is the base of the hooks' URLs.
	PublicURL string
}

// Service receives messages and keeps the hooks' secrets.
type Service struct {
	options Options
}

// New returns a Service.
func New(options Options) *Service { return &Service{options: options} }

// Address names a hook, as /hooks/{tenant}/{workflowId}/{triggerId} does.
type Address struct {
	Tenant, WorkflowID, TriggerID string
}

func (a Address) path() string {
	return url.PathEscape(a.Tenant) + "/" + url.PathEscape(a.WorkflowID) + "/" + url.PathEscape(a.TriggerID)
}

// Hook is what a sender needs.
type Hook struct {
	URL    string `json:"url"`
	Secret string `json:"secret"`
	// PreviousSecretExpiresAt is set while the secret before this one is still accepted.
	PreviousSecretExpiresAt string `json:"previousSecretExpiresAt,omitempty"`
}

// Rotation is the body of a request to rotate a hook's secret.
type Rotation struct {
	// OverlapSeconds is how long the old secret is still accepted: a day if nil.
	OverlapSeconds *int64 `json:"overlapSeconds,omitempty"`
}

// salts are empty for a hook that was never rotated.
type salts struct {
	current, previous string
	previousExpiresAt int64
}

func (s *Service) loadSalts(ctx context.Context, address Address) (stored salts, err error) {
	err = s.options.DB.QueryRow(ctx, `SELECT salt, previous_salt, previous_expires_at FROM hook_salts WHERE hook = $1`, []byte(address.path())).
		Scan(&stored.current, &stored.previous, &stored.previousExpiresAt)
	if errors.Is(err, store.ErrNoRows) {
		return salts{}, nil
	}
	return stored, err
}

func (s *Service) overlapping(stored salts) bool {
	return s.options.DB.Now().UnixMilli() < stored.previousExpiresAt
}

func (s *Service) secret(address Address, salt string) string {
	return "whsec_" + base64.StdEncoding.EncodeToString(s.options.Key.Derive("hook-secret "+address.path()+" "+salt))
}

func (s *Service) describe(address Address, stored salts) Hook {
	hook := Hook{URL: strings.TrimSuffix(s.options.PublicURL, "/") + "/hooks/" + address.path(), Secret: s.secret(address, stored.current)}
	if s.overlapping(stored) {
		hook.PreviousSecretExpiresAt = stamp.Millis(stored.previousExpiresAt)
	}
	return hook
}

// trigger finds the hook in the workflow's current definition.
func (s *Service) trigger(ctx context.Context, address Address) (workflow.Trigger, error) {
	wf, err := s.options.Workflows.Get(ctx, address.Tenant, address.WorkflowID)
	if err != nil {
		return workflow.Trigger{}, err
	}
	i := slices.IndexFunc(wf.Triggers, func(t workflow.Trigger) bool { return t.ID == address.TriggerID && t.Type == workflow.TriggerWebhook })
	if i < 0 {
		return workflow.Trigger{}, fault.New(fault.NotFound, fmt.Sprintf("the workflow %s has no webhook trigger with this id", wf.ID))
	}
	return wf.Triggers[i], nil
}

// Secret returns the URL and the current secret of one of the caller's hooks.
func (s *Service) Secret(ctx context.Context, caller auth.Principal, workflowID, triggerID string) (Hook, error) {
	address := Address{Tenant: caller.Tenant, WorkflowID: workflowID, TriggerID: triggerID}
	if _, err := s.trigger(ctx, address); err != nil {
		return Hook{}, err
	}
	stored, err := s.loadSalts(ctx, address)
	if err != nil {
		return Hook{}, err
	}
	return s.describe(address, stored), nil
}

// Rotate gives a hook a new secret. A secret from before the last rotation stops working at once.
func (s *Service) Rotate(ctx context.Context, caller auth.Principal, workflowID, triggerID string, rotation Rotation, ack store.Ack[Hook]) (Hook, error) {
	overlap := defaultOverlap
	if seconds, longest := rotation.OverlapSeconds, int64(longestOverlap.Seconds()); seconds != nil {
		if *seconds < 0 || *seconds > longest {
			return Hook{}, fault.Invalid("overlapSeconds", fmt.Sprintf("overlapSeconds must be from 0 to %d", longest))
		}
		overlap = time.Duration(*seconds) * time.Second
	}
	address := Address{Tenant: caller.Tenant, WorkflowID: workflowID, TriggerID: triggerID}
	if _, err := s.trigger(ctx, address); err != nil {
		return Hook{}, err
	}
	rotated := salts{current: rand.Text()}
	if overlap > 0 {
		rotated.previousExpiresAt = s.options.DB.Now().Add(overlap).UnixMilli()
	}
	var w store.Write
	w.Exec(`
		INSERT INTO hook_salts (hook, salt, previous_salt, previous_expires_at) VALUES ($1, $2, '', $3)
		ON CONFLICT (hook) DO UPDATE SET previous_salt = hook_salts.salt, salt = excluded.salt, previous_expires_at = excluded.previous_expires_at`,
		[]byte(address.path()), rotated.current, rotated.previousExpiresAt)
	s.options.Audit.Record(&w, caller.Did("hook.rotate-secret", workflowID+"/"+triggerID, ""))
	return ack.Commit(ctx, s.options.DB, &w, s.describe(address, rotated))
}
