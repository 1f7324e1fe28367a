package main

import (
	"errors"
	"net/http"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/wophost/wophost/internal/client"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/outbox"
	"github.com/wophost/wophost/internal/webhooks"
)

var (
	webhookFields = []column{
		{"Webhook", "webhookId"}, {"URL", "url"}, {"Method", "method"}, {"Events", "events"}, {"Tags", "tags"}, {"Headers", "headerNames"},
		{"Health", "health.status"}, {"Problem", "health.problem"},
		{"Last attempt", "health.lastAttempt.at"}, {"Last success", "health.lastSuccessAt"}, {"Pending", "health.pending"}, {"Dead letters", "health.deadLetters"},
	}
	secretFields = []column{{"Secret", "secret"}, {"Previous secret signs until", "previousSecretExpiresAt"}}
)

func webhooksCommand() *cobra.Command {
	list := listing{
		path: "/admin/webhooks", member: "webhooks", whenEmpty: "No webhooks. Register one with: wophost webhooks create URL --event TYPE",
		columns: []column{
			{"ID", "webhookId"}, {"HEALTH", "health.status"}, {"PENDING", "health.pending"}, {"DEAD", "health.deadLetters"}, {"URL", "url"}, {"EVENTS", "events"},
			{"PROBLEM", "health.problem"},
		},
	}.command("List subscriptions with their health", "wophost webhooks list")

	origins := listing{
		path: "/admin/origins", member: "origins", whenEmpty: "No callback or notice has been sent lately.",
		columns: []column{
			{"CHANNEL", "channel"}, {"ORIGIN", "origin"}, {"HEALTH", "health.status"}, {"LAST ATTEMPT", "health.lastAttempt.at"}, {"PROBLEM", "health.problem"},
		},
	}.command("List the servers that callbacks and notices have gone to, with their health", "wophost webhooks origins")
	origins.Use, origins.Aliases = "origins", nil

	on := func(verb, short, method, path string) *cobra.Command {
		return calling(define(verb+" WEBHOOK", short, "wophost webhooks "+verb+` "$WEBHOOK"`), webhookFields, to(method, path))
	}
	return group("webhooks", "Manage subscriptions to run events",
		webhooksCreateCommand(), list, origins, webhooksUpdateCommand(), webhooksPingCommand(), webhooksRotateCommand(), callbackSecretCommand(),
		on("get", "Show a subscription", http.MethodGet, "/admin/webhooks/%s"),
		on("pause", "Hold a subscription's deliveries; events go on being queued", http.MethodPost, "/admin/webhooks/%s/pause"),
		on("resume", "Send a subscription's deliveries again", http.MethodPost, "/admin/webhooks/%s/resume"),
		on("delete", "Remove a subscription", http.MethodDelete, "/webhooks/%s"))
}

func webhooksCreateCommand() *cobra.Command {
	cmd := define("create URL", "Subscribe a URL to events", "wophost webhooks create https://hooks.example.com/runs --event run.completed,run.failed")
	var r webhooks.Registration
	cmd.Flags().StringSliceVar(&r.Events, "event", nil, "event `types` to send (required)")
	cmd.Flags().StringArrayVar(&r.Tags, "tag", nil, "send only for runs with this `tag`")
	cmd.Flags().StringVar(&r.Secret, "secret", "", "signing secret (default: a new one, printed once)")
	standard := cmd.Flags().Bool("standard-webhooks", false, "also sign as Standard Webhooks; needs --secret, and a receiver that answers the challenge")
	require(cmd, "event")
	return calling(cmd, []column{{"Webhook", "webhookId"}, {"Secret", "secret"}}, func(args []string) (client.Request, error) {
		r.URL = args[0]
		if *standard {
			r.SignatureAlgorithms = []string{webhooks.AlgorithmV1, webhooks.AlgorithmStandard}
		}
		return client.Request{Method: http.MethodPost, Path: "/webhooks", Body: r}, nil
	})
}

// ifSet gives nil for a flag that was left alone.
func ifSet[T any](cmd *cobra.Command, flag string, value T) *T {
	if !cmd.Flags().Changed(flag) {
		return nil
	}
	return &value
}

func webhooksUpdateCommand() *cobra.Command {
	cmd := define("update WEBHOOK", "Change the settings that are named, for pending deliveries too",
		`wophost webhooks update "$WEBHOOK" --method PUT --header 'X-Team: payments' --max-rate 10`)
	var connect, response time.Duration
	f := cmd.Flags()
	endpoint := f.String("endpoint", "", "`URL` to deliver to")
	events := f.StringSlice("event", nil, "event `types` to send")
	tags := f.StringSlice("tag", nil, "send only for runs with one of these `tags`; '' for all runs")
	method := f.String("method", "", "POST, PUT or PATCH")
	lines := f.StringArray("header", nil, "a `'Name: value'` to send; together they replace all custom headers, and '' removes them")
	durationFlag(f, &connect, "connect-timeout", "time to connect; 0 is the host's default")
	durationFlag(f, &response, "response-timeout", "time to respond; 0 is the host's default")
	size := f.Int64("response-bytes", 0, "most bytes to read of a response; 0 is the host's default")
	standard := f.Bool("standard-headers", false, "also send the headers of Standard Webhooks, with no challenge")
	rate := f.Float64("max-rate", 0, "most attempts a second; 0 is no limit")
	return calling(cmd, webhookFields, func(args []string) (client.Request, error) {
		headers, err := webhooks.ParseHeaders(*lines)
		if err != nil {
			return client.Request{}, usageErrorf("--header %v", err)
		}
		update := webhooks.Update{
			URL: ifSet(cmd, "endpoint", *endpoint), Events: ifSet(cmd, "event", *events), Tags: ifSet(cmd, "tag", *tags),
			Method: ifSet(cmd, "method", *method), Headers: ifSet(cmd, "header", headers), RateLimit: ifSet(cmd, "max-rate", *rate),
			ConnectTimeoutMs:  ifSet(cmd, "connect-timeout", connect.Milliseconds()),
			ResponseTimeoutMs: ifSet(cmd, "response-timeout", response.Milliseconds()),
			MaxResponseBytes:  ifSet(cmd, "response-bytes", *size),
			StandardHeaders:   ifSet(cmd, "standard-headers", *standard),
		}
		if update == (webhooks.Update{}) {
			return client.Request{}, usageErrorf("name a setting to change")
		}
		return client.Request{Method: http.MethodPatch, Path: client.Path("admin", "webhooks", args[0]), Body: update}, nil
	})
}

func webhooksPingCommand() *cobra.Command {
	cmd := define("ping WEBHOOK", "Send one signed test message; exit 1 if it is not delivered", `wophost webhooks ping "$WEBHOOK"`)
	return remote(cmd, func(cmd *cobra.Command, args []string, c *client.Client) error {
		var pinged jsontext.Value
		if err := c.Call(cmd.Context(), client.Request{Method: http.MethodPost, Path: client.Path("admin", "webhooks", args[0], "ping")}, &pinged); err != nil {
			return err
		}
		err := showOne(cmd, pinged, []column{{"Delivered", "delivered"}, {"Status", "status"}, {"Error", "error"}, {"Milliseconds", "durationMs"}})
		if err == nil && textAt(pinged, "delivered") != "true" {
			return errors.New("the test message was not delivered")
		}
		return err
	})
}

func webhooksRotateCommand() *cobra.Command {
	cmd := define("rotate-secret WEBHOOK", "Give a subscription a new secret; the old one signs for a while yet",
		`wophost webhooks rotate-secret "$WEBHOOK"`)
	secret := cmd.Flags().String("secret", "", "the new secret (default: a new one, printed once)")
	return remote(cmd, func(cmd *cobra.Command, args []string, c *client.Client) error {
		if err := refuseEmpty(cmd, "secret"); err != nil {
			return err
		}
		var rotated jsontext.Value
		request := client.Request{Method: http.MethodPost, Path: client.Path("admin", "webhooks", args[0], "rotate-secret"), Body: webhooks.Rotation{Secret: *secret}}
		err := c.Call(cmd.Context(), request, &rotated)
		if *secret != "" && fault.Is(err, fault.Forbidden) {
			// A key with only webhooks:manage has the protocol's route, for subscriptions that opted in to Standard Webhooks.
			request.Path = client.Path("webhooks", args[0], "rotate-secret")
			err = c.Call(cmd.Context(), request, &rotated)
		}
		if err != nil {
			return err
		}
		return showOne(cmd, rotated, secretFields)
	})
}

const callbackSecretPath = "/admin/callback-secret"

func callbackSecretCommand() *cobra.Command {
	cmd := define("callback-secret", "Show the secret that signs the tenant's callbacks", "wophost webhooks callback-secret")
	rotate := cmd.Flags().Bool("rotate", false, "replace it with a new one first")
	return calling(cmd, secretFields, func([]string) (client.Request, error) {
		if *rotate {
			return client.Request{Method: http.MethodPost, Path: callbackSecretPath + "/rotate", Body: webhooks.Rotation{}}, nil
		}
		return client.Request{Method: http.MethodGet, Path: callbackSecretPath}, nil
	})
}

func deliveriesCommand() *cobra.Command {
	list := listing{
		path: "/admin/deliveries", member: "deliveries", whenEmpty: "No deliveries match.",
		columns: []column{
			{"ID", "deliveryId"}, {"KIND", "kind"}, {"STATE", "state"}, {"ATTEMPTS", "attemptCount"}, {"EVENT", "eventType"}, {"TO", "origin"}, {"CREATED", "createdAt"},
		},
		filters: []filter{
			{"run", "runId", "only this run's deliveries", nil},
			{"webhook", "webhookId", "only this subscription's deliveries", nil},
			{"state", "state", "only pending, delivered, dead or withdrawn ones", []string{"pending", "delivered", "dead", "withdrawn"}},
		},
	}.command("List deliveries, newest first", "wophost deliveries list --state dead")

	fields := []column{
		{"Delivery", "deliveryId"}, {"Kind", "kind"}, {"State", "state"}, {"Reason", "reason"}, {"Because", "explanation"}, {"Next attempt", "nextAttemptAt"},
		{"To", "origin"}, {"Recipient", "recipient"}, {"Webhook", "webhookId"}, {"Run", "runId"}, {"Event", "eventType"},
	}
	get := remote(define("get DELIVERY", "Show a delivery and its attempts", `wophost deliveries get "$DELIVERY"`),
		func(cmd *cobra.Command, args []string, c *client.Client) error {
			var delivery jsontext.Value
			if err := c.Get(cmd.Context(), client.Path("admin", "deliveries", args[0]), &delivery); err != nil {
				return err
			}
			if err := showOne(cmd, delivery, fields); err != nil || wantsJSON(cmd) {
				return err
			}
			cmd.PrintErrln()
			return showList(cmd, itemsAt(delivery, "attempts"), "No attempt yet.", []column{
				{"AT", "at"}, {"TO", "origin"}, {"MS", "durationMs"}, {"STATUS", "status"}, {"ERROR", "error"},
			})
		})
	redeliver := calling(define("redeliver DELIVERY", "Send a delivery again now", `wophost deliveries redeliver "$DELIVERY"`),
		fields, to(http.MethodPost, "/admin/deliveries/%s/redeliver"))
	return group("deliveries", "See and mend callbacks, webhooks and emails", list, get, redeliver, redeliverDeadCommand())
}

func redeliverDeadCommand() *cobra.Command {
	cmd := define("redeliver-dead", "Send again every delivery that died in a time range",
		"wophost deliveries redeliver-dead --since 6h", `wophost deliveries redeliver-dead --all --webhook "$WEBHOOK"`,
		"wophost deliveries redeliver-dead --since 2027-03-01T09:00:00Z --until 2h")
	since := cmd.Flags().String("since", "", "start of the range: an RFC 3339 `time`, or how long ago")
	until := cmd.Flags().String("until", "", "end of the range, as a `time` in the same forms (default: now)")
	var r outbox.Redelivery
	webhook := cmd.Flags().String("webhook", "", "only this subscription's deliveries")
	all := cmd.Flags().Bool("all", false, "every dead letter that is still kept, in place of --since")
	return calling(cmd, []column{{"Queued again", "redelivered"}}, func([]string) (_ client.Request, err error) {
		if err := refuseEmpty(cmd, "webhook", "until"); err != nil {
			return client.Request{}, err
		}
		if *all == cmd.Flags().Changed("since") {
			return client.Request{}, usageErrorf("give either --since or --all")
		}
		if !*all {
			r.Since, err = parseMoment("--since", *since)
		}
		if err == nil && *until != "" {
			r.Until, err = parseMoment("--until", *until)
		}
		if err == nil && *webhook != "" {
			r.WebhookID, err = ids.ParseSegment(*webhook)
		}
		return client.Request{Method: http.MethodPost, Path: "/admin/deliveries/redeliver", Body: r}, err
	})
}

func parseMoment(flag, text string) (time.Time, error) {
	var ago duration
	if ago.Set(text) == nil {
		return time.Now().Add(-time.Duration(ago)).UTC(), nil
	}
	moment, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return moment, usageErrorf("%s is %q, but must be a time such as 2027-03-01T09:00:00Z, or how long ago, such as 6h", flag, text)
	}
	return moment, nil
}
