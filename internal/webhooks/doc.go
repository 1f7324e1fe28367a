// Package webhooks holds a tenant's subscriptions and signing secrets, and makes
// the signed HTTP requests of the outbox: a run's events to subscriptions, and
// notices to callback and notification URLs. It also verifies such signatures.
package webhooks
