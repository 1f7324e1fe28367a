package fetch_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/nodes/nodetest"
	"github.com/wophost/wophost/internal/secrets/oauth"
)

func TestBasicAuth(t *testing.T) {
	s := newService(t, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, "got ", r.Header.Get("Authorization")) })
	const config = `url: SERVICE, auth: {type: basic, username: "${a}", password: "${secrets.KEY}"}`
	outputs := s.mustFetch(t, config, nodetest.Variables{"a": nodetest.Plain(`"zoë"`)})
	r, _, _ := s.received()
	if user, password, _ := r.BasicAuth(); user != "zoë" || password != secret {
		t.Errorf("sent %s and %s", user, password)
	}
	nodetest.WantJSON(t, outputs["body"].Logged(), `"got Basic [REDACTED]"`)
	_, err := s.fetch(t, config, "", nodetest.Variables{"a": nodetest.Plain(`"admin:x"`)})
	_ = nodetest.WantFailure(t, err, fault.Validation, "colon")
}

// issuer is a token endpoint and the API behind it, which takes only the latest token.
type issuer struct {
	*service
	issued, calls atomic.Int64
	// status, when set, is the token endpoint's answer. revoked has the API refuse every token.
	status  atomic.Int64
	revoked atomic.Bool
}

const withOAuth = `url: SERVICE/api, auth: {type: oauth2, provider: vendors}`

func newIssuer(t *testing.T) *issuer {
	i := &issuer{}
	i.service = newService(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch status := int(i.status.Load()); {
		case r.URL.Path == "/api":
			i.calls.Add(1)
			if i.revoked.Load() || r.Header.Get("Authorization") != fmt.Sprint("Bearer token-", i.issued.Load()) {
				w.WriteHeader(http.StatusUnauthorized)
			}
			fmt.Fprintf(w, `{"echo":%q}`, r.Header.Get("Authorization"))
		// As some providers do, it reads the client only from the form.
		case status != 0 || r.PostFormValue("client_secret") != secret || r.PostFormValue("scope") != "read write":
			w.WriteHeader(max(status, http.StatusBadRequest))
			fmt.Fprintf(w, `{"error":"invalid_client","error_description":%q}`, "bad "+r.PostFormValue("client_secret"))
		default:
			fmt.Fprintf(w, `{"access_token":"token-%d","token_type":"bearer","expires_in":"3600"}`, i.issued.Add(1))
		}
	})
	i.store(t, "vendors", i.URL)
	return i
}

func (i *issuer) store(t *testing.T, name, host string) {
	t.Helper()
	settings := oauth.Settings{TokenURL: i.URL + "/token", ClientID: "wophost", Scopes: []string{"read", "write"}, Hosts: []string{host}}
	if _, err := i.options.OAuth.(*oauth.Service).Put(t.Context(), auth.Operator("acme"), name, oauth.PutRequest{Settings: settings, ClientSecret: secret + "\n"}, nil); err != nil {
		t.Fatal(err)
	}
}

func (i *issuer) want(t *testing.T, issued, calls int64) {
	t.Helper()
	if i.issued.Load() != issued || i.calls.Load() != calls {
		t.Fatalf("%d tokens and %d calls, want %d and %d", i.issued.Load(), i.calls.Load(), issued, calls)
	}
}

func TestATokenIsSharedRenewedAndNeverShown(t *testing.T) {
	i := newIssuer(t)
	var runs sync.WaitGroup
	for range 8 {
		runs.Go(func() {
			if outputs, err := i.fetch(t, withOAuth, "", nil); err != nil || strings.Contains(string(outputs.Object().Real), "token-") {
				t.Errorf("%s, %v", outputs.Object().Real, err)
			}
		})
	}
	runs.Wait()
	i.want(t, 1, 8)

	i.clock.Advance(59*time.Minute + 45*time.Second)
	i.mustFetch(t, withOAuth, nil)
	i.want(t, 2, 9)

	i.issued.Add(1)
	i.mustFetch(t, withOAuth, nil)
	i.want(t, 4, 11)

	i.store(t, "vendors", i.URL)
	i.mustFetch(t, withOAuth, nil)
	i.want(t, 5, 12)

	i.revoked.Store(true)
	_, err := i.fetch(t, withOAuth, "", nil)
	if nodetest.WantFailure(t, err, fault.UpstreamUnavailable, `401 Unauthorized: {"echo":"Bearer [REDACTED]"}`).Retryable {
		t.Error("a second 401 would be retried")
	}
	i.want(t, 6, 14)
}

func TestWithNoTokenNothingIsSent(t *testing.T) {
	i := newIssuer(t)
	i.store(t, "elsewhere", "api.example.com")
	for _, c := range []struct {
		provider string
		status   int64
		code     fault.Code
		message  string
	}{
		{"absent", 0, fault.CredentialNotFound, "no OAuth provider named absent"},
		{"elsewhere", 0, fault.CredentialForbidden, "may not be sent to this host"},
		{"vendors", 401, fault.CredentialForbidden, "it answered 401 invalid_client bad [REDACTED]"},
		{"vendors", 503, fault.UpstreamUnavailable, "no token from vendors: it answered 503"},
	} {
		i.status.Store(c.status)
		_, err := i.fetch(t, strings.Replace(withOAuth, "vendors", c.provider, 1), routeOnStatus, nil)
		if failure := nodetest.WantFailure(t, err, c.code, c.message); failure.Retryable != (c.status == 503) || failure.Outputs != nil || failure.OutcomeUnknown {
			t.Errorf("%+v", failure)
		}
	}
	i.want(t, 0, 0)
}
