package oidc_test

import (
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/oidc"
	"github.com/wophost/wophost/internal/oidc/oidctest"
	"github.com/wophost/wophost/internal/store/storetest"
)

type claims = oidctest.Claims

func alice(changes claims) claims {
	all := claims{"sub": "u-alice", "tenant": "acme", "scope": "openid runs:read"}
	maps.Copy(all, changes)
	return all
}

func trust(t *testing.T, settings oidc.Settings) (*oidc.Provider, *storetest.Clock) {
	t.Helper()
	clock := new(storetest.Clock)
	provider, err := oidc.New(oidc.Options{Settings: settings, Now: clock.Now})
	if err != nil {
		t.Fatal(err)
	}
	return provider, clock
}

func code(_ auth.Principal, err error) fault.Code {
	if err == nil {
		return ""
	}
	return fault.From(err).Code
}

func TestEachRefusalHasItsCode(t *testing.T) {
	issuer, impostor := oidctest.Start(t), oidctest.Start(t)
	provider, _ := trust(t, issuer.Settings())
	in := func(seconds int64) int64 { return time.Now().Unix() + seconds }
	signed := func(changes claims) string { return issuer.Token(alice(changes)) }
	plausible := jwt.MapClaims(alice(claims{"iss": issuer.URL, "aud": oidctest.Audience, "iat": in(0), "exp": in(600)}))
	unsigned, _ := jwt.NewWithClaims(jwt.SigningMethodNone, plausible).SignedString(jwt.UnsafeAllowNoneSignatureType)
	symmetric, _ := jwt.NewWithClaims(jwt.SigningMethodHS256, plausible).SignedString([]byte("public key"))
	for name, test := range map[string]struct {
		token string
		want  fault.Code
	}{
		"NearlyTheWholeWindow":  {signed(claims{"exp": in(3540)}), ""},
		"OneOfSeveralAudiences": {signed(claims{"aud": []string{"x", oidctest.Audience}}), ""},
		"IssuerSlightlyAhead":   {signed(claims{"iat": in(10), "nbf": in(10)}), ""},
		"WholeWindowFromAhead":  {signed(claims{"iat": in(10), "exp": in(3610)}), ""},
		"Junk":                  {"junk", fault.Unauthenticated},
		"Huge":                  {signed(claims{"pad": strings.Repeat("x", 20<<10)}), fault.Unauthenticated},
		"Expired":               {signed(claims{"iat": in(-60), "exp": in(-1)}), fault.Unauthenticated},
		"NotYetValid":           {signed(claims{"nbf": in(600)}), fault.Unauthenticated},
		"IssuedInTheFuture":     {signed(claims{"iat": in(600)}), fault.Unauthenticated},
		"Unsigned":              {unsigned, fault.IdentityUnverified},
		"Symmetric":             {symmetric, fault.IdentityUnverified},
		"OtherIssuer":           {signed(claims{"iss": impostor.URL}), fault.IdentityUnverified},
		"OtherKey":              {impostor.Token(alice(claims{"iss": issuer.URL})), fault.IdentityUnverified},
		"OtherAudience":         {signed(claims{"aud": oidctest.ClientID}), fault.AudienceMismatch},
		"NoAudience":            {signed(claims{"aud": nil}), fault.AudienceMismatch},
		"LivesTooLong":          {signed(claims{"iat": in(-120), "exp": in(3540)}), fault.CredentialLifetimeExceeded},
		"EndsTooFarAhead":       {signed(claims{"iat": in(120), "exp": in(3660)}), fault.CredentialLifetimeExceeded},
		"NoIssueTime":           {signed(claims{"iat": nil}), fault.CredentialLifetimeExceeded},
		"NoExpiry":              {signed(claims{"exp": nil}), fault.CredentialLifetimeExceeded},
		"NoSubject":             {signed(claims{"sub": nil}), fault.IdentityUnresolvable},
		"SubjectWithSlash":      {signed(claims{"sub": "a/b"}), fault.IdentityUnresolvable},
		"NoTenant":              {signed(claims{"tenant": nil}), fault.Forbidden},
		"TwoTenants":            {signed(claims{"tenant": []string{"acme", "other"}}), fault.Forbidden},
		"NoKnownScope":          {signed(claims{"scope": "openid"}), fault.Forbidden},
	} {
		if got := code(provider.Verify(t.Context(), test.token)); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestOnlyClaimsThatASettingNamesCount(t *testing.T) {
	issuer := oidctest.Start(t)
	provider, _ := trust(t, oidc.Settings{
		Issuer: issuer.URL, Audience: oidctest.Audience, Tenant: "fixed", Scopes: []string{"approvals:respond"},
		GroupsClaim: "realm.groups", GroupScopes: []string{"cn=ops=runs:cancel audit:read", "root=admin"},
	})
	who, err := provider.Verify(t.Context(), issuer.Token(alice(claims{
		"scope": "admin", "groups": []string{"root"}, "roles": "boss", "realm": claims{"groups": []string{"cn=ops"}},
	})))
	want := auth.Subject{Issuer: issuer.URL, ID: "u-alice", Tenant: "fixed", Lane: "oidc", Kind: "user"}
	if err != nil || who.Subject != want || who.Name() != "oidc:u-alice" || len(who.Roles) > 0 || !slices.Equal(who.Groups, []string{"cn=ops"}) ||
		!slices.Equal(who.Scopes, []auth.Scope{auth.RunsCancel, auth.ApprovalsRespond, auth.AuditRead}) {
		t.Errorf("got %+v, %v", who, err)
	}
	if machine, err := provider.Verify(t.Context(), issuer.Token(claims{"sub": "ci", "client_id": "ci"})); machine.Kind != auth.KindWorkload {
		t.Errorf("got %+v, %v", machine, err)
	}
}

func TestKeysFollowTheIssuerThroughRotationAndOutage(t *testing.T) {
	issuer := oidctest.Start(t)
	provider, clock := trust(t, issuer.Settings())
	expect := func(when, token string, want fault.Code) {
		t.Helper()
		clock.Advance(time.Second)
		if got := code(provider.Verify(t.Context(), token)); got != want {
			t.Errorf("%s: got %q, want %q", when, got, want)
		}
	}
	first := issuer.Token(alice(nil))
	issuer.SetDown(true)
	expect("down from the start", first, fault.Unavailable)
	issuer.SetDown(false)
	expect("up", first, "")
	expect("again", first, "")
	if fetches := issuer.KeyFetches(); fetches != 1 {
		t.Errorf("fetched the keys %d times", fetches)
	}
	issuer.Rotate()
	second := issuer.Token(alice(nil))
	expect("a new key", second, "")
	issuer.Rotate()
	issuer.SetDown(true)
	clock.Advance(6 * time.Minute)
	expect("a known key in an outage", second, "")
	issuer.SetDown(false)
	expect("the newest key", issuer.Token(alice(nil)), "")
	expect("a withdrawn key", second, fault.IdentityUnverified)
}

func TestMadeUpKeyIDsDoNotFloodTheIssuer(t *testing.T) {
	issuer, impostor := oidctest.Start(t), oidctest.Start(t)
	provider, _ := trust(t, issuer.Settings())
	began := time.Now()
	var callers sync.WaitGroup
	for range 30 {
		impostor.Rotate()
		token := impostor.Token(alice(claims{"iss": issuer.URL}))
		callers.Go(func() { _, _ = provider.Verify(t.Context(), token) })
	}
	callers.Wait()
	if fetches, most := issuer.KeyFetches(), 1+int(2*time.Since(began).Seconds()); fetches > most {
		t.Errorf("%d fetches, want at most %d", fetches, most)
	}
}

const back = "http://127.0.0.1/console/callback"

// visit takes a browser to the issuer, and returns the query that it comes back with.
func visit(t *testing.T, provider *oidc.Provider, issuer *oidctest.Issuer, as claims) (oidc.Attempt, url.Values) {
	t.Helper()
	issuer.SignInAs(as)
	address, attempt, err := provider.Begin(t.Context(), back)
	if err != nil {
		t.Fatal(err)
	}
	browser := http.Client{Transport: issuer, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := browser.Get(address)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	location, _ := response.Location()
	return attempt, location.Query()
}

func TestRSAKeysAndAClientSecret(t *testing.T) {
	issuer := oidctest.Start(t)
	issuer.RotateToRSA()
	issuer.RequireSecret("s3cret+/=")
	for secret, want := range map[string]fault.Code{"s3cret+/=": "", "wrong": fault.Unauthenticated, "": fault.Unauthenticated} {
		settings := issuer.Settings()
		settings.ClientSecret = secret
		provider, _ := trust(t, settings)
		if got := code(provider.Verify(t.Context(), issuer.Token(alice(nil)))); got != "" {
			t.Errorf("an RS256 token: %q", got)
		}
		attempt, answer := visit(t, provider, issuer, alice(nil))
		if got := code(provider.Finish(t.Context(), back, attempt, answer)); got != want {
			t.Errorf("with the secret %q: %q, want %q", secret, got, want)
		}
	}
}

func TestSignInIsTiedToItsAttempt(t *testing.T) {
	issuer := oidctest.Start(t)
	provider, _ := trust(t, issuer.Settings())
	attempt, answer := visit(t, provider, issuer, alice(nil))
	if who, err := provider.Finish(t.Context(), back, attempt, answer); err != nil || who.ID != "u-alice" {
		t.Fatalf("got %+v, %v", who, err)
	}
	if got := code(provider.Finish(t.Context(), back, attempt, answer)); got != fault.Unauthenticated {
		t.Errorf("a replayed code: %q", got)
	}
	for name, test := range map[string]struct {
		as     claims
		change func(*oidc.Attempt)
	}{
		"OtherState":    {alice(nil), func(a *oidc.Attempt) { a.State = "x" }},
		"OtherVerifier": {alice(nil), func(a *oidc.Attempt) { a.Verifier = "x" }},
		"OtherNonce":    {alice(nil), func(a *oidc.Attempt) { a.Nonce = "x" }},
		"OtherParty":    {alice(claims{"azp": "x"}), func(*oidc.Attempt) {}},
		"Denied":        {nil, func(*oidc.Attempt) {}},
	} {
		attempt, answer := visit(t, provider, issuer, test.as)
		test.change(&attempt)
		if got := code(provider.Finish(t.Context(), back, attempt, answer)); got != fault.Unauthenticated {
			t.Errorf("%s: %q", name, got)
		}
	}
}

func TestBadSettingsNameTheirFlag(t *testing.T) {
	for want, change := range map[string]func(*oidc.Settings){
		"need --oidc-issuer":      func(s *oidc.Settings) { s.Issuer = "" },
		"--oidc-issuer must":      func(s *oidc.Settings) { s.Issuer = "http://login.example" },
		"--oidc-audience":         func(s *oidc.Settings) { s.Audience = "" },
		"--oidc-max-lifetime":     func(s *oidc.Settings) { s.MaxLifetime = time.Minute },
		"--oidc-client-id":        func(s *oidc.Settings) { s.ClientSecret = "x" },
		"not both":                func(s *oidc.Settings) { s.Tenant, s.TenantClaim = "a", "b" },
		"--oidc-tenant:":          func(s *oidc.Settings) { s.Tenant = "a/b" },
		"--oidc-session-lifetime": func(s *oidc.Settings) { s.MaxLifetime, s.SessionLifetime = time.Hour, 2*time.Hour },
		"--oidc-require:":         func(s *oidc.Settings) { s.Require = []string{"hd"} },
		"starts with its issuer":  func(s *oidc.Settings) { s.Services = []string{"tenant=acme"} },
		"one tenant=":             func(s *oidc.Settings) { s.Services = []string{"https://ci.example sub=x"} },
		"needs a claim":           func(s *oidc.Settings) { s.Services = []string{"https://ci.example tenant=acme scope=runs:read"} },
		"--oidc-scopes:":          func(s *oidc.Settings) { s.Scopes = []string{"root"} },
		"--oidc-groups-claim":     func(s *oidc.Settings) { s.GroupScopes = []string{"ops=admin"} },
		"of the form group=scope": func(s *oidc.Settings) { s.GroupsClaim, s.GroupScopes = "groups", []string{"ops"} },
	} {
		settings := oidc.Settings{Issuer: "https://login.example", Audience: "wophost"}
		change(&settings)
		if _, err := oidc.New(oidc.Options{Settings: settings}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestGroupNamedAsInADirectory(t *testing.T) {
	issuer := oidctest.Start(t)
	settings := issuer.Settings()
	settings.GroupScopes = strings.Split("ops=runs:cancel,CN=admin,OU=Groups,DC=corp=audit:read", ",")
	provider, _ := trust(t, settings)
	who, err := provider.Verify(t.Context(), issuer.Token(alice(claims{"scope": nil, "groups": []string{"CN", "CN=admin,OU=Groups,DC=corp"}})))
	if err != nil || !slices.Equal(who.Scopes, []auth.Scope{auth.AuditRead}) {
		t.Errorf("got %+v, %v", who, err)
	}
}

func TestRefusalsSayWhatToMend(t *testing.T) {
	issuer := oidctest.Start(t)
	settings := issuer.Settings()
	settings.Require = []string{"email=*@example.com", "email=zoe@partner.example"}
	provider, _ := trust(t, settings)
	staff := func(changes claims) claims {
		all := alice(claims{"email": "alice@example.com", "email_verified": true})
		maps.Copy(all, changes)
		return all
	}
	for _, test := range []struct {
		changes claims
		says    string
	}{
		{claims{"email_verified": false}, "its email claim"},
		{claims{"email": "alice@example.com.evil.example"}, "its email claim"},
		{claims{"_claim_names": claims{"groups": "src1"}}, "too many"},
		{claims{"iss": "https://other.example"}, `iss is "https://other.example"`},
		{claims{"exp": time.Now().Unix() + 7200}, "--oidc-max-lifetime"},
	} {
		if _, err := provider.Verify(t.Context(), issuer.Token(staff(test.changes))); err == nil || !strings.Contains(err.Error(), test.says) {
			t.Errorf("%v: got %v, want %q", test.changes, err, test.says)
		}
	}
	if _, err := provider.Verify(t.Context(), issuer.Token(staff(claims{"email": "zoe@partner.example"}))); err != nil {
		t.Errorf("the second value of a claim: %v", err)
	}
	attempt, answer := visit(t, provider, issuer, nil)
	if _, err := provider.Finish(t.Context(), back, attempt, answer); err == nil || !strings.Contains(err.Error(), "access_denied User is not assigned") {
		t.Errorf("the provider's reason is lost: %v", err)
	}
}

func TestServiceIssuerCannotVouchForPeople(t *testing.T) {
	people, jobs := oidctest.Start(t), oidctest.Start(t)
	settings := people.Settings()
	settings.Services = []string{jobs.URL + " tenant=acme scope=runs:create project=shop/*"}
	provider, _ := trust(t, settings)
	if who, err := provider.Verify(t.Context(), jobs.Token(alice(claims{"project": "shop/web"}))); err != nil || who.Kind != auth.KindWorkload || who.Has(auth.RunsRead) {
		t.Errorf("got %+v, %v", who, err)
	}
	for name, token := range map[string]string{
		"UnmatchedJob":     jobs.Token(alice(nil)),
		"OtherIssuersName": jobs.Token(alice(claims{"iss": people.URL})),
	} {
		if who, err := provider.Verify(t.Context(), token); err == nil {
			t.Errorf("%s: got %+v", name, who)
		}
	}
}
