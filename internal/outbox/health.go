package outbox

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/wophost/wophost/internal/stamp"
	"github.com/wophost/wophost/internal/store"
)

// Health is what the recorded attempts say of an endpoint. Every host gives the same.
type Health struct {
	// Status is "ok" or "failing". A subscription may also be "probing", "paused", "disabled" or "invalid".
	Status string `json:"status"`
	// Problem says why the status is not "ok": as a rule, the last attempt's error.
	Problem             string   `json:"problem,omitempty"`
	ConsecutiveFailures int      `json:"consecutiveFailures"`
	LastAttempt         *Attempt `json:"lastAttempt,omitzero"`
	LastSuccessAt       string   `json:"lastSuccessAt,omitempty"`
}

// healthChange is what one attempt, or several in a row, did to an endpoint's health.
type healthChange struct {
	tenant string
	endpointRef
	origin string
	// failures are those since succeededAt, which is 0 if no attempt succeeded.
	failures                 int
	succeededAt, attemptedAt int64
	line                     string
}

func newHealthChange(tenant string, endpoint endpointRef, v Verdict, line string, at time.Time) healthChange {
	change := healthChange{tenant: tenant, endpointRef: endpoint, failures: 1, attemptedAt: at.UnixMilli(), line: line}
	if v == Accepted {
		change.failures, change.succeededAt = 0, change.attemptedAt
	}
	return change
}

// recentlyHealthy lists the endpoints whose success this host has recorded in the
// last second. Further successes change nothing that matters, and cost no write.
type recentlyHealthy struct {
	since     int64
	endpoints map[endpointKey]bool
}

// summarise folds a batch, which is in order of arrival, into one change for each
// endpoint. They are sorted, so that the locks of two hosts cannot cross.
func (h *recentlyHealthy) summarise(w *store.Write, batch []result, now int64) (changes []healthChange) {
	if now-h.since >= time.Second.Milliseconds() {
		h.since, h.endpoints = now, map[endpointKey]bool{}
	}
	places := map[endpointKey]int{}
	for _, r := range batch {
		change, key := r.health, endpointKey{r.health.tenant, r.health.key}
		i, listed := places[key]
		switch {
		case change.attemptedAt == 0:
		case listed:
			if change.failures > 0 {
				change.failures, change.succeededAt = changes[i].failures+1, changes[i].succeededAt
			}
			changes[i] = change
		case change.failures > 0 || !h.endpoints[key]:
			places[key], changes = len(changes), append(changes, change)
		}
	}
	slices.SortFunc(changes, func(a, b healthChange) int { return cmp.Or(cmp.Compare(a.key, b.key), cmp.Compare(a.tenant, b.tenant)) })
	w.AfterCommit(func() {
		for _, change := range changes {
			h.endpoints[endpointKey{change.tenant, change.key}] = change.failures == 0
		}
	})
	return changes
}

func originLabel(tenant string, endpoint int64) string {
	return "origin " + tenant + " " + strconv.FormatInt(endpoint, 10)
}

func (o *Outbox) writeHealth(w *store.Write, c healthChange) {
	var origin []byte
	if c.channel != Webhook {
		origin = o.key.Seal(originLabel(c.tenant, c.key), []byte(c.origin))
	}
	w.Exec(`INSERT INTO endpoint_health (tenant, endpoint, channel, origin, failures, attempted_at, succeeded_at, log)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8) ON CONFLICT (tenant, endpoint) DO UPDATE SET
			failures = excluded.failures + CASE WHEN excluded.succeeded_at = 0 THEN endpoint_health.failures ELSE 0 END,
			succeeded_at = CASE WHEN excluded.succeeded_at = 0 THEN endpoint_health.succeeded_at ELSE excluded.succeeded_at END,
			attempted_at = excluded.attempted_at, log = excluded.log`,
		c.tenant, c.key, string(c.channel), origin, c.failures, c.attemptedAt, c.succeededAt, c.line)
}

// RecordPing adds to w an attempt at a subscription that was made outside the
// outbox, and returns its record. A success closes the breaker.
func (o *Outbox) RecordPing(w *store.Write, tenant string, subscription int64, sent Outcome, started time.Time) Attempt {
	ended := o.db.Now()
	attempt := sent.Attempt(started, ended)
	o.writeHealth(w, newHealthChange(tenant, endpointRef{Webhook, subscription}, sent.Verdict, attempt.line(), ended))
	if sent.Verdict == Accepted {
		w.AfterCommit(func() { o.Retry(tenant, subscription) })
	}
	return attempt
}

const healthColumns = `failures, succeeded_at, log`

// scanHealth reads healthColumns, and then any further columns.
func scanHealth(row store.Row, further ...any) (Health, error) {
	h := Health{Status: "ok"}
	var succeededAt int64
	var log string
	err := row.Scan(append([]any{&h.ConsecutiveFailures, &succeededAt, &log}, further...)...)
	if attempts := parseAttempts(log); len(attempts) > 0 {
		h.LastAttempt = &attempts[len(attempts)-1]
		h.Problem = h.LastAttempt.Error
	}
	if succeededAt > 0 {
		h.LastSuccessAt = stamp.Millis(succeededAt)
	}
	if h.ConsecutiveFailures > 0 {
		h.Status = "failing"
	}
	return h, err
}

// SubscriptionHealth adds what waits for a subscription.
type SubscriptionHealth struct {
	Health
	Pending     int64 `json:"pending"`
	DeadLetters int64 `json:"deadLetters"`
}

// Health returns a subscription's health as its attempts have left it.
func (o *Outbox) Health(ctx context.Context, tenant string, subscription int64) (h SubscriptionHealth, err error) {
	h.Health, err = scanHealth(o.db.QueryRow(ctx, `SELECT `+healthColumns+` FROM endpoint_health WHERE tenant = $1 AND endpoint = $2`, tenant, subscription))
	if err != nil && !errors.Is(err, store.ErrNoRows) {
		return h, err
	}
	if h.ConsecutiveFailures >= FailuresToProbe {
		h.Status = "probing"
	}
	err = o.db.QueryRow(ctx, `SELECT
		(SELECT count(*) FROM outbox WHERE tenant = $1 AND queue = $2),
		(SELECT count(*) FROM outbox WHERE tenant = $1 AND endpoint = $2 AND dead_key IS NOT NULL)`,
		tenant, subscription).Scan(&h.Pending, &h.DeadLetters)
	return h, err
}

// Origin is a server that a tenant's notices have gone to.
type Origin struct {
	Channel ChannelName `json:"channel"`
	// Origin is absent for the host's mail server.
	Origin string `json:"origin,omitempty"`
	Health Health `json:"health"`
}

// Origins is the body of GET /admin/origins.
type Origins struct {
	Origins []Origin `json:"origins"`
}

// Origins returns up to MaxPageSize of those used within the retention: the
// failing ones first, and then the latest used.
func (o *Outbox) Origins(ctx context.Context, tenant string) (Origins, error) {
	found, err := store.Collect(ctx, o.db, func(row store.Row) (origin Origin, err error) {
		var endpoint int64
		var sealed []byte
		if origin.Health, err = scanHealth(row, &endpoint, &origin.Channel, &sealed); err != nil {
			return origin, err
		}
		name, err := o.key.Open(originLabel(tenant, endpoint), sealed)
		origin.Origin = string(name)
		return origin, err
	}, `SELECT `+healthColumns+`, endpoint, channel, origin FROM endpoint_health WHERE tenant = $1 AND channel <> 'webhook'
		ORDER BY failures = 0, attempted_at DESC LIMIT $2`, tenant, MaxPageSize)
	return Origins{found}, err
}
