// Package metrics publishes a host's figures to Prometheus. No label holds a
// workflow or an address, and only the heaviest tenants are named, so a scrape has a bounded number of series.
package metrics

import (
	"log/slog"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/wophost/wophost/internal/egress"
	"github.com/wophost/wophost/internal/outbox"
	"github.com/wophost/wophost/internal/runs"
	"github.com/wophost/wophost/internal/tenants"
)

// Metrics counts what one process does. Its methods fit the services' On… options.
type Metrics struct {
	registry *prometheus.Registry

	finished, attempts, refusals, overQuota *prometheus.CounterVec
	attemptSeconds, commitSeconds           prometheus.Histogram
	writes, cleanupFailures                 prometheus.Counter
}

// New starts every counter at zero.
func New(version string) *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	with := promauto.With(registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return with.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	seconds := func(name, help string, least float64) prometheus.Histogram {
		return with.NewHistogram(prometheus.HistogramOpts{Name: name, Help: help, Buckets: prometheus.ExponentialBuckets(least, 2, 16)})
	}
	with.NewGauge(prometheus.GaugeOpts{Name: "wophost_build_info", Help: "The running build.", ConstLabels: prometheus.Labels{"version": version}}).Set(1)
	m := &Metrics{
		registry:        registry,
		finished:        counter("wophost_runs_finished_total", "Runs that this host ended.", "status"),
		attempts:        counter("wophost_delivery_attempts_total", "Delivery attempts, by what they led to.", "outcome"),
		refusals:        counter("wophost_egress_refusals_total", "URLs that the guard refused.", "purpose", "kind"),
		overQuota:       counter("wophost_quota_refusals_total", "Requests that a tenant's quota refused.", "quota"),
		cleanupFailures: counter("wophost_cleanup_failures_total", "Nodes of finally that failed for good, in runs that this host ended.").WithLabelValues(),
		writes:          counter("wophost_writes_total", "Writes in the commits that this host tried.").WithLabelValues(),
		attemptSeconds:  seconds("wophost_delivery_attempt_seconds", "How long a delivery attempt took.", 0.002),
		commitSeconds:   seconds("wophost_commit_seconds", "How long a commit took.", 0.0002),
	}
	// A rate misses the first step of a series that did not exist before it.
	for _, status := range []runs.Status{runs.Completed, runs.Failed, runs.Cancelled} {
		m.finished.WithLabelValues(string(status))
	}
	for _, state := range []outbox.State{outbox.Delivered, outbox.Pending, outbox.Dead} {
		m.attempts.WithLabelValues(outcomeLabel(state))
	}
	for _, resource := range tenants.Resources {
		m.overQuota.WithLabelValues(string(resource))
	}
	return m
}

// Handler serves /metrics. While the database is away, it serves all but the gauges read from it.
func (m *Metrics) Handler(log *slog.Logger) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{
		ErrorHandling:       promhttp.ContinueOnError,
		ErrorLog:            slog.NewLogLogger(log.Handler(), slog.LevelWarn),
		MaxRequestsInFlight: 4,
	}))
	return mux
}

// RunFinished counts a run's end.
func (m *Metrics) RunFinished(status runs.Status) { m.finished.WithLabelValues(string(status)).Inc() }

// CleanupFailed counts a node of finally that has failed for good.
func (m *Metrics) CleanupFailed() { m.cleanupFailures.Inc() }

// Attempt counts one try at a delivery.
func (m *Metrics) Attempt(outcome outbox.State, took time.Duration) {
	m.attempts.WithLabelValues(outcomeLabel(outcome)).Inc()
	m.attemptSeconds.Observe(took.Seconds())
}

func outcomeLabel(state outbox.State) string {
	if state == outbox.Pending {
		return "retry"
	}
	return string(state)
}

// Refusal counts a URL that the guard refused.
func (m *Metrics) Refusal(purpose egress.Purpose, refusal *egress.Refusal) {
	m.refusals.WithLabelValues(string(purpose), refusal.Kind).Inc()
}

// Commit counts one transaction of the group writer.
func (m *Metrics) Commit(writes int, took time.Duration) {
	m.writes.Add(float64(writes))
	m.commitSeconds.Observe(took.Seconds())
}
