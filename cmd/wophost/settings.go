package main

import (
	"errors"
	"log/slog"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/wophost/wophost/internal/egress"
	"github.com/wophost/wophost/internal/host"
	"github.com/wophost/wophost/internal/oidc"
)

// storageFlags has no flag for the master key, which other users could read in the process list.
func storageFlags(f *pflag.FlagSet, s *host.Storage) {
	s.MasterKey = os.Getenv("WOPHOST_MASTER_KEY")
	f.StringVar(&s.DataDir, "data-dir", host.Defaults().DataDir, "`folder` of the SQLite database and the master key, readable by their owner only")
	f.StringVar(&s.DatabaseURL, "database-url", "", "PostgreSQL `URL` in place of SQLite, such as postgres://user:password@db/wophost; needs WOPHOST_MASTER_KEY")
}

func egressPolicyFlags(f *pflag.FlagSet, o *egress.Options) {
	// The egress package splits these at commas itself, to refuse an ambiguous one.
	f.StringArrayVar(&o.Allow, "egress-allow", nil, "also reach these `places`: a host, *.suffix, IP, CIDR, or origin such as http://127.0.0.1:9000")
	f.StringArrayVar(&o.Deny, "egress-deny", nil, "never reach these `places`; wins over --egress-allow")
	f.BoolVar(&o.AllowPrivate, "egress-allow-private", false, "for development: reach http, loopback and private addresses; needs a loopback --listen")
}

// settings is everything that serve can be told.
type settings struct {
	host.Config
	logFormat string
	logLevel  slog.Level
}

// settingSections declare the flags of serve, which take their defaults from the
// settings given. `make settings` writes each section's table into docs/settings.md,
// under the heading of the same name.
var settingSections = []struct {
	heading string
	declare func(*pflag.FlagSet, *settings)
}{
	{"Serving", servingFlags},
	{"Storage", retainedStorageFlags},
	{"Deliveries and approvals", deliveryFlags},
	{"Email", func(f *pflag.FlagSet, c *settings) { mailFlags(f, &c.SMTP) }},
	{"Egress", egressFlags},
	{"OpenID Connect", func(f *pflag.FlagSet, c *settings) { oidcFlags(f, &c.OIDC) }},
	{"Logs, metrics and traces", observationFlags},
}

func servingFlags(f *pflag.FlagSet, c *settings) {
	f.StringVar(&c.Listen, "listen", c.Listen, "`address` to listen on")
	f.StringVar(&c.PublicURL, "public-url", "", "base `URL` of every link, path prefix included; otherwise built from --listen, and never from a request")
	f.StringSliceVar(&c.Workflows, "workflows", nil, "`folders` of definitions that every tenant may run, read at start-up")
	f.StringVar(&c.TLSCert, "tls-cert", "", "serve HTTPS with the PEM certificate chain in this `file`; a renewed one is picked up within a minute")
	f.StringVar(&c.TLSKey, "tls-key", "", "PEM `file` of the certificate's private key")
	f.StringSliceVar(&c.CORSOrigins, "cors-origin", nil, "`origins` whose pages may call the API")
	f.Float64Var(&c.RateLimit, "rate-limit", c.RateLimit, "requests a second for one key, on each host, before 429; 0 is no limit")
	f.IntVar(&c.MaxInFlight, "max-in-flight", c.MaxInFlight, "open requests, streams included, before 503. Each takes about 40 KiB; one tenant may hold three quarters of them")
	durationFlag(f, &c.ClientTimeout, "client-timeout", "how long a client may take to send its headers or its body, or to read part of an answer")
	durationFlag(f, &c.ShutdownTimeout, "shutdown-timeout", "how long open requests may take to finish after SIGTERM")
}

func retainedStorageFlags(f *pflag.FlagSet, c *settings) {
	storageFlags(f, &c.Storage)
	durationFlag(f, &c.Retention, "retention", "delete a run this long after it ends, such as 90d; without it, runs are kept for ever")
	f.IntVar(&c.DeliveryRetentionDays, "delivery-retention-days", c.DeliveryRetentionDays, "days to keep ended deliveries, their attempts and dead letters")
}

func deliveryFlags(f *pflag.FlagSet, c *settings) {
	durationFlag(f, &c.RetryBase, "retry-base", "gap after a delivery's first failure; later gaps double, up to 8h")
	f.IntVar(&c.RetryAttempts, "retry-attempts", c.RetryAttempts, "attempts before a delivery is a dead letter, at most 100")
	durationFlag(f, &c.SecretOverlap, "secret-overlap", "how long a rotated signing secret goes on signing, from 1m to 7d")
	f.IntVar(&c.MaxWebhooks, "max-webhooks", c.MaxWebhooks, "most subscriptions that one tenant may hold")
	durationFlag(f, &c.MCPWait, "mcp-wait", "how long an agent's tool call is held before the model is told to call again")
	durationFlag(f, &c.TokenTTL, "token-ttl", "life of the token and link in a run's callback, at most 30d")
}

func egressFlags(f *pflag.FlagSet, c *settings) {
	egressPolicyFlags(f, &c.Egress)
	f.StringVar(&c.Egress.Proxy, "egress-proxy", "", "tunnel callbacks, webhooks, fetches and Slack through the HTTP proxy at this `URL`, such as http://user:password@proxy:3128")
	f.StringVar(&c.SlackAPIURL, "slack-api-url", "", "base `URL` of Slack's Web API, if it is not https://slack.com/api/")
	f.StringSliceVar(&c.Egress.CAFiles, "egress-ca", nil, "PEM `files` of extra root certificates")
	durationFlag(f, &c.Egress.Limits.Connect, "egress-connect-timeout", "default time to connect, TLS included, at most 30s")
	durationFlag(f, &c.Egress.Limits.Response, "egress-response-timeout", "default time to send a request and read its response, at most 60s")
	f.Int64Var(&c.Egress.Limits.Body, "egress-response-bytes", c.Egress.Limits.Body, "default for the most bytes read of a response, at most 10 MiB")
}

func observationFlags(f *pflag.FlagSet, c *settings) {
	f.StringVar(&c.logFormat, "log-format", "text", "format of the log on standard error: text or json")
	f.TextVar(&c.logLevel, "log-level", slog.LevelInfo, "least `level` to log: debug adds a line for each request, warn drops the line for each run's end; or info or error")
	f.StringVar(&c.MetricsListen, "metrics-listen", "", "`address` on which to serve /metrics for Prometheus, with no authentication")
}

func oidcFlags(f *pflag.FlagSet, s *oidc.Settings) {
	f.StringVar(&s.Issuer, "oidc-issuer", "", "accept tokens from the identity provider at this `URL`")
	f.StringVar(&s.Audience, "oidc-audience", "", "the aud that those tokens must carry")
	durationFlag(f, &s.MaxLifetime, "oidc-max-lifetime", "longest life of a token (default: 1h, or what Entra's and Auth0's tokens need)")
	durationFlag(f, &s.SessionLifetime, "oidc-session-lifetime", "how long a browser stays signed in (default: 1h)")
	f.StringSliceVar(&s.Require, "oidc-require", nil, "admit only logins with this `claim=value`, such as hd=example.com")
	f.StringSliceVar(&s.Services, "oidc-service", nil, "admit machines, such as CI jobs, by this `rule`: ISSUER tenant=… scope=… claim=value")
	f.StringVar(&s.SubjectClaim, "oidc-subject-claim", "", "`claim` that is the same in all of a person's tokens (default: sub, Entra's oid or Okta's uid)")
	f.StringVar(&s.EmailClaim, "oidc-email-claim", "", "`claim` to trust as a person's address (default: email, if the provider has verified it)")
	f.StringVar(&s.ClientID, "oidc-client-id", "", "turn on browser sign-in as this client")
	f.StringVar(&s.ClientSecret, "oidc-client-secret", "", "that client's secret, if it has one")
	f.StringSliceVar(&s.RequestScopes, "oidc-request-scopes", nil, "provider's `scopes` to ask for at sign-in, beside openid, profile and email")
	f.StringVar(&s.Tenant, "oidc-tenant", "", "tenant of every login")
	f.StringVar(&s.TenantClaim, "oidc-tenant-claim", "", "`claim` that holds a login's tenant")
	f.StringSliceVar(&s.Scopes, "oidc-scopes", nil, "`scopes` that every login gets")
	f.StringVar(&s.ScopesClaim, "oidc-scopes-claim", "", "`claim` that holds a login's scopes")
	f.StringSliceVar(&s.GroupScopes, "oidc-group-scopes", nil, "scopes that a group's members get, as `group=scope`")
	f.StringVar(&s.GroupsClaim, "oidc-groups-claim", "", "`claim` that holds a login's groups")
	f.StringVar(&s.RolesClaim, "oidc-roles-claim", "", "`claim` that holds a login's roles")
}

// duration is a time.Duration that may also be written in days.
type duration time.Duration

// durationFlag's default is the value that target has.
func durationFlag(f *pflag.FlagSet, target *time.Duration, name, usage string) {
	f.Var((*duration)(target), name, usage)
}

func (d *duration) Set(text string) error {
	if count, inDays := strings.CutSuffix(text, "d"); inDays {
		if days, err := strconv.ParseUint(count, 10, 16); err == nil {
			text = strconv.FormatUint(days*24, 10) + "h"
		}
	}
	parsed, err := time.ParseDuration(text)
	if err != nil || parsed < 0 {
		return errors.New("want a duration such as 500ms, 45s, 30m, 2h or 90d")
	}
	*d = duration(parsed)
	return nil
}

// String leaves out the zero minutes and seconds of 24h0m0s.
func (d *duration) String() string {
	if *d == 0 {
		return "0"
	}
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(time.Duration(*d).String())
}

func (*duration) Type() string { return "duration" }
