package metrics

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/wophost/wophost/internal/tenants"
)

const (
	// heaviest is how many tenants are named for each resource, which bounds the series of one scrape.
	heaviest = 10
	// overviewPatience is how long a scrape waits for new figures before it takes the last.
	overviewPatience = time.Second
)

var tenantHelp = map[tenants.Resource]string{
	tenants.OpenRuns:    "Runs that have not ended, for the ten tenants with the most.",
	tenants.StoredBytes: "Bytes of run logs, annotations and definitions, for the ten tenants with the most.",
	tenants.Backlog:     "Deliveries that have not ended, for the ten tenants with the most.",
}

// WatchTenants adds the gauges that name the heaviest tenants.
func (m *Metrics) WatchTenants(service *tenants.Service) {
	m.registry.MustRegister(tenantGauges(func() []tenants.Tenant { return service.Overview(context.Background(), overviewPatience) }))
}

// QuotaRefusal counts a request that a quota refused.
func (m *Metrics) QuotaRefusal(resource tenants.Resource) {
	m.overQuota.WithLabelValues(string(resource)).Inc()
}

type tenantGauges func() []tenants.Tenant

// Describe names nothing, which spares start-up a scrape and is allowed.
func (tenantGauges) Describe(chan<- *prometheus.Desc) {}

func (read tenantGauges) Collect(out chan<- prometheus.Metric) {
	all := slices.Clone(read())
	for _, resource := range tenants.Resources {
		held := func(t tenants.Tenant) int64 { return *t.Usage.Of(resource) }
		slices.SortStableFunc(all, func(a, b tenants.Tenant) int { return cmp.Compare(held(b), held(a)) })
		desc := prometheus.NewDesc("wophost_tenant_"+strings.ReplaceAll(string(resource), "-", "_"), tenantHelp[resource], []string{"tenant"}, nil)
		for _, tenant := range all[:min(len(all), heaviest)] {
			if held(tenant) > 0 {
				out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(held(tenant)), tenant.Name)
			}
		}
	}
	suspended := slices.DeleteFunc(all, func(t tenants.Tenant) bool { return t.SuspendedAt == "" })
	out <- prometheus.MustNewConstMetric(prometheus.NewDesc("wophost_tenants_suspended", "Tenants that the operator has suspended.", nil, nil),
		prometheus.GaugeValue, float64(len(suspended)))
}
