package host

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/wophost/wophost/internal/agents"
	"github.com/wophost/wophost/internal/egress"
	"github.com/wophost/wophost/internal/httpapi"
	"github.com/wophost/wophost/internal/interrupt"
	"github.com/wophost/wophost/internal/mail"
	"github.com/wophost/wophost/internal/oidc"
	"github.com/wophost/wophost/internal/outbox"
	"github.com/wophost/wophost/internal/webhooks"
)

// Config holds every setting. Start from Defaults; docs/settings.md describes each.
type Config struct {
	Storage
	Listen          string
	PublicURL       string
	TLSCert, TLSKey string
	MetricsListen   string
	// TracesEndpoint is the URL that takes OTLP traces, or empty for none.
	TracesEndpoint string
	Workflows      []string

	Egress egress.Options
	SMTP   mail.Options
	OIDC   oidc.Settings
	// SlackAPIURL is empty for Slack's usual one.
	SlackAPIURL string

	RetryBase             time.Duration
	RetryAttempts         int
	SecretOverlap         time.Duration
	MaxWebhooks           int
	DeliveryRetentionDays int
	TokenTTL              time.Duration
	// MCPWait is how long a tool call is held before the model is told to call again.
	MCPWait time.Duration

	CORSOrigins     []string
	RateLimit       float64
	MaxInFlight     int
	ClientTimeout   time.Duration
	ShutdownTimeout time.Duration
	// Retention is how long a finished run is kept. Zero is for ever.
	Retention time.Duration

	Version string
	Log     *slog.Logger
	// Clock replaces the database's clock.
	Clock func() time.Time
	// OnUnnamed is store.Options.OnUnnamed.
	OnUnnamed func(query string, args []any)
}

// Defaults gives a configuration that works as it is.
func Defaults() Config {
	return Config{
		Storage: Storage{DataDir: "./wophost-data"},
		Listen:  "127.0.0.1:8787",
		Egress: egress.Options{
			Limits: egress.Limits{Connect: egress.DefaultConnect, Response: egress.DefaultResponse, Body: egress.DefaultBody},
		},
		RetryBase:             outbox.DefaultRetryBase,
		RetryAttempts:         outbox.DefaultRetryAttempts,
		SecretOverlap:         webhooks.DefaultSecretOverlap,
		MaxWebhooks:           webhooks.DefaultMaxSubscriptions,
		DeliveryRetentionDays: outbox.DefaultRetentionDays,
		MCPWait:               agents.DefaultWait,
		TokenTTL:              interrupt.DefaultTokenTTL,
		RateLimit:             httpapi.DefaultRateLimit,
		MaxInFlight:           httpapi.DefaultMaxInFlight,
		ClientTimeout:         30 * time.Second,
		ShutdownTimeout:       15 * time.Second,
		Version:               "dev",
		Log:                   slog.New(slog.DiscardHandler),
	}
}

// check reports every bad setting at once, by its flag. The egress, SMTP and
// OIDC settings are checked by their own packages.
func (c *Config) check() error {
	const day = 24 * time.Hour
	problems := []error{
		checkAddress("--listen", c.Listen),
		c.checkPublicURL(),
		between("--retry-base", c.RetryBase, time.Millisecond, 8*time.Hour),
		between("--retry-attempts", c.RetryAttempts, 1, 100),
		between("--secret-overlap", c.SecretOverlap, time.Minute, 7*day),
		between("--max-webhooks", c.MaxWebhooks, 1, 100_000),
		between("--delivery-retention-days", c.DeliveryRetentionDays, 1, 3650),
		between("--token-ttl", c.TokenTTL, time.Second, 30*day),
		between("--mcp-wait", c.MCPWait, 10*time.Millisecond, time.Hour),
		between("--rate-limit", c.RateLimit, 0, 1e9),
		between("--max-in-flight", c.MaxInFlight, 1, 1_000_000),
		between("--client-timeout", c.ClientTimeout, 10*time.Millisecond, time.Hour),
		between("--shutdown-timeout", c.ShutdownTimeout, 0, time.Hour),
		between("--retention", c.Retention, 0, 36500*day),
	}
	for _, origin := range c.CORSOrigins {
		_, err := httpapi.ParseOrigin(origin)
		problems = append(problems, err)
	}
	if c.MetricsListen != "" {
		problems = append(problems, checkAddress("--metrics-listen", c.MetricsListen))
	}
	if c.Egress.AllowPrivate && !isLoopback(c.Listen) {
		problems = append(problems, fmt.Errorf(
			"--egress-allow-private is for development and needs a loopback --listen, not %s; name private receivers with --egress-allow", c.Listen))
	}
	if _, err := egress.Origin(c.SlackAPIURL); c.SlackAPIURL != "" && err != nil {
		problems = append(problems, fmt.Errorf("--slack-api-url: %w", err))
	}
	if (c.TLSCert == "") != (c.TLSKey == "") {
		problems = append(problems, errors.New("--tls-cert and --tls-key go together"))
	}
	if (c.SMTP.URL == "") != (c.SMTP.From == "") {
		problems = append(problems, errors.New("--smtp-url and --smtp-from go together"))
	}
	return errors.Join(problems...)
}

func between[T int | float64 | time.Duration](flag string, value, least, most T) error {
	if value >= least && value <= most {
		return nil
	}
	return fmt.Errorf("%s is %v, but must be from %v to %v", flag, value, least, most)
}

func checkAddress(flag, address string) error {
	_, port, err := net.SplitHostPort(address)
	if _, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil {
		return fmt.Errorf("%s is %q, but must be a host and a port, such as 127.0.0.1:8787 or :8787", flag, address)
	}
	return nil
}

func isLoopback(address string) bool {
	name, _, _ := net.SplitHostPort(address)
	addr, _ := netip.ParseAddr(name)
	return name == "localhost" || addr.IsLoopback()
}

func (c *Config) checkPublicURL() error {
	if c.PublicURL == "" {
		return nil
	}
	u, err := url.Parse(c.PublicURL)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.User != nil || strings.ContainsAny(c.PublicURL, "?# ") {
		return errors.New("--public-url must be an http or https URL with no password, query or fragment, such as https://example.com/wophost")
	}
	return nil
}
