package console_test

import (
	"net/http"
	"strings"
	"testing"
)

func TestAnAdminManagesHooksAndOAuthProviders(t *testing.T) {
	s, b := startSite(t, "/ops"), startBrowser(t).withoutScripts()
	s.admin.Do(http.MethodPut, "/admin/workflows/push", `{"id":"push","nodes":[{"id":"n","type":"core.noop"}],"triggers":[{"type":"webhook","config":{"verify":"github"}}]}`)
	s.With("").Post("/hooks/acme/push/webhook", "{}").Want(http.StatusUnauthorized)
	b.open(s.public + "/console/hooks")
	b.signIn(s.admin.Key)
	b.inspect("hooks")
	b.follow(".rows a")
	b.see("#messages", "no X-Hub-Signature-256 header")
	b.click("#change summary")
	b.inspect("hook")
	b.fill("[name=secret]", "the sender's own")
	b.follow("#change .primary")
	b.see("main", "The sender's own secret is stored")
	b.click("#change summary")
	b.follow(`#change [action$="/rotate-secret"] button`)
	if shown := strings.TrimSpace(b.text("#secret")); shown != s.admin.Get("/admin/hooks/push/webhook").Text("secret") {
		t.Errorf("the page shows %q", shown)
	}

	b.follow(`.tabs [href$="/oauth"]`)
	for name, text := range map[string]string{"name": "ledger", "tokenUrl": "token", "clientId": "wophost", "clientSecret": "s3cret", "scopes": "read write", "hosts": "api.example.com"} {
		b.fill("[name="+name+"]", text)
	}
	b.follow("#add button")
	b.see("#field-tokenUrl", "absolute URL")
	b.fill("[name=tokenUrl]", "http://127.0.0.1:9/token")
	b.follow("#add button")
	b.inspect("oauth")
	if stored := s.admin.Get("/admin/oauth/ledger"); stored.At("scopes").String() != `["read","write"]` {
		t.Errorf("stored %s", stored)
	}
	b.click(".rows summary")
	b.follow(".rows button")
	s.admin.Do(http.MethodGet, "/admin/oauth/ledger", nil).Want(http.StatusNotFound)
}
