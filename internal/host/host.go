// Package host wires the services into a running server.
package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"reflect"
	"strings"
	"time"

	"github.com/wophost/wophost/api"
	"github.com/wophost/wophost/internal/agents"
	"github.com/wophost/wophost/internal/agents/mount"
	"github.com/wophost/wophost/internal/approvers"
	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/console"
	"github.com/wophost/wophost/internal/egress"
	"github.com/wophost/wophost/internal/httpapi"
	"github.com/wophost/wophost/internal/idempotency"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/interrupt"
	"github.com/wophost/wophost/internal/mail"
	"github.com/wophost/wophost/internal/metrics"
	"github.com/wophost/wophost/internal/nodes"
	"github.com/wophost/wophost/internal/nodes/fetch"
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
	"github.com/wophost/wophost/internal/workflow"
	"github.com/wophost/wophost/internal/workflow/registry"
)

// Host holds its ports and its database from Open until Serve returns.
type Host struct {
	Data

	config                    Config
	listener, metricsListener net.Listener
	certificate               *certificate // nil without TLS
	metrics                   *metrics.Metrics
	egress                    *egress.Client
	mail                      *mail.Sender   // nil without SMTP
	login                     *oidc.Provider // nil without OIDC
	tenants                   *tenants.Service
	tracer                    *telemetry.Tracer // nil without a collector
	people                    *approvers.Directory
	api                       *httpapi.Server
	// workers each block until their context ends.
	workers []func(context.Context)
	pruners []func(context.Context) error
}

// Open checks the configuration, takes the ports, opens the database and loads
// the workflows. Follow it with Serve or Close.
func Open(ctx context.Context, config Config) (*Host, error) {
	// Parsing the API's document overlaps opening the database; httpapi.New reports any error.
	go func() { _, _ = api.Requests() }()

	h := &Host{config: config, metrics: metrics.New(config.Version)}
	if err := h.open(ctx); err != nil {
		return nil, errors.Join(err, h.Close())
	}
	return h, nil
}

// open checks all that it can before it creates or migrates a database.
func (h *Host) open(ctx context.Context) (err error) {
	c := &h.config
	if err := c.check(); err != nil {
		return err
	}
	c.Egress.OnRefusal = h.noteRefusal
	c.Egress.OnProxyFailure = func(err error) { h.config.Log.Warn("the egress proxy gave no tunnel", "error", err) }
	if h.egress, err = egress.New(c.Egress); err != nil {
		return err
	}
	if c.SMTP.URL != "" {
		c.SMTP.PublicURL = c.PublicURL
		if h.mail, err = mail.New(c.SMTP); err != nil {
			return err
		}
	}
	if !reflect.ValueOf(c.OIDC).IsZero() {
		if h.login, err = oidc.New(oidc.Options{
			Settings: c.OIDC, Log: c.Log, Now: func() time.Time { return h.DB.Now() },
			OnLogin: func(ctx context.Context, who auth.Principal) error { return h.people.NoteLogin(ctx, who) },
		}); err != nil {
			return err
		}
	}
	if c.TLSCert != "" {
		if h.certificate, err = loadCertificate(c.TLSCert, c.TLSKey, c.Log); err != nil {
			return err
		}
	}
	// The registry, which reads the folders, needs the database. Reading them
	// twice is worth it only where a broken file would leave a new one behind.
	if c.IsNew() {
		if _, err := workflow.Load(c.Workflows, nodes.NewCatalog(fetch.Type(fetch.Options{}))); err != nil {
			return err
		}
	}
	if h.listener, err = listen("--listen", c.Listen); err != nil {
		return err
	}
	if c.MetricsListen != "" {
		if h.metricsListener, err = listen("--metrics-listen", c.MetricsListen); err != nil {
			return err
		}
	}
	if h.Data, err = c.open(ctx, store.Options{Serve: true, Clock: c.Clock, OnUnnamed: c.OnUnnamed, Log: c.Log, OnCommit: h.metrics.Commit}); err != nil {
		return err
	}
	if err := h.openTenants(ctx); err != nil {
		return err
	}
	if h.tracer, err = telemetry.New(ctx, telemetry.Options{Endpoint: c.TracesEndpoint, Version: c.Version, Log: c.Log}); err != nil {
		return err
	}
	return h.wire(ctx)
}

func listen(flag, address string) (net.Listener, error) {
	listener, err := net.Listen("tcp", address)
	if failure, ok := errors.AsType[*net.OpError](err); ok {
		return nil, fmt.Errorf("cannot listen on %s (choose another address with %s): %w", address, flag, failure.Err)
	}
	return listener, err
}

func (h *Host) wire(ctx context.Context) error {
	c, db, key, log, publicURL := &h.config, h.DB, h.Key, h.config.Log, h.PublicURL()

	authenticator := &auth.Authenticator{Keys: h.Keys}
	if h.login != nil {
		authenticator.Tokens = h.login
	}
	deliveries := outbox.New(outbox.Options{
		DB: db, Key: key, Audit: h.Audit, Log: log, Tenants: h.tenants, OnAttempt: h.metrics.Attempt,
		RetryBase: c.RetryBase, RetryAttempts: c.RetryAttempts, AttemptTime: h.egress.Limits().Total(), RetentionDays: c.DeliveryRetentionDays,
	})
	var engine *runs.Engine
	subscriptions := webhooks.New(webhooks.Options{
		DB: db, Key: key, Egress: h.egress, Audit: h.Audit, Outbox: deliveries, Log: log, SecretOverlap: c.SecretOverlap, MaxSubscriptions: c.MaxWebhooks,
		Traceparent: func(ctx context.Context, run ids.Bound) string { return engine.Traceparent(ctx, run) },
	})
	people := approvers.New(approvers.Options{DB: db, Key: key, Audit: h.Audit, Webhooks: subscriptions})
	h.people = people
	gates := interrupt.New(interrupt.Options{
		Logins: interrupt.Logins{Accepted: h.login != nil, Groups: c.OIDC.GroupsClaim != "", Roles: c.OIDC.RolesClaim != ""},
		DB:     db, Key: key, Audit: h.Audit, Approvers: people, Outbox: deliveries, Mail: h.mail, PublicURL: publicURL, TokenTTL: c.TokenTTL,
	})
	deliveries.Register(outbox.Callback, subscriptions.Callbacks(gates.Compose))
	if h.mail != nil {
		deliveries.Register(outbox.Email, outbox.Mailer(gates.Mail))
	}
	vault := secrets.New(secrets.Options{DB: db, Key: key, Audit: h.Audit})
	providers := oauth.New(oauth.Options{DB: db, Key: key, Audit: h.Audit, Egress: h.egress})
	workflows, err := registry.New(registry.Options{
		DB: db, Audit: h.Audit, Log: log, Tenants: h.tenants, Folders: c.Workflows, BuiltIn: [][]byte{interrupt.ApprovalWorkflow}, OnChange: schedules.Track(db),
		Catalog: nodes.NewCatalog(fetch.Type(fetch.Options{Egress: h.egress, Secrets: vault, OAuth: providers, PublicURL: publicURL})),
	})
	if err != nil {
		return err
	}
	if err := workflows.RecordFolders(ctx); err != nil {
		return err
	}
	public, err := url.Parse(publicURL)
	if err != nil {
		return err
	}
	engine = runs.New(runs.Options{
		DB: db, Key: key, Log: log, Audit: h.Audit, Workflows: workflows, Interrupts: gates, Webhooks: subscriptions,
		BasePath: public.EscapedPath(), OnFinish: h.metrics.RunFinished, OnCleanupFailure: h.metrics.CleanupFailed, Tenants: h.tenants, Tracer: h.tracer,
	})
	hooks := triggers.New(triggers.Options{DB: db, Key: key, Audit: h.Audit, Workflows: workflows, Runs: engine, PublicURL: publicURL})
	ticks := schedules.New(schedules.Options{DB: db, Audit: h.Audit, Log: log, Workflows: workflows, Runs: engine, Tenants: h.tenants})
	chat := slack.New(slack.Options{
		DB: db, Key: key, Audit: h.Audit, Log: log, Egress: h.egress, Outbox: deliveries, Approvers: people, Interrupts: gates, Runs: engine,
		PublicURL: publicURL, APIURL: c.SlackAPIURL,
	})
	deliveries.Register(outbox.Slack, chat)
	gates.UseSlack(chat.Connected)
	answers := idempotency.New(idempotency.Options{DB: db, Key: key})
	contract, err := httpapi.NewContract()
	if err != nil {
		return err
	}
	pages, err := console.New(console.Options{
		API: contract, Idempotency: answers, Keys: h.Keys, Approvers: people, Secrets: vault, OAuth: providers, Triggers: hooks, Schedules: ticks,
		DB: db, Key: key, Log: log, PublicURL: publicURL, Sessions: auth.NewSessions(h.Keys), OIDC: h.login, Audit: h.Audit,
		Runs: engine, Interrupts: gates, Workflows: workflows, Webhooks: subscriptions, Outbox: deliveries, Slack: chat,
		Tenants: h.tenants, Charge: func(credential string) error { return h.api.Charge(credential) },
	})
	if err != nil {
		return err
	}

	h.metrics.Watch(metrics.Sources{Runs: engine, Interrupts: gates, Outbox: deliveries})
	h.workers = []func(context.Context){h.Audit.Run, h.Audit.Index().Run, engine.Run, deliveries.Run, chat.Run, ticks.Run, h.keepPruning}
	h.workers = append(h.workers, func(ctx context.Context) { h.tenants.Run(ctx, engine.CancelForOperator) })
	h.pruners = []func(context.Context) error{deliveries.Prune, chat.Prune, gates.Prune, answers.Prune, engine.PruneEffects, hooks.Prune, ticks.FollowFolders}
	if c.Retention > 0 {
		h.pruners = append(h.pruners, func(ctx context.Context) error { return engine.Prune(ctx, db.Now().Add(-c.Retention)) })
	}

	calls := agents.New(agents.Options{DB: db, Key: key, Log: log, Runs: engine, Interrupts: gates, Workflows: workflows})
	h.workers, h.pruners = append(h.workers, calls.Run), append(h.pruners, calls.Prune)

	h.api, err = httpapi.New(httpapi.Options{
		Agents: calls, Mount: mount.New(mount.Options{Calls: calls, Audit: h.Audit, Wait: c.MCPWait, PublicURL: publicURL, Version: c.Version}),
		DB: db, Log: log, PublicURL: publicURL, Version: c.Version, Auth: authenticator, Login: h.login, Audit: h.Audit,
		Workflows: workflows, Runs: engine, Interrupts: gates, Webhooks: subscriptions, Outbox: deliveries, Slack: chat, Approvers: people, Secrets: vault, OAuth: providers, Idempotency: answers,
		CORSOrigins: c.CORSOrigins, RateLimit: c.RateLimit, MaxInFlight: c.MaxInFlight, ClientTimeout: c.ClientTimeout,
		Triggers: hooks, Schedules: ticks, Pages: pages, Retention: c.Retention, SendsMail: h.mail != nil, Tenants: h.tenants, Tracer: h.tracer,
	})
	return err
}

func (h *Host) noteRefusal(use egress.Use, origin string, refusal *egress.Refusal) {
	h.metrics.Refusal(use.Purpose, refusal)
	h.config.Log.Warn("egress refused", "tenant", use.Tenant, "for", use.Purpose, "origin", origin, "why", refusal.Detail)
}

// Addr gives the address that the host listens on.
func (h *Host) Addr() string { return h.listener.Addr().String() }

// ListenURL reaches the host from its own machine.
func (h *Host) ListenURL() string {
	scheme, address := "http://", h.Addr()
	if h.certificate != nil {
		scheme = "https://"
	}
	if tcp := h.listener.Addr().(*net.TCPAddr); tcp.IP.IsUnspecified() {
		address = fmt.Sprint("localhost:", tcp.Port)
	}
	return scheme + address
}

// PublicURL is the base of every link.
func (h *Host) PublicURL() string {
	return cmp.Or(strings.TrimRight(h.config.PublicURL, "/"), h.ListenURL())
}

// Close releases a host that will not serve.
func (h *Host) Close() error {
	for _, listener := range []net.Listener{h.listener, h.metricsListener} {
		if listener != nil {
			listener.Close()
		}
	}
	if h.egress != nil {
		h.egress.Close()
	}
	h.tracer.Close()
	if h.DB == nil {
		return nil
	}
	return h.DB.Close()
}
