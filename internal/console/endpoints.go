package console

import (
	"context"
	"net/url"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/console/form"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/outbox"
	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/webhooks"
)

const endpointsPath = "/console/endpoints"

func (c *console) endpointRoutes(r *router) {
	const one = endpointsPath + "/{id}"
	r.section("Endpoints", endpointsPath, c.listEndpoints, "listWebhooks", "listOrigins")
	r.route("POST "+endpointsPath, c.addEndpoint, "registerWebhook", "listWebhooks")
	r.route("POST "+endpointsPath+"/callback-secret", c.rotateCallbackSecret, "rotateCallbackSecret", "listWebhooks")
	r.route("GET "+one, c.showEndpoint, "getWebhook")
	r.route("POST "+one, c.editEndpoint, "updateWebhook", "getWebhook")
	r.route("POST "+one+"/ping", c.pingEndpoint, "pingWebhook", "getWebhook")
	r.route("POST "+one+"/pause", func(v *visit) error { return c.changeEndpoint(v, c.Webhooks.Pause) }, "pauseWebhook")
	r.route("POST "+one+"/resume", func(v *visit) error { return c.changeEndpoint(v, c.Webhooks.Resume) }, "resumeWebhook")
	r.route("POST "+one+"/rotate-secret", c.rotateEndpointSecret, "rotateAnyWebhookSecret", "getWebhook")
	r.route("POST "+one+"/delete", c.deleteEndpoint, "unregisterWebhook")
}

// destinationFields are what adding and editing an endpoint both ask for.
type destinationFields struct{ URL, Events, Tags *form.Field }

func newDestinationFields() destinationFields {
	return destinationFields{
		URL:    &form.Field{Name: "url", Label: "URL", Control: form.Line, Required: true},
		Events: &form.Field{Name: "events", Label: "Events", Hint: "Such as run.completed, run.failed or approval.granted. One on each line.", Control: form.Text, Required: true},
		Tags:   &form.Field{Name: "tags", Label: "Tags", Hint: "Only runs that have one of these. One on each line.", Control: form.Text},
	}
}

func (f destinationFields) Fields() []*form.Field { return []*form.Field{f.URL, f.Events, f.Tags} }

func (f destinationFields) read(sent url.Values) webhooks.Registration {
	return webhooks.Registration{URL: strings.TrimSpace(f.URL.Text(sent)), Events: split(f.Events.Text(sent), "\n, "), Tags: split(f.Tags.Text(sent), "\n")}
}

type endpointList struct {
	destinationFields
	Webhooks []webhooks.Subscription
	Origins  []outbox.Origin
	// Callbacks selects the deliveries that belong to no subscription.
	Callbacks ids.Bound
	// CallbackSecret is set when it was asked for, or has just been replaced.
	CallbackSecret *webhooks.CallbackSecret
}

func (c *console) drawEndpoints(v *visit, list endpointList, problem error) error {
	found, err := c.Webhooks.List(v.Context(), v.viewer.Tenant)
	if err != nil {
		return err
	}
	origins, err := c.Outbox.Origins(v.Context(), v.viewer.Tenant)
	if err != nil {
		return err
	}
	list.Webhooks, list.Origins, list.Callbacks = found.Webhooks, origins.Origins, outbox.CallbackID(v.viewer.Tenant)
	return c.render(v, page{Template: "endpoints", Title: "Endpoints", Problem: problem, Data: list})
}

func (c *console) listEndpoints(v *visit) error {
	list := endpointList{destinationFields: newDestinationFields()}
	if v.URL.Query().Has("reveal") && c.may(v, "getCallbackSecret") {
		secret, err := c.Webhooks.CallbackSecret(v.Context(), v.viewer.Tenant)
		if err != nil {
			return err
		}
		list.CallbackSecret = &secret
	}
	return c.drawEndpoints(v, list, nil)
}

func (c *console) rotateCallbackSecret(v *visit) error {
	if _, err := once(c, v, func(ack store.Ack[webhooks.Rotated]) (webhooks.Rotated, error) {
		return c.Webhooks.RotateCallbackSecret(v.Context(), *v.viewer, webhooks.Rotation{}, ack)
	}); err != nil {
		return err
	}
	return c.redirect(v, endpointsPath+"?reveal#callbacks")
}

func (c *console) addEndpoint(v *visit) error {
	fields := newDestinationFields()
	request := fields.read(v.PostForm)
	added, err := once(c, v, func(ack store.Ack[webhooks.Registered]) (none webhooks.Registered, _ error) {
		if err := form.Mistakes(fields.Fields()...); err != nil {
			return none, err
		}
		return c.Webhooks.Register(v.Context(), *v.viewer, request, ack)
	})
	if err != nil {
		return c.drawEndpoints(v, endpointList{destinationFields: fields}, form.Blame(err, fields.Fields()...))
	}
	return c.drawEndpoint(v, added.WebhookID, endpointPage{Secret: added.Secret}, nil)
}

type endpointPage struct {
	webhooks.Subscription
	Form   *endpointForm
	Recent []outbox.Delivery
	// Secret is one that was just made, which no later page shows.
	Secret string
	Pinged *webhooks.Pinged
}

// drawEndpoint fills in what p lacks.
func (c *console) drawEndpoint(v *visit, id ids.Bound, p endpointPage, problem error) (err error) {
	if p.Subscription, err = c.Webhooks.Get(v.Context(), v.viewer.Tenant, id); err != nil {
		return err
	}
	recent, err := c.Outbox.Deliveries(v.Context(), v.viewer.Tenant, outbox.Filter{WebhookID: id, Limit: 10})
	if err != nil {
		return err
	}
	if p.Recent = recent.Deliveries; p.Form == nil {
		p.Form = newEndpointForm().showing(p.Subscription)
	}
	return c.render(v, page{Template: "endpoint", Title: "Endpoint", Problem: problem, Data: p})
}

func (c *console) showEndpoint(v *visit) error {
	id, err := v.id()
	if err != nil {
		return err
	}
	return c.drawEndpoint(v, id, endpointPage{}, nil)
}

type endpointForm struct {
	destinationFields
	Method, Headers, Choices                         *form.Field
	ConnectTimeout, ResponseTimeout, Size, RateLimit *form.Field
}

const (
	choiceStandardHeaders = "standardHeaders"
	choiceNoHeaders       = "noHeaders"
)

func newEndpointForm() *endpointForm {
	number := func(name, label, hint string) *form.Field {
		return &form.Field{Name: name, Label: label, Hint: hint, Control: form.Number}
	}
	f := &endpointForm{
		destinationFields: newDestinationFields(),
		Method: &form.Field{Name: "method", Label: "Method", Control: form.One, Required: true,
			Options: []form.Option{form.Choice("POST", "POST"), form.Choice("PUT", "PUT"), form.Choice("PATCH", "PATCH")}},
		Headers: &form.Field{Name: "headers", Label: "Headers", Hint: "Name: value, one on each line. They replace all custom headers. Blank keeps them.", Control: form.Text, Secret: true},
		Choices: &form.Field{Name: choiceStandardHeaders, Label: "Also", Control: form.Several, Options: []form.Option{
			form.Choice("Send the headers of Standard Webhooks", choiceStandardHeaders), form.Choice("Remove the custom headers", choiceNoHeaders),
		}},
		ConnectTimeout:  number("connectTimeoutMs", "Time to connect", "In milliseconds. Blank is the host's default."),
		ResponseTimeout: number("responseTimeoutMs", "Time to respond", "In milliseconds. Blank is the host's default."),
		Size:            number("maxResponseBytes", "Most bytes to read of a response", "Blank is the host's default."),
		RateLimit:       number("rateLimit", "Most attempts a second", "Blank is no limit."),
	}
	f.URL.Hint = "xxxxx stands for a query or a password. Leave the URL as it is to keep them."
	return f
}

// Fields are in the order of the page.
func (f *endpointForm) Fields() []*form.Field {
	return append(f.destinationFields.Fields(), f.Method, f.Headers, f.Choices, f.ConnectTimeout, f.ResponseTimeout, f.Size, f.RateLimit)
}

func (f *endpointForm) showing(sub webhooks.Subscription) *endpointForm {
	f.URL.Typed, f.Events.Typed, f.Tags.Typed = sub.URL, strings.Join(sub.Events, "\n"), strings.Join(sub.Tags, "\n")
	f.Method.Fill(form.Quote(sub.Method))
	f.Choices.Options[0].Chosen = sub.StandardHeaders
	for field, value := range map[*form.Field]float64{
		f.ConnectTimeout: float64(sub.ConnectTimeoutMs), f.ResponseTimeout: float64(sub.ResponseTimeoutMs), f.Size: float64(sub.MaxResponseBytes), f.RateLimit: sub.RateLimit,
	} {
		if value != 0 {
			field.Typed = strconv.FormatFloat(value, 'f', -1, 64)
		}
	}
	return f
}

// readNumber gives zero for a blank field.
func readNumber[T int64 | float64](f *form.Field, sent url.Values) *T {
	n := new(T)
	if value := f.Read(sent); value != nil && json.Unmarshal(value, n) != nil {
		f.Problem = "must be a whole number"
	}
	return n
}

func (f *endpointForm) read(sent url.Values) webhooks.Update {
	to := f.destinationFields.read(sent)
	f.Choices.Read(sent)
	u := webhooks.Update{
		URL: &to.URL, Events: &to.Events, Tags: &to.Tags, Method: new(f.Method.Text(sent)), StandardHeaders: &f.Choices.Options[0].Chosen,
		ConnectTimeoutMs: readNumber[int64](f.ConnectTimeout, sent), ResponseTimeoutMs: readNumber[int64](f.ResponseTimeout, sent),
		MaxResponseBytes: readNumber[int64](f.Size, sent), RateLimit: readNumber[float64](f.RateLimit, sent),
	}
	headers, err := webhooks.ParseHeaders(split(f.Headers.Text(sent), "\n"))
	if err != nil {
		f.Headers.Problem = err.Error()
	}
	if len(headers) > 0 || f.Choices.Options[1].Chosen {
		u.Headers = &headers
	}
	return u
}

func (c *console) editEndpoint(v *visit) error {
	id, err := v.id()
	if err != nil {
		return err
	}
	f := newEndpointForm()
	update := f.read(c.withSecrets(v, v.PostForm, f.Fields()))
	if _, err = once(c, v, func(ack store.Ack[webhooks.Subscription]) (none webhooks.Subscription, _ error) {
		if err := form.Mistakes(f.Fields()...); err != nil {
			return none, err
		}
		return c.Webhooks.Update(v.Context(), *v.viewer, id, update, ack)
	}); err != nil {
		return c.drawEndpoint(v, id, endpointPage{Form: f}, form.Blame(err, f.Fields()...))
	}
	return c.redirect(v, itemPath("endpoints", id))
}

// endpointAction is a method of the service that needs only the subscription's id.
type endpointAction[T any] func(context.Context, auth.Principal, ids.Bound, store.Ack[T]) (T, error)

func onEndpoint[T any](c *console, v *visit, do endpointAction[T]) (id ids.Bound, result T, err error) {
	if id, err = v.id(); err == nil {
		result, err = once(c, v, func(ack store.Ack[T]) (T, error) { return do(v.Context(), *v.viewer, id, ack) })
	}
	return id, result, err
}

func (c *console) changeEndpoint(v *visit, change endpointAction[webhooks.Subscription]) error {
	id, _, err := onEndpoint(c, v, change)
	if err != nil {
		return err
	}
	return c.redirect(v, itemPath("endpoints", id))
}

func (c *console) pingEndpoint(v *visit) error {
	id, pinged, err := onEndpoint(c, v, c.Webhooks.Ping)
	if err != nil {
		return err
	}
	return c.drawEndpoint(v, id, endpointPage{Pinged: &pinged}, nil)
}

func (c *console) rotateEndpointSecret(v *visit) error {
	id, rotated, err := onEndpoint(c, v, func(ctx context.Context, caller auth.Principal, id ids.Bound, ack store.Ack[webhooks.Rotated]) (webhooks.Rotated, error) {
		return c.Webhooks.RotateAnySecret(ctx, caller, id, webhooks.Rotation{}, ack)
	})
	if err != nil {
		return err
	}
	return c.drawEndpoint(v, id, endpointPage{Secret: rotated.Secret}, nil)
}

func (c *console) deleteEndpoint(v *visit) error {
	if _, _, err := onEndpoint(c, v, c.Webhooks.Unregister); err != nil {
		return err
	}
	return c.redirect(v, endpointsPath)
}
