package console

import (
	"net/url"
	"strconv"

	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/outbox"
	"github.com/wophost/wophost/internal/store"
)

func (c *console) deliveryRoutes(r *router) {
	r.section("Deliveries", "/console/deliveries", c.listDeliveries, "listDeliveries")
	r.route("GET /console/deliveries/{id}", c.showDelivery, "getDelivery")
	r.route("POST /console/deliveries/{id}/redeliver", c.redeliver, "redeliver")
	r.route("POST /console/deliveries/redeliver", c.redeliverAll, "redeliverDeadLetters")
	c.endpointRoutes(r)
}

type deliveryList struct {
	Deliveries []outbox.Delivery
	States     []outbox.State
	Filter     outbox.Filter
	Older      string
	// Redelivered is how many dead letters were just queued again.
	Redelivered int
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
	redelivered, _ := strconv.Atoi(v.query("redelivered")) // absent on most visits
	return c.render(v, page{Template: "deliveries", Title: "Deliveries", Data: deliveryList{
		Deliveries: found.Deliveries, Filter: filter, Older: v.older(found.NextCursor),
		States: outbox.States, Redelivered: redelivered,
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

// redeliverAll queues again the dead letters of one endpoint, or all of them.
func (c *console) redeliverAll(v *visit) (err error) {
	var request outbox.Redelivery
	list := url.Values{}
	if webhook := v.PostForm.Get("webhook"); webhook != "" {
		if request.WebhookID, err = ids.Parse(webhook); err != nil {
			return err
		}
		list.Set("webhook", webhook)
	}
	done, err := once(c, v, func(ack store.Ack[outbox.Redelivered]) (outbox.Redelivered, error) {
		return c.Outbox.RedeliverDead(v.Context(), *v.viewer, request, ack)
	})
	if err != nil {
		return err
	}
	list.Set("redelivered", strconv.Itoa(done.Count))
	return c.redirect(v, "/console/deliveries?"+list.Encode())
}
