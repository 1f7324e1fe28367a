package conformance

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
)

var requestChecks = []check{
	{"ids.spellings", "", "A bound id is accepted as tenant~2Fopaque and as tenant%2Fopaque, also before a :verb.", func(p *probe) {
		r := p.finished()
		for _, segment := range []string{project(r.id), url.PathEscape(r.id)} {
			p.get("/runs/"+segment).want(http.StatusOK).at("runId").fits("bound").is(`%q`, r.id)
			p.get("/runs/" + segment + "/events/poll?timeout=1").want(http.StatusOK)
			p.post("/runs/"+segment+":pause", `{}`).refused("run_terminal")
		}
	}},
	{"ids.malformed", "", "A stray ~ is 400 validation_error, not 404; so are a bare id and one projected twice, unless major 1 is served too.", func(p *probe) {
		r := p.finished()
		r.get("~G").invalid()
		_, opaque, _ := strings.Cut(r.id, "/")
		bare, twice := p.get("/runs/"+opaque), p.get("/runs/"+project(project(r.id)))
		if p.servesMajor(1) {
			bare.want(http.StatusOK).at("runId").is(`%q`, r.id)
			twice.refused("not_found")
			return
		}
		bare.invalid()
		twice.invalid()
	}},
	{"ids.foreign", "", "An id of another tenant is 403 id_tenant_mismatch on every operation, before any lookup.", func(p *probe) {
		for _, op := range p.served() {
			if op.takesBoundID() {
				p.call(op, project(foreignID)).refused("id_tenant_mismatch")
			}
		}
	}},
	{"ids.unknown", "", "An unknown id in the caller's tenant is 404 not_found on every operation, with no challenge.", func(p *probe) {
		unknown := project(p.finished().sibling().id)
		for _, op := range p.served() {
			if op.takesBoundID() {
				r := p.call(op, unknown)
				r.refused("not_found")
				r.hasHeader("WWW-Authenticate", "")
			}
		}
	}},

	{"requests.malformed", "", "A body that is not the JSON object the operation takes is 400; another media type is 415.", func(p *probe) {
		for _, body := range []string{`{"workflowId":`, `[]`, `{}`, `{"workflowId":7}`, p.creation("noop", `"surprise":1`), p.creation("noop", `"inputs":[]`)} {
			p.post("/runs", body).invalid()
		}
		p.post("/runs", p.creation("noop"), header{"Content-Type", "text/plain"}).refused("unsupported_media_type")
	}},
	{"requests.too-large", "limits.maxRequestBodyBytes", "A body past the advertised size is 413 payload_too_large.", func(p *probe) {
		limit := p.advertised("limits.maxRequestBodyBytes").int()
		p.appliesIf(0 <= limit && limit <= 64<<20, "the runner sends no body of %d bytes", limit)
		p.create("noop", `"metadata":{"filler":"`+strings.Repeat("x", limit)+`"}`).refused("payload_too_large")
	}},
	{"requests.compression", "", "A response is compressed only on request, and then varies by Accept-Encoding.", func(p *probe) {
		p.get("/openapi.json", anonymous).hasHeader("Content-Encoding", "")
		if r := p.get("/openapi.json", anonymous, header{"Accept-Encoding", "gzip"}); r.header.Get("Content-Encoding") != "" {
			p.require(r.lists("Vary", "Accept-Encoding"), "a compressed response lacks Vary: Accept-Encoding")
		}
	}},
	{"requests.cors", "", "A preflight that grants the origin admits the operation's method and all its request headers.", func(p *probe) {
		granted := false
		for _, op := range p.served() {
			wanted := op.requestHeaders()
			r := p.do(http.MethodOptions, op.on(project(foreignID)), "", anonymous, header{"OpenWOP-Version", ""}, header{"Origin", p.Origin},
				header{"Access-Control-Request-Method", op.method}, header{"Access-Control-Request-Headers", strings.Join(wanted, ",")})
			if origin := r.header.Get("Access-Control-Allow-Origin"); origin != p.Origin && origin != "*" {
				continue
			}
			granted = true
			admits := func(list, name string) bool {
				starCovers := name != "authorization" && r.header.Get("Access-Control-Allow-Credentials") != "true"
				return r.lists(list, name) || starCovers && r.lists(list, "*")
			}
			p.require(admits("Access-Control-Allow-Methods", op.method), "the preflight does not admit %s", op.method)
			for _, name := range wanted {
				p.require(admits("Access-Control-Allow-Headers", name), "the preflight does not admit the header %s", name)
			}
		}
		p.appliesIf(granted, "the host does not grant the origin %s", p.Origin)
	}},
}

func (op operation) requestHeaders() []string {
	names := []string{"openwop-version", "openwop-client-version"}
	if op.scope != "" {
		names = append(names, "authorization")
	}
	if op.body != "" {
		names = append(names, "content-type", "idempotency-key")
	}
	switch op.shape {
	case "created":
		names = append(names, "openwop-dedup", "openwop-force-engine-version")
	case "discovery", "snapshot":
		names = append(names, "if-none-match")
	}
	if strings.HasSuffix(op.path, "/events") {
		names = append(names, "last-event-id")
	}
	return names
}

// lists tells whether a comma-separated header has a member.
func (r reply) lists(name, member string) bool {
	return slices.ContainsFunc(strings.Split(strings.Join(r.header.Values(name), ","), ","), func(item string) bool {
		return strings.EqualFold(strings.TrimSpace(item), member)
	})
}
