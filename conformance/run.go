// Package conformance checks an OpenWOP v2 host from outside, over HTTP.
//
// The checks are written from the protocol and know nothing of any one host.
// Each stands down unless the host's discovery document claims what it needs.
package conformance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

// Defaults of the options with the same names.
const (
	DefaultWait      = 20 * time.Second
	DefaultRetryWait = 2 * time.Minute
	DefaultAudience  = "openwop-conformance"
	DefaultOrigin    = "https://conformance.invalid"
)

// parallelChecks keeps the runner's open requests under a modest host's cap.
const parallelChecks = 24

// Options says which host to check and what the runner may use. Only URL and
// Key are required; a check that lacks something else is reported as blocked.
type Options struct {
	URL            string   // the host's base URL, path prefix included
	Key            string   // holds every protocol scope
	OtherTenantKey string   // the same, in another tenant
	LowScopeKey    string   // in Key's tenant, holding only runs:read
	VoterKeys      []string // two more people in Key's tenant, to fill a quorum

	// Receiver takes webhooks and callbacks, and serves an OIDC issuer under
	// /oidc. Run closes it.
	Receiver net.Listener
	// ReceiverURL is where the host reaches Receiver. For a host on loopback
	// it defaults to Receiver's own address.
	ReceiverURL string

	Audience string // what the host expects in an OIDC token's aud
	Origin   string // sent in CORS preflights

	Only, Skip *regexp.Regexp // matched against check names

	Wait      time.Duration // for one response, one change of status or one first delivery
	RetryWait time.Duration // for a whole retry schedule
}

// A check holds the host to one rule.
type check struct {
	name string
	// gate lists the paths that discovery must hold; path=x asks for a member x.
	gate string
	rule string
	run  func(*probe)
}

// phases run one after another, and the checks of one phase side by side.
// In the main phase, checks that wait on the host's timers come first, so the rest fill the wait.
func phases() [][]check {
	return [][]check{
		slices.Concat(idleChecks, mcpTaskChecks),
		slices.Concat(streamChecks, deliveryChecks, callbackChecks, signingChecks, webhookChecks, egressChecks,
			approvalChecks, interruptChecks, replayChecks, controlChecks, runChecks, eventChecks, graphChecks,
			idempotencyChecks, recordChecks, authChecks, discoveryChecks, requestChecks, mcpChecks),
		loadChecks,
		wireChecks,
	}
}

// A session is what the checks of one Run share.
type session struct {
	Options
	client    *http.Client
	receiver  *receiver // nil when the host cannot be given one
	discovery *exchange

	mu        sync.Mutex
	exchanges []*exchange
}

// Run checks a host. It returns an error when there is nothing to report: the
// options are wrong, discovery cannot be read, or ctx ends.
func Run(ctx context.Context, o Options) (*Report, error) {
	if o.Receiver != nil {
		defer o.Receiver.Close()
	}
	if err := o.complete(); err != nil {
		return nil, err
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, MaxIdleConnsPerHost: parallelChecks, DisableCompression: true}
	defer transport.CloseIdleConnections()
	s := &session{Options: o, client: &http.Client{
		Transport:     transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	if o.Receiver != nil && o.ReceiverURL != "" {
		s.receiver = startReceiver(o.Receiver, o.ReceiverURL)
		defer s.receiver.server.Close()
	}

	report := &Report{URL: o.URL, StartedAt: time.Now().UTC().Truncate(time.Millisecond)}
	discover := check{run: func(p *probe) {
		found := p.get(discoveryPath, anonymous)
		found.want(http.StatusOK).at("protocolVersions").present()
		s.discovery = found.exchange
	}}
	if result := s.perform(ctx, discover); result.Outcome != Pass {
		return nil, fmt.Errorf("no OpenWOP v2 discovery document at %s%s: %s", o.URL, discoveryPath, result.Detail)
	}
	for _, phase := range phases() {
		report.Results = append(report.Results, s.performAll(ctx, phase)...)
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if len(report.Results) == 0 {
		return nil, errors.New("the filter leaves no check to run")
	}
	slices.SortFunc(report.Results, func(a, b Result) int { return cmp.Compare(a.Check, b.Check) })
	report.DurationMs = time.Since(report.StartedAt).Milliseconds()
	return report, nil
}

func (s *session) performAll(ctx context.Context, checks []check) []Result {
	checks = slices.DeleteFunc(slices.Clone(checks), func(c check) bool {
		return s.Only != nil && !s.Only.MatchString(c.name) || s.Skip != nil && s.Skip.MatchString(c.name)
	})
	results := make([]Result, len(checks))
	var group errgroup.Group
	group.SetLimit(parallelChecks)
	for i, c := range checks {
		group.Go(func() error {
			results[i] = s.perform(ctx, c)
			return nil
		})
	}
	_ = group.Wait() // outcomes are results, never errors
	return results
}

func (o *Options) complete() error {
	o.URL, o.ReceiverURL = strings.TrimRight(o.URL, "/"), strings.TrimRight(o.ReceiverURL, "/")
	host, err := parseBase("host", o.URL)
	if err != nil {
		return err
	}
	switch {
	case o.Key == "":
		return errors.New("a key for the host is required")
	case o.Wait < 0 || o.RetryWait < 0:
		return errors.New("a wait cannot be negative")
	case o.ReceiverURL != "":
		if _, err := parseBase("receiver", o.ReceiverURL); err != nil {
			return err
		}
	case o.Receiver != nil && (host.Hostname() == "localhost" || net.ParseIP(host.Hostname()).IsLoopback()):
		// To a host on another machine, this address would be one of its own internal ones.
		o.ReceiverURL = "http://" + o.Receiver.Addr().String()
	}
	o.Wait, o.RetryWait = cmp.Or(o.Wait, DefaultWait), cmp.Or(o.RetryWait, DefaultRetryWait)
	o.Audience, o.Origin = cmp.Or(o.Audience, DefaultAudience), cmp.Or(o.Origin, DefaultOrigin)
	return nil
}

func parseBase(whose, raw string) (*url.URL, error) {
	u, err := url.Parse(raw)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || strings.ContainsAny(raw, "?#") {
		return nil, fmt.Errorf("the %s's URL must be http(s)://name[:port][/prefix], with no user, query or fragment", whose)
	}
	return u, nil
}
