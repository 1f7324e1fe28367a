package main

import (
	"errors"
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
	f.StringVar(&s.DataDir, "data-dir", host.Defaults().DataDir, "`folder` of the SQLite database and the master key")
	f.StringVar(&s.DatabaseURL, "database-url", "", "PostgreSQL `URL`, in place of SQLite; needs WOPHOST_MASTER_KEY")
}

func egressPolicyFlags(f *pflag.FlagSet, o *egress.Options) {
	// The egress package splits these at commas itself, to refuse an ambiguous one.
	f.StringArrayVar(&o.Allow, "egress-allow", nil, "also reach these `places`: a host, *.suffix, IP, CIDR, or origin such as http://127.0.0.1:9000")
	f.StringArrayVar(&o.Deny, "egress-deny", nil, "never reach these `places`; wins over --egress-allow")
	f.BoolVar(&o.AllowPrivate, "egress-allow-private", false, "for development: reach http, loopback and private addresses")
}

// serveFlags takes its defaults from c.
func serveFlags(f *pflag.FlagSet, c *host.Config) {
	f.SortFlags = false
	f.StringVar(&c.Listen, "listen", c.Listen, "`address` to listen on")
	f.StringVar(&c.PublicURL, "public-url", "", "base `URL` of every link, path prefix included (default: from --listen)")
	f.StringSliceVar(&c.Workflows, "workflows", nil, "`folders` of definitions that every tenant may run")
	storageFlags(f, &c.Storage)
	durationFlag(f, &c.Retention, "retention", "delete finished runs after this long, such as 90d (default: never)")
	f.StringVar(&c.TLSCert, "tls-cert", "", "serve HTTPS with this PEM certificate `file`")
	f.StringVar(&c.TLSKey, "tls-key", "", "PEM `file` of the certificate's private key")
	f.StringVar(&c.MetricsListen, "metrics-listen", "", "`address` on which to serve Prometheus metrics")

	egressPolicyFlags(f, &c.Egress)
	f.StringSliceVar(&c.Egress.CAFiles, "egress-ca", nil, "PEM `files` of extra root certificates")
	durationFlag(f, &c.Egress.Limits.Connect, "egress-connect-timeout", "default time to connect, TLS included")
	durationFlag(f, &c.Egress.Limits.Response, "egress-response-timeout", "default time to send a request and read its response")
	f.Int64Var(&c.Egress.Limits.Body, "egress-response-bytes", c.Egress.Limits.Body, "default for the most bytes read of a response")

	durationFlag(f, &c.RetryBase, "retry-base", "gap after a delivery's first failure; later gaps double, up to 8h")
	f.IntVar(&c.RetryAttempts, "retry-attempts", c.RetryAttempts, "attempts before a delivery is a dead letter")
	f.IntVar(&c.DeliveryRetentionDays, "delivery-retention-days", c.DeliveryRetentionDays, "days to keep ended deliveries and dead letters")
	durationFlag(f, &c.SecretOverlap, "secret-overlap", "how long a rotated signing secret goes on signing")
	f.IntVar(&c.MaxWebhooks, "max-webhooks", c.MaxWebhooks, "most subscriptions that one tenant may hold")
	durationFlag(f, &c.TokenTTL, "token-ttl", "life of a resolve token or an approval link")
	f.StringVar(&c.SMTP.URL, "smtp-url", "", "email approvers through this relay: a `URL` such as smtps://user:password@host:465")
	f.StringVar(&c.SMTP.From, "smtp-from", "", "sender's email `address`")

	f.StringSliceVar(&c.CORSOrigins, "cors-origin", nil, "`origins` whose pages may call the API")
	f.Float64Var(&c.RateLimit, "rate-limit", c.RateLimit, "requests a second for one key; 0 is no limit")
	f.IntVar(&c.MaxInFlight, "max-in-flight", c.MaxInFlight, "requests served at once before the rest get 503")
	durationFlag(f, &c.ClientTimeout, "client-timeout", "how long a client may take to send a request or read an answer")
	durationFlag(f, &c.ShutdownTimeout, "shutdown-timeout", "how long requests may take to finish at shutdown")

	oidcFlags(f, &c.OIDC)
}

func oidcFlags(f *pflag.FlagSet, s *oidc.Settings) {
	f.StringVar(&s.Issuer, "oidc-issuer", "", "accept tokens from the identity provider at this `URL`")
	f.StringVar(&s.Audience, "oidc-audience", "", "the aud that those tokens must carry")
	durationFlag(f, &s.MaxLifetime, "oidc-max-lifetime", "longest life of a token or a sign-in (default: 1h)")
	f.StringVar(&s.ClientID, "oidc-client-id", "", "turn on browser sign-in as this client")
	f.StringVar(&s.ClientSecret, "oidc-client-secret", "", "that client's secret, if it has one")
	f.StringSliceVar(&s.RequestScopes, "oidc-request-scopes", nil, "provider's `scopes` to ask for at sign-in, beside openid")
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
