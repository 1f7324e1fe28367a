package main

import (
	"maps"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/must"
	"github.com/wophost/wophost/internal/oidc"
	"github.com/wophost/wophost/internal/oidc/oidctest"
)

type claims = oidctest.Claims

// recipe is a provider as one section of the manual sets it up.
type recipe struct {
	t        *testing.T
	issuer   *oidctest.Issuer
	provider *oidc.Provider
}

func recipeSettings(t *testing.T, heading string) (settings oidc.Settings) {
	manual := string(must.Get(os.ReadFile("../../docs/sign-in.md")))
	command := regexp.MustCompile("(?s)## " + heading + "\n\n```sh\nwophost serve (.*?)```").FindStringSubmatch(manual)
	if command == nil {
		t.Fatalf("the manual has no recipe for %s", heading)
	}
	line := strings.NewReplacer("\\\n", "", "$CLIENT_ID", oidctest.ClientID, "$API_ID", "api-id", "$DIRECTORY_ID", "directory").Replace(command[1])
	words := regexp.MustCompile(`'[^']*'|\S+`).FindAllString(line, -1)
	for i, word := range words {
		words[i] = strings.Trim(word, `'"`)
	}
	flags := pflag.NewFlagSet("serve", pflag.ContinueOnError)
	oidcFlags(flags, &settings)
	must.Do(flags.Parse(words))
	if settings.ClientID != "" {
		settings.ClientID = oidctest.ClientID
	}
	return settings
}

func follow(t *testing.T, heading, issuerURL string, published claims) recipe {
	issuer := oidctest.StartAs(t, issuerURL, published)
	return recipe{t, issuer, must.Get(oidc.New(oidc.Options{Settings: recipeSettings(t, heading), Now: time.Now, Transport: issuer}))}
}

func (r recipe) signIn(as claims) (auth.Principal, error) {
	const back = "http://127.0.0.1/console/callback"
	r.issuer.SignInAs(as)
	address, attempt, err := r.provider.Begin(r.t.Context(), back)
	must.Do(err)
	response := must.Get(r.issuer.RoundTrip(must.Get(http.NewRequest(http.MethodGet, address, nil))))
	defer response.Body.Close()
	return r.provider.Finish(r.t.Context(), back, attempt, must.Get(response.Location()).Query())
}

func (r recipe) call(token claims) (auth.Principal, error) {
	return r.provider.Verify(r.t.Context(), r.issuer.Token(token))
}

// wantOnePerson checks that Ana, by her ID token and by her API token, is one voter with a known address.
func (r recipe) wantOnePerson(id string, idToken, apiToken claims) (browser, api auth.Principal) {
	r.t.Helper()
	browser, api = must.Get(r.signIn(idToken)), must.Get(r.call(apiToken))
	if browser.ID != id || browser.Subject != api.Subject || api.Kind != auth.KindUser || api.Tenant != "acme" ||
		!api.Has(auth.ApprovalsRespond) || browser.Login.Email != "ana@example.com" || browser.Login.Name != "Ana Silva" {
		r.t.Errorf("in the browser %+v, on the API %+v", browser, api)
	}
	return browser, api
}

func (r recipe) wantMachine(token claims) {
	r.t.Helper()
	if who, err := r.call(token); err != nil || who.Kind != auth.KindWorkload {
		r.t.Errorf("%v: got %+v, %v", token, who, err)
	}
}

func (r recipe) wantRefusal(saying string, token claims) {
	r.t.Helper()
	if who, err := r.call(token); err == nil || !strings.Contains(err.Error(), saying) {
		r.t.Errorf("%v: got %+v, %v; want a refusal with %q", token, who, err, saying)
	}
}

func with(base, changes claims) claims {
	all := maps.Clone(base)
	maps.Copy(all, changes)
	return all
}

func secondsFromNow(seconds int64) int64 { return time.Now().Unix() + seconds }

func TestGoogleRecipe(t *testing.T) {
	r := follow(t, "Google Workspace", "https://accounts.google.com", nil)
	ana := claims{
		"sub": "1076", "azp": oidctest.ClientID, "aud": oidctest.ClientID, "hd": "example.com",
		"email": "ana@example.com", "email_verified": true, "name": "Ana Silva", "iat": secondsFromNow(2), "exp": secondsFromNow(3602) - 1,
	}
	r.wantOnePerson("1076", ana, with(ana, claims{"iss": "accounts.google.com"}))
	r.wantRefusal("its hd claim", with(ana, claims{"hd": nil, "email": "stranger@gmail.com"}))
	r.wantRefusal("its hd claim", with(ana, claims{"hd": "example.com.evil.example"}))
	r.wantRefusal("its hd claim", claims{"sub": "1099", "azp": "1099", "aud": oidctest.ClientID, "email": "bot@p.iam.gserviceaccount.com", "email_verified": true})

	for _, require := range [][]string{nil, {"email_verified=true"}, {"hd=*"}, {"email=*example.com"}} {
		settings := recipeSettings(t, "Google Workspace")
		settings.Require = require
		if _, err := oidc.New(oidc.Options{Settings: settings}); err == nil || !strings.Contains(err.Error(), "hd=") {
			t.Errorf("a host that requires only %q would admit strangers, and starts with: %v", require, err)
		}
	}
}

func TestEntraRecipe(t *testing.T) {
	r := follow(t, "Microsoft Entra ID", "https://login.microsoftonline.com/directory/v2.0", claims{"subject_types_supported": []string{"pairwise"}})
	idToken := claims{"sub": "AAAAconsole", "oid": "object-ana", "tid": "directory", "name": "Ana Silva", "email": "ana@example.com", "xms_edov": true, "ver": "2.0"}
	apiToken := claims{
		"sub": "BBBBapi", "oid": "object-ana", "tid": "directory", "aud": "api-id", "azp": "cli-id", "scp": "access_as_user",
		"roles": []string{"cfo"}, "iat": secondsFromNow(-300), "exp": secondsFromNow(89 * 60),
	}
	if _, api := r.wantOnePerson("object-ana", idToken, apiToken); !slices.Equal(api.Roles, []string{"cfo"}) || r.provider.SessionLifetime() != time.Hour {
		t.Errorf("got %+v, and sessions of %s", api, r.provider.SessionLifetime())
	}
	if guest := must.Get(r.signIn(with(idToken, claims{"xms_edov": nil}))); guest.Login.Email != "" {
		t.Errorf("an address that Entra does not vouch for was trusted: %+v", guest)
	}
	r.wantMachine(claims{"sub": "object-app", "oid": "object-app", "tid": "directory", "aud": "api-id", "azp": "app-id"})
	r.wantRefusal("--oidc-subject-claim", with(apiToken, claims{"oid": nil}))
	r.wantRefusal("requestedAccessTokenVersion", with(apiToken, claims{"iss": "https://sts.windows.net/directory/"}))
}

func TestOktaRecipe(t *testing.T) {
	r := follow(t, "Okta", "https://example.okta.com/oauth2/default", nil)
	// The ID token of the code flow is thin, and the rest is in UserInfo.
	r.issuer.SetUserInfo(claims{"email": "ana@example.com", "email_verified": true, "groups": []string{"finance"}})
	browser, _ := r.wantOnePerson("00uana",
		claims{"sub": "00uana", "name": "Ana Silva", "email": "ana@example.com", "ver": 1, "idp": "00oidp"},
		claims{"sub": "ana@example.com", "uid": "00uana", "cid": "0oacli", "aud": "api://default", "scp": []string{"openid"}, "ver": 1})
	if !slices.Equal(browser.Groups, []string{"finance"}) {
		t.Errorf("got the groups %q", browser.Groups)
	}
	if other := must.Get(r.signIn(claims{"sub": "00uana", "email": "cfo@example.com"})); other.Login.Email != "" {
		t.Errorf("UserInfo vouched for another address than its own: %+v", other)
	}
	r.wantMachine(claims{"sub": "0oaservice", "cid": "0oaservice", "aud": "api://default"})
}

func TestAuth0Recipe(t *testing.T) {
	r := follow(t, "Auth0", "https://example.eu.auth0.com/", nil)
	staff := claims{"sub": "auth0|ana", "https://example.com/staff": true, "https://example.com/roles": []string{"cfo"}}
	apiToken := with(staff, claims{"aud": []string{"https://wophost.example.com", "https://example.eu.auth0.com/userinfo"}, "azp": "cli", "exp": secondsFromNow(86400) - 1})
	if _, api := r.wantOnePerson("auth0|ana", with(staff, claims{"name": "Ana Silva", "email": "ana@example.com", "email_verified": true}), apiToken); !slices.Equal(api.Roles, []string{"cfo"}) {
		t.Errorf("got the roles %q", api.Roles)
	}
	r.wantRefusal("staff claim", with(apiToken, claims{"https://example.com/staff": nil}))
	r.wantMachine(with(apiToken, claims{"sub": "m2m@clients", "azp": nil, "client_id": "m2m"}))
}

func TestKeycloakRecipe(t *testing.T) {
	r := follow(t, "Keycloak", "https://login.example.com/realms/acme", claims{"subject_types_supported": []string{"public", "pairwise"}})
	ana := claims{"sub": "f81d4fae", "sid": "session", "name": "Ana Silva", "email": "ana@example.com", "email_verified": true, "groups": []string{"/platform"}}
	apiToken := with(ana, claims{"typ": "Bearer", "aud": []string{"wophost", "account"}, "realm_access": claims{"roles": []string{"cfo"}}})
	if _, api := r.wantOnePerson("f81d4fae", with(ana, claims{"typ": "ID"}), apiToken); !api.Has(auth.Admin) || !slices.Equal(api.Roles, []string{"cfo"}) {
		t.Errorf("got %+v", api)
	}
	r.wantRefusal(`aud is ["account"]`, with(apiToken, claims{"aud": "account"}))
	r.wantMachine(claims{"sub": "5c1e", "typ": "Bearer", "aud": "wophost", "azp": "nightly"})
}

func TestGitHubActionsRecipe(t *testing.T) {
	r := follow(t, "GitHub Actions", "https://token.actions.githubusercontent.com", nil)
	job := claims{
		"sub": "repo:acme/shop:ref:refs/heads/main", "aud": "wophost", "repository": "acme/shop", "repository_id": "74", "ref": "refs/heads/main",
		"job_workflow_ref": "acme/shop/.github/workflows/deploy.yml@refs/heads/main", "nbf": secondsFromNow(-600), "exp": secondsFromNow(300),
	}
	who := must.Get(r.call(job))
	if who.Kind != auth.KindWorkload || who.Tenant != "acme" || !auth.IsSubjectID(who.ID) || !slices.Equal(who.Scopes, []auth.Scope{auth.RunsCreate, auth.RunsRead}) {
		t.Errorf("got %+v", who)
	}
	r.wantRefusal(`its repository_id is "75"`, with(job, claims{"repository_id": "75"}))
	r.wantRefusal(`its ref is "refs/pull/9/merge"`, with(job, claims{"ref": "refs/pull/9/merge"}))

	for _, required := range []string{"ref=refs/heads/main", "repository=acme*", "sub=repo:*"} {
		rule := r.issuer.URL + " tenant=acme scope=runs:read " + required
		if _, err := oidc.New(oidc.Options{Settings: oidc.Settings{Audience: "wophost", Services: []string{rule}}}); err == nil {
			t.Errorf("%s admits anybody's repository, and was accepted", required)
		}
	}
}
