package metrics

import (
	"context"
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/wophost/wophost/internal/interrupt"
	"github.com/wophost/wophost/internal/outbox"
	"github.com/wophost/wophost/internal/runs"
)

const scrapeTimeout = 5 * time.Second

// Sources are read at each scrape, and cost nothing in between.
type Sources struct {
	Runs       *runs.Engine
	Interrupts *interrupt.Service
	Outbox     *outbox.Outbox
}

// Watch adds the gauges.
func (m *Metrics) Watch(sources Sources) { m.registry.MustRegister(gauges(sources)) }

type gauges Sources

// Describe names nothing, which spares start-up a scrape and is allowed.
func (gauges) Describe(chan<- *prometheus.Desc) {}

func (g gauges) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
	defer cancel()
	engine, engineErr := g.Runs.Stats(ctx)
	gates, gatesErr := g.Interrupts.Stats(ctx)
	deliveries, outboxErr := g.Outbox.Stats(ctx)
	if err := errors.Join(engineErr, gatesErr, outboxErr); err != nil {
		out <- prometheus.NewInvalidMetric(prometheus.NewInvalidDesc(err), err)
		return
	}
	gauge := func(name, help string, value float64) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, nil), prometheus.GaugeValue, value)
	}
	gauge("wophost_runs_overdue", "Runs whose timer is a second or more late, on all hosts.", float64(engine.Overdue))
	gauge("wophost_runs_quarantined", "Runs that have not ended and whose logs cannot be read, on all hosts.", float64(engine.Quarantined))
	gauge("wophost_effects_in_flight", "Calls that this host is making for fetch nodes.", float64(engine.EffectsInFlight))
	gauge("wophost_interrupts_open", "Interrupts that wait for an answer, on all hosts.", float64(gates.Open))
	gauge("wophost_outbox_pending", "Deliveries that have not ended, on all hosts.", float64(deliveries.Pending))
	gauge("wophost_outbox_oldest_due_seconds", "How long the most overdue delivery has waited for its attempt.", deliveries.OldestDue.Seconds())
	gauge("wophost_deliveries_in_flight", "Attempts that this host is making.", float64(deliveries.InFlight))
}
