package httpapi

import (
	"github.com/wophost/wophost/internal/outbox"
	"github.com/wophost/wophost/internal/webhooks"
)

func (s *Server) webhookHandlers() map[string]handler {
	hooks := s.Webhooks
	return map[string]handler{
		"registerWebhook":     commandBy(hooks.Register),
		"unregisterWebhook":   actionOn(hooks.Unregister),
		"rotateWebhookSecret": commandOn(hooks.RotateSecret),
		"listWebhookDeadLetters": query(func(c *call) (outbox.DeadLetterPage, error) {
			return s.Outbox.DeadLetters(c.ctx, c.tenant, c.id, c.cursor(), c.limit())
		}),

		"listWebhooks":           query(func(c *call) (webhooks.Subscriptions, error) { return hooks.List(c.ctx, c.tenant) }),
		"getWebhook":             query(func(c *call) (webhooks.Subscription, error) { return hooks.Get(c.ctx, c.tenant, c.id) }),
		"updateWebhook":          commandOn(hooks.Update),
		"pauseWebhook":           actionOn(hooks.Pause),
		"resumeWebhook":          actionOn(hooks.Resume),
		"rotateAnyWebhookSecret": commandOn(hooks.RotateAnySecret),
		"listOrigins":            query(func(c *call) (outbox.Origins, error) { return s.Outbox.Origins(c.ctx, c.tenant) }),
		"pingWebhook":            actionOn(hooks.Ping),

		"listDeliveries": query(func(c *call) (outbox.Page, error) {
			return s.Outbox.Deliveries(c.ctx, c.tenant, outbox.Filter{
				RunID: c.arg("runId").id, WebhookID: c.arg("webhookId").id, State: outbox.State(c.arg("state").text),
				Cursor: c.cursor(), Limit: c.limit(),
			})
		}),
		"getDelivery":          query(func(c *call) (outbox.Delivery, error) { return s.Outbox.Delivery(c.ctx, c.tenant, c.id) }),
		"redeliver":            actionOn(s.Outbox.Redeliver),
		"redeliverDeadLetters": commandBy(s.Outbox.RedeliverDead),

		"getCallbackSecret":    query(func(c *call) (webhooks.CallbackSecret, error) { return hooks.CallbackSecret(c.ctx, c.tenant) }),
		"rotateCallbackSecret": commandBy(hooks.RotateCallbackSecret),
	}
}
