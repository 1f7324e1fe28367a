package apply

import (
	"cmp"
	"context"
	"net/http"
	"slices"

	"github.com/wophost/wophost/internal/client"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/webhooks"
	"github.com/wophost/wophost/internal/workflow/document"
)

// endpoint is an entry of endpoints.yaml: a subscription, known by its URL.
type endpoint struct {
	Item              *document.Item    `json:"-"`
	URL               string            `json:"url" required:""`
	Events            []string          `json:"events" required:""`
	Tags              []string          `json:"tags"`
	Secret            string            `json:"secret"`
	Method            string            `json:"method"`
	Headers           map[string]string `json:"headers"`
	ConnectTimeoutMs  int64             `json:"connectTimeoutMs"`
	ResponseTimeoutMs int64             `json:"responseTimeoutMs"`
	MaxResponseBytes  int64             `json:"maxResponseBytes"`
	RateLimit         float64           `json:"rateLimit"`
	StandardHeaders   bool              `json:"standardHeaders"`
	// written is the URL as the file has it, which shows nothing of the environment.
	file, written string
}

func (e *endpoint) resolve(file *listFile) (string, document.Place) {
	e.file, e.written = file.path, e.URL
	e.URL, e.Secret = file.expand(e.Item.At("url"), e.URL), file.secret(e.Item.At("secret"), e.Secret)
	for name, value := range e.Headers {
		e.Headers[name] = file.expand(e.Item.At("headers", name), value)
	}
	e.Method = cmp.Or(e.Method, http.MethodPost)
	return e.URL, e.Item.At("url")
}

// settings names every setting, so that one which the file no longer has goes back to its default.
func (e *endpoint) settings() webhooks.Update {
	return webhooks.Update{
		URL: &e.URL, Events: &e.Events, Tags: &e.Tags, Method: &e.Method, Headers: &e.Headers, RateLimit: &e.RateLimit, StandardHeaders: &e.StandardHeaders,
		ConnectTimeoutMs: &e.ConnectTimeoutMs, ResponseTimeoutMs: &e.ResponseTimeoutMs, MaxResponseBytes: &e.MaxResponseBytes,
	}
}

func (p *Plan) endpoints(ctx context.Context, f *Folder) error {
	if f.endpoints == nil {
		return nil
	}
	listed, err := listAll[webhooks.Subscription](ctx, p.host, "/admin/webhooks", "webhooks")
	if err != nil {
		return err
	}
	wanted := map[ids.Bound]bool{}
	for _, e := range f.endpoints {
		var found webhooks.Comparison
		request := client.Request{Method: http.MethodPost, Path: "/admin/webhooks:compare", Body: webhooks.Wanted{Update: e.settings(), Secret: e.Secret}}
		if err := p.noteRefusal(e.file, e.written, p.host.Call(ctx, request, &found)); err != nil {
			return err
		}
		// Any further match doubles the deliveries, and is left to be pruned.
		var match webhooks.Match
		if len(found.Matches) > 0 {
			match = found.Matches[0]
		}
		wanted[match.WebhookID] = true
		p.want("endpoint", e.written, !match.WebhookID.IsZero(), match.Differs, func(ctx context.Context, change *Change) error {
			return p.putEndpoint(ctx, &e, match.WebhookID, change)
		})
	}
	for _, held := range listed {
		if id := held.WebhookID.String(); !wanted[held.WebhookID] {
			p.extra("endpoint", held.URL+" ("+id+")", client.Path("webhooks", id))
		}
	}
	return nil
}

func (p *Plan) putEndpoint(ctx context.Context, e *endpoint, id ids.Bound, change *Change) error {
	if id.IsZero() {
		var registered webhooks.Registered
		registration := webhooks.Registration{URL: e.URL, Events: e.Events, Tags: e.Tags, Secret: e.Secret}
		if err := p.host.Call(ctx, client.Request{Method: http.MethodPost, Path: "/webhooks", Body: registration}, &registered); err != nil {
			return err
		}
		if id = registered.WebhookID; e.Secret == "" {
			// The one that the host made is not printed, since this output ends up in CI logs.
			change.Note = "for a signing secret: wophost webhooks rotate-secret " + id.String()
		}
	}
	path := client.Path("admin", "webhooks", id.String())
	if slices.Contains(change.Differs, "secret") {
		if err := p.host.Call(ctx, client.Request{Method: http.MethodPost, Path: path + "/rotate-secret", Body: webhooks.Rotation{Secret: e.Secret}}, nil); err != nil {
			return err
		}
	}
	return p.host.Call(ctx, client.Request{Method: http.MethodPatch, Path: path, Body: e.settings()}, nil)
}
