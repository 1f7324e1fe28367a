package fetch_test

import (
	"strings"
	"testing"

	"github.com/wophost/wophost/internal/nodes/fetch"
	"github.com/wophost/wophost/internal/nodes/nodetest"
)

func TestMistakesAreFoundAtLoad(t *testing.T) {
	const post = `method: POST, url: "https://example.com", `
	for config, want := range map[string]string{
		`colour: red`: "colour",
		``:            "needs a url", `url: example.com/x`: "must begin with https://", `url: "ftp://example.com"`: "must begin with https://",
		`url: "https://example.com/a b"`: "%20", `url: "https://me:pw@example.com"`: "credentials", `url: "https://example.com/#${a}"`: "fragment",
		`url: "https://example.com${a}"`: "extend the host", `url: "${a}${b}"`: "extend the host", `url: "${a}.example.com"`: "followed by / or ?",
		`url: "http${a}://example.com"`: "must begin with", `url: "https://example.com/{{id}}"`: "write ${name}",
		`url: "${secrets.URL}"`: "not in its host", `url: "https://${secrets.HOST}/x"`: "not in its host",
		`url: "${a}/x", headers: {A: "${secrets.KEY}"}`:                              "must spell out",
		`url: "https://${a}.example.com/${secrets.KEY}"`:                             "must spell out",
		`url: "https://example.com:${a}/", query: {key: "${secrets.KEY}"}`:           "must spell out",
		`method: POST, url: "${a}", body: {login: [{password: "${secrets.KEY}"}]}`:   "must spell out",
		`url: "https://example.com", body: {}`:                                       "has no body",
		`url: "https://example.com", method: TRACE`:                                  "TRACE",
		post + `body: '{"name": "${a}"}'`:                                            "as an object or a list",
		post + `headers: {content-type: text/plain}, body: {}`:                       "must be text",
		post + `headers: {content-type: application/x-www-form-urlencoded}, body: x`: "a member for each field",
		post + `headers: {content-type: "${a}"}`:                                     "cannot be computed",
		post + `headers: {host: example.net}`:                                        "sets this header itself",
		post + `headers: {idempotency-key: k}`:                                       "set businessKey",
		post + `headers: {A: x, a: z}`:                                               "twice",
		post + `headers: {"a b": x}`:                                                 "valid header name",
		post + `headers: {A: "x\r\nB: z"}`:                                           "line break",
		post + `businessKey: "refund-{{a}}"`:                                         "tells one call from another",
		post + `businessKey: null`:                                                   "tells one call from another",
		post + `businessKey: "${secrets.KEY}"`:                                       "only in the config of a fetch",
		post + `auth: {type: bearer}`:                                                "bearer",
		post + `auth: {type: oauth2}`:                                                "only provider",
		post + `auth: {type: basic}`:                                                 "a username and a password",
		post + `auth: {type: oauth2, provider: p}, headers: {authorization: x}`:      "leave that out",
		`url: "${a}/x", auth: {type: basic, username: "${secrets.KEY}"}`:             "must spell out",
		post + `timeoutMs: 120001`:                                                   "from 100 to 120000",
		post + `retry: {maxAttempts: 0}`:                                             "from 1 to 100",
		post + `retry: {initialDelayMs: 9, maxDelayMs: 8}`:                           "at least initialDelayMs",
	} {
		_, err := nodetest.Parse(fetch.Options{}, "type: core.openwop.http.fetch, config: {"+config+"}", "")
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "test.yaml:5") {
			t.Errorf("{%s}: got %v, want %q on line 5", config, err, want)
		}
	}
}
