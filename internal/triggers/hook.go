// Package triggers starts runs from signed inbound webhooks.
//
// A workflow's webhook trigger is one hook for each tenant that may run it. A
// hook's secret is derived from the master key, its address and a salt that
// rotation changes, or is the sender's own and is sealed. Either way the
// database holds nothing that could sign a message.
package triggers

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strings"

	"github.com/wophost/wophost/internal/audit"
	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/fair"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/runs"
	"github.com/wophost/wophost/internal/seal"
	"github.com/wophost/wophost/internal/stamp"
	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/workflow"
	"github.com/wophost/wophost/internal/workflow/registry"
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
	options   Options
	strangers strangerCounts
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

// name is the hook's within its tenant.
func (a Address) name() string { return a.WorkflowID + "/" + a.TriggerID }

// Summary is a hook without its secret.
type Summary struct {
	WorkflowID string `json:"workflowId"`
	TriggerID  string `json:"triggerId"`
	URL        string `json:"url"`
	Verify     string `json:"verify"`
	Enabled    bool   `json:"enabled"`
}

// Hook is what a sender needs.
type Hook struct {
	Summary
	// Secret is empty once the sender's own has been stored.
	Secret       string `json:"secret,omitempty"`
	SenderSecret bool   `json:"senderSecret,omitzero"`
	// PreviousSecretExpiresAt is set while the secret before this one is still accepted.
	PreviousSecretExpiresAt string `json:"previousSecretExpiresAt,omitempty"`
}

// List is a tenant's hooks, by workflow.
type List struct {
	Hooks []Summary `json:"hooks"`
}

func (s *Service) summarize(address Address, trigger workflow.Trigger) Summary {
	return Summary{
		WorkflowID: address.WorkflowID, TriggerID: address.TriggerID, Verify: cmp.Or(trigger.Webhook.Verify, "wophost"), Enabled: trigger.Enabled,
		URL: strings.TrimSuffix(s.options.PublicURL, "/") + "/hooks/" + address.path(),
	}
}

func (s *Service) describe(address Address, trigger workflow.Trigger, stored hookSecrets) Hook {
	hook := Hook{Summary: s.summarize(address, trigger), SenderSecret: stored.current.isSenders}
	if !hook.SenderSecret {
		hook.Secret = stored.current.text
	}
	if s.overlapping(stored) {
		hook.PreviousSecretExpiresAt = stamp.Millis(stored.previousExpiresAt)
	}
	return hook
}

var errNoHook = fault.New(fault.NotFound, "the workflow has no webhook trigger with this id")

// trigger finds the hook in the workflow's current definition.
func (s *Service) trigger(ctx context.Context, address Address) (*workflow.Workflow, workflow.Trigger, error) {
	// Anyone can make up an address.
	if ids.CheckTenant(address.Tenant) != nil {
		return nil, workflow.Trigger{}, errNoHook
	}
	wf, err := s.options.Workflows.Get(ctx, address.Tenant, address.WorkflowID)
	if err != nil {
		return nil, workflow.Trigger{}, err
	}
	i := slices.IndexFunc(wf.Triggers, func(t workflow.Trigger) bool { return t.ID == address.TriggerID && t.Type == workflow.TriggerWebhook })
	if i < 0 {
		return nil, workflow.Trigger{}, errNoHook
	}
	return wf, wf.Triggers[i], nil
}

// Get returns one of the caller's hooks, with its secret unless that is the sender's own.
func (s *Service) Get(ctx context.Context, caller auth.Principal, workflowID, triggerID string) (Hook, error) {
	address := Address{Tenant: caller.Tenant, WorkflowID: workflowID, TriggerID: triggerID}
	_, trigger, err := s.trigger(ctx, address)
	if err != nil {
		return Hook{}, err
	}
	stored, err := s.loadSecrets(ctx, address)
	if err != nil {
		return Hook{}, err
	}
	return s.describe(address, trigger, stored), nil
}

// List gives the webhook triggers of every workflow that the tenant can run.
func (s *Service) List(ctx context.Context, tenant string) (List, error) {
	workflows, err := s.options.Workflows.List(ctx, tenant)
	if err != nil {
		return List{}, err
	}
	var list List
	work := fair.Computation{Tenant: tenant}
	defer work.Rest()
	for _, listed := range workflows {
		if err := work.Pace(ctx); err != nil {
			return List{}, err
		}
		wf, err := s.options.Workflows.Get(ctx, tenant, listed.ID)
		if fault.Is(err, fault.NotFound) {
			continue
		} else if err != nil {
			return List{}, err
		}
		for _, trigger := range wf.Triggers {
			if trigger.Type == workflow.TriggerWebhook {
				list.Hooks = append(list.Hooks, s.summarize(Address{Tenant: tenant, WorkflowID: wf.ID, TriggerID: trigger.ID}, trigger))
			}
		}
	}
	return list, nil
}
