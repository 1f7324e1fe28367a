package conformance

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
)

var discoveryChecks = []check{
	{"discovery.shape", "", "The root is closed, holds no retired key, and each family's facets are within their bounds.", func(p *probe) {
		root := p.get(discoveryPath, anonymous).want(http.StatusOK).fits("discovery")
		for _, key := range root.names() {
			root.require(listed(discoveryMetadata, key) || listed(families, key), "has the unknown key %q", key)
		}
	}},
	{"discovery.records", "", "A family has status, since and witness; only limits is stable; any other has an until that is still ahead.", func(p *probe) {
		served := p.advertised("protocolVersions").strings()
		for _, name := range slices.DeleteFunc(strings.Fields(families), func(name string) bool { return !p.advertised(name).exists() }) {
			record := p.advertised(name).fits("family")
			record.require(slices.Contains(served, record.at("since").str()), "has a since that is not a served version")
			if record.at("status").str() == "stable" {
				record.require(name == "limits", "claims to be stable")
				record.lacks("until")
				continue
			}
			until := record.at("until").present()
			if day, err := time.Parse(time.DateOnly, until.str()); err == nil {
				until.require(time.Since(day) < 24*time.Hour, "has passed")
				continue
			}
			for _, version := range served {
				until.require(slices.Compare(numbers(until.str()), numbers(version)) > 0, "is not above the served version %s", version)
			}
		}
	}},
	{"discovery.lanes", "auth", "Each lane names its issuers, its assurance and a kind of revocation that suits it.", func(p *probe) {
		for _, lane := range p.advertised("auth.lanes").present().list() {
			lane.fits("lane")
		}
	}},
	{"discovery.production", "production", "A production host serves the families of the core-standard profile.", func(p *probe) {
		for _, family := range []string{"interrupt", "replay", "webhooks", "idempotency", "eventLog"} {
			p.advertised(family).present()
		}
	}},
	{"discovery.audit-key", "auditLogIntegrity", "The checkpoint key is an Ed25519 SubjectPublicKeyInfo in base64.", func(p *probe) {
		p.checkpointKey()
	}},
	{"discovery.etag", "", "Discovery has an ETag; If-None-Match compares weakly, takes a list or *, and the 304 repeats ETag and Vary.", func(p *probe) {
		first := p.get(discoveryPath, anonymous)
		etag := first.header.Get("ETag")
		p.require(etag != "", "the response has no ETag")
		for _, condition := range []string{etag, "W/" + strings.TrimPrefix(etag, "W/"), `"other", ` + etag, "*"} {
			again := p.get(discoveryPath, anonymous, header{"If-None-Match", condition}, header{"Cache-Control", "no-cache"})
			again.want(http.StatusNotModified)
			again.hasHeader("ETag", etag)
			again.hasHeader("Vary", first.header.Get("Vary"))
		}
		p.get(discoveryPath, anonymous, header{"If-None-Match", `"other"`}).want(http.StatusOK)
	}},
	{"discovery.fixtures", "fixtures", "Each listed fixture is served as a whole definition, and can be started.", func(p *probe) {
		ids := slices.DeleteFunc(p.advertised("fixtures").strings(), func(id string) bool { return !strings.HasPrefix(id, fixturePrefix) })
		slices.Sort(ids)
		own, err := ownWorkflows()
		p.blockedUnless(err == nil, "the runner's workflows cannot be read: %v", err)
		for i, id := range ids {
			p.get("/workflows/"+id).want(http.StatusOK).fits("workflow").at("id").is(`%q`, id)
			// A workflow that the runner does not know might call anywhere.
			if name := strings.TrimPrefix(id, fixturePrefix); own[name] != nil && i%(len(ids)/5+1) == 0 {
				r := p.create(name, `"inputs":{}`)
				p.require(r.status != http.StatusNotFound && r.json().at("details.field").str() != "workflowId", "a listed fixture cannot be started")
			}
		}
		p.get("/workflows/" + madeUp).refused("not_found")
	}},
	{"discovery.unadvertised", "", "An operation whose family is not advertised is 404 not_found.", func(p *probe) {
		id := project(p.finished().id)
		for _, op := range slices.Concat(operations, otherReads) {
			if op.gate != "" && op.gate != optional && !p.claims(op.gate) && op.body == "" && op.method != http.MethodDelete {
				p.get(op.on(id)).refused("not_found")
			}
		}
	}},
	{"discovery.openapi", "", "The OpenAPI document is served without a key.", func(p *probe) {
		document := p.get("/openapi.json", anonymous).want(http.StatusOK)
		document.at("openapi").present()
		document.at("paths./runs").present()
	}},

	{"versions.preferred", "", "preferredVersion is a served version, and answers a request that names none.", func(p *probe) {
		preferred := p.advertised("preferredVersion")
		preferred.require(p.claims("protocolVersions="+preferred.str()), "is not in protocolVersions")
		if p.claims("protocolVersion") {
			p.advertised("protocolVersion").sameAs(preferred)
		}
		r := p.get(discoveryPath, anonymous, header{"OpenWOP-Version", ""})
		r.want(http.StatusOK)
		got := r.header.Get("OpenWOP-Version")
		p.require(numbers(got)[0] == numbers(preferred.str())[0], "the response has the version %q", got)
	}},
	{"versions.major-selects", "", "Only the major selects; one that is not served is 406 with the served versions.", func(p *probe) {
		for _, version := range []string{"2", "2.0", "2.999"} {
			p.get(discoveryPath, anonymous, header{"OpenWOP-Version", version}).want(http.StatusOK).at("protocolVersions").present()
		}
		served := slices.Sorted(slices.Values(p.advertised("protocolVersions").strings()))
		for _, version := range []string{"1", "99.0"} {
			if !p.servesMajor(numbers(version)[0]) {
				echoed := p.get(discoveryPath, anonymous, header{"OpenWOP-Version", version}).
					refused("protocol_version_unsupported").at("details.protocolVersions")
				echoed.require(slices.Equal(slices.Sorted(slices.Values(echoed.strings())), served), "is %s, want %v", echoed, served)
			}
		}
	}},
	{"versions.v1-path", "", "A /v1 path with another major is 400 protocol_version_mismatch.", func(p *probe) {
		p.get("/v1/runs/" + madeUp).refused("protocol_version_mismatch")
	}},
	{"versions.client", "", "Only a well-formed client version below an advertised minimum may draw 426.", func(p *probe) {
		for _, version := range []string{"not-a-version", "999.0.1"} {
			p.get(discoveryPath, anonymous, header{"OpenWOP-Client-Version", version}).want(http.StatusOK)
		}
		old := p.get(discoveryPath, anonymous, header{"OpenWOP-Client-Version", "0.0.1"})
		if old.succeeded() || !p.claims("minClientVersion") {
			old.want(http.StatusOK)
		} else if minimum := old.refused("client_version_unsupported").at("details.minClientVersion"); minimum.exists() {
			minimum.sameAs(p.advertised("minClientVersion"))
		}
	}},
}

func (p *probe) servesMajor(major int) bool {
	return slices.ContainsFunc(p.advertised("protocolVersions").strings(), func(version string) bool { return numbers(version)[0] == major })
}

// checkpointKey is the key under which the audit log's checkpoints are signed.
func (p *probe) checkpointKey() ed25519.PublicKey {
	text := p.advertised("auditLogIntegrity.checkpointPublicKey")
	der, err := base64.StdEncoding.DecodeString(text.str())
	text.require(err == nil, "is not base64")
	parsed, _ := x509.ParsePKIXPublicKey(der)
	key, isEd25519 := parsed.(ed25519.PublicKey)
	text.require(isEd25519, "is not an Ed25519 key")
	return key
}

// numbers reads major.minor; a part that is missing or malformed is 0.
func numbers(version string) []int {
	var major, minor int
	_, _ = fmt.Sscanf(version, "%d.%d", &major, &minor)
	return []int{major, minor}
}
