package console

import (
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/outbox"
	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/webhooks"
)

func (c *console) deliveryRoutes(r *router) {
	r.section("Deliveries", "/console/deliveries", c.listDeliveries, "listDeliveries")
	r.route("GET /console/deliveries/{id}", c.showDelivery, "getDelivery")
	r.route("POST /console/deliveries/{id}/redeliver", c.redeliver, "redeliver")
	r.section("Endpoints", "/console/endpoints", c.listEndpoints, "listWebhooks")
}

type deliveryList struct {
	Deliveries []outbox.Delivery
	States     []outbox.State
	Filter     outbox.Filter
	Older      string
}

// queryID reads an id that a link may have put in the query.
func (v *visit) queryID(name string) (ids.Bound, error) {
	if v.query(name) == "" {
		return ids.Bound{}, nil
	}
	return ids.Parse(v.query(name))
}

func (c *console) listDeliveries(v *visit) (err error) {
	filter := outbox.Filter{State: outbox.State(v.query("state")), Cursor: v.query("cursor"), Limit: pageSize}
	if filter.WebhookID, err = v.queryID("webhook"); err != nil {
		return err
	}
	if filter.RunID, err = v.queryID("run"); err != nil {
		return err
	}
	found, err := c.Outbox.Deliveries(v.Context(), v.viewer.Tenant, filter)
	if err != nil {
		return err
	}
	return c.render(v, page{Template: "deliveries", Title: "Deliveries", Data: deliveryList{
		Deliveries: found.Deliveries, Filter: filter, Older: v.older(found.NextCursor),
		States: []outbox.State{outbox.Pending, outbox.Delivered, outbox.Dead, outbox.Withdrawn},
	}})
}

func (c *console) showDelivery(v *visit) error {
	id, err := v.id()
	if err != nil {
		return err
	}
	delivery, err := c.Outbox.Delivery(v.Context(), v.viewer.Tenant, id)
	if err != nil {
		return err
	}
	p := page{Template: "delivery", Title: "Delivery of " + delivery.EventType, Data: delivery}
	if delivery.State == outbox.Pending {
		p.Live = itemPath("deliveries", id)
	}
	return c.render(v, p)
}

func (c *console) redeliver(v *visit) error {
	return act(c, v, "deliveries", func(id ids.Bound, ack store.Ack[outbox.Delivery]) (outbox.Delivery, error) {
		return c.Outbox.Redeliver(v.Context(), *v.viewer, id, ack)
	})
}

type endpointList struct {
	Webhooks []webhooks.Subscription
	// Callbacks selects the deliveries that belong to no subscription.
	Callbacks ids.Bound
}

func (c *console) listEndpoints(v *visit) error {
	found, err := c.Webhooks.List(v.Context(), v.viewer.Tenant)
	if err != nil {
		return err
	}
	return c.render(v, page{Template: "endpoints", Title: "Endpoints", Data: endpointList{found.Webhooks, outbox.CallbackID(v.viewer.Tenant)}})
}
