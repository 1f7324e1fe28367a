package httpapi

import (
	"log/slog"
	"maps"
	"net/http"
	"time"

	"github.com/wophost/wophost/internal/agents"
	"github.com/wophost/wophost/internal/agents/mount"
	"github.com/wophost/wophost/internal/approvers"
	"github.com/wophost/wophost/internal/audit"
	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/idempotency"
	"github.com/wophost/wophost/internal/interrupt"
	"github.com/wophost/wophost/internal/oidc"
	"github.com/wophost/wophost/internal/outbox"
	"github.com/wophost/wophost/internal/runs"
	"github.com/wophost/wophost/internal/schedules"
	"github.com/wophost/wophost/internal/secrets"
	"github.com/wophost/wophost/internal/secrets/oauth"
	"github.com/wophost/wophost/internal/slack"
	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/telemetry"
	"github.com/wophost/wophost/internal/tenants"
	"github.com/wophost/wophost/internal/triggers"
	"github.com/wophost/wophost/internal/webhooks"
	"github.com/wophost/wophost/internal/workflow/registry"
)

// Options are the services behind the API, and its limits.
type Options struct {
	DB          *store.DB
	Log         *slog.Logger
	Auth        *auth.Authenticator
	Idempotency *idempotency.Store
	Audit       *audit.Log
	Workflows   *registry.Registry
	Runs        *runs.Engine
	Interrupts  *interrupt.Service
	Webhooks    *webhooks.Service
	Outbox      *outbox.Outbox
	Slack       *slack.Service
	Approvers   *approvers.Directory
	Secrets     *secrets.Service
	OAuth       *oauth.Service
	Triggers    *triggers.Service
	Schedules   *schedules.Service
	// Tenants has the operator's suspensions, and Tracer takes spans. Either may be nil.
	Tenants *tenants.Service
	Tracer  *telemetry.Tracer
	Agents  *agents.Service
	Mount   *mount.Mount
	// Pages serves /approve/ and /console.
	Pages http.Handler

	// PublicURL has no trailing slash.
	PublicURL string
	Version   string
	// Login is nil without an identity provider.
	Login *oidc.Provider
	// Retention is how long finished runs are kept; 0 is for ever.
	Retention time.Duration
	SendsMail bool

	// CORSOrigins may call the API from a browser.
	CORSOrigins []string
	// RateLimit is requests a second for one credential; 0 is no limit.
	RateLimit float64
	// MaxInFlight bounds open requests, streams included; 0 is DefaultMaxInFlight.
	MaxInFlight int
	// ClientTimeout bounds the wait for a body to arrive, or for a part of a
	// response to be taken. Streams send a keep-alive twice as often. 0 is 30 s.
	ClientTimeout time.Duration
}

// handlers has one entry for each operationId of the document.
func (s *Server) handlers() map[string]handler {
	all := map[string]handler{}
	for _, group := range []map[string]handler{
		s.hostHandlers(),
		s.runHandlers(),
		s.agentHandlers(),
		s.interruptHandlers(), s.awayHandlers(),
		s.webhookHandlers(),
		s.slackHandlers(),
		s.workflowHandlers(),
		s.triggerHandlers(),
		s.scheduleHandlers(),
		s.compareHandlers(),
		s.oauthHandlers(),
		s.tenantHandlers(),
	} {
		maps.Copy(all, group)
	}
	return all
}
