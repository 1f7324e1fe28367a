package httpapi

import "github.com/wophost/wophost/internal/webhooks"

func (s *Server) webhookHandlers() map[string]handler {
	hooks := s.Webhooks
	return map[string]handler{
		"registerWebhook":     commandBy(hooks.Register),
		"unregisterWebhook":   actionOn(hooks.Unregister),
		"rotateWebhookSecret": commandOn(hooks.RotateSecret),
		"listWebhookDeadLetters": query(func(c *call) (webhooks.DeadLetterPage, error) {
			return hooks.DeadLetters(c.ctx, c.tenant, c.id, c.cursor(), c.limit())
		}),

		"listWebhooks":  query(func(c *call) (webhooks.Subscriptions, error) { return hooks.List(c.ctx, c.tenant) }),
		"getWebhook":    query(func(c *call) (webhooks.Subscription, error) { return hooks.Get(c.ctx, c.tenant, c.id) }),
		"updateWebhook": commandOn(hooks.Update),
		"pauseWebhook":  actionOn(hooks.Pause),
		"resumeWebhook": actionOn(hooks.Resume),
		"pingWebhook":   actionOn(hooks.Ping),

		"listDeliveries": query(func(c *call) (webhooks.Page, error) {
			return hooks.Deliveries(c.ctx, c.tenant, webhooks.Filter{
				RunID: c.arg("runId").id, WebhookID: c.arg("webhookId").id, State: webhooks.State(c.arg("state").text),
				Cursor: c.cursor(), Limit: c.limit(),
			})
		}),
		"getDelivery":          query(func(c *call) (webhooks.Delivery, error) { return hooks.Delivery(c.ctx, c.tenant, c.id) }),
		"redeliver":            actionOn(hooks.Redeliver),
		"redeliverDeadLetters": commandBy(hooks.RedeliverDead),

		"getCallbackSecret":    query(func(c *call) (webhooks.CallbackSecret, error) { return hooks.CallbackSecret(c.ctx, c.tenant) }),
		"rotateCallbackSecret": commandBy(hooks.RotateCallbackSecret),
	}
}
