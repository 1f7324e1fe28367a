package host

import (
	"context"

	"github.com/wophost/wophost/internal/outbox"
	"github.com/wophost/wophost/internal/tenants"
)

// TenantOptions open the operator's view of the tenants, for a server or a command.
func (d Data) TenantOptions() tenants.Options {
	return tenants.Options{DB: d.DB, Audit: d.Audit, Backlog: outbox.Backlog}
}

func (h *Host) openTenants(ctx context.Context) (err error) {
	options := h.TenantOptions()
	options.Log, options.OnRefusal = h.config.Log, h.metrics.QuotaRefusal
	if h.tenants, err = tenants.Open(ctx, options); err == nil {
		h.metrics.WatchTenants(h.tenants)
	}
	return err
}
