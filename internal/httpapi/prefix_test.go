package httpapi

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/wophost/wophost/internal/auth"
)

func TestAPathPrefixMayBeLeftOnUnlessItIsAlsoARoute(t *testing.T) {
	for prefix, statuses := range map[string]map[string]int{
		"/a/flows": {"/a/flows/healthz": 200, "/healthz": 200, "/a/flows": 302, "/a/flowshealthz": 404, "/a/flows/a/flows/healthz": 404},
		"/admin":   {"/healthz": 200, "/admin/keys": 401, "/admin/healthz": 404},
	} {
		s, err := New(Options{Auth: &auth.Authenticator{}, PublicURL: "https://example.com" + prefix})
		if err != nil {
			t.Fatal(err)
		}
		for path, want := range statuses {
			answer := httptest.NewRecorder()
			if s.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, path, nil)); answer.Code != want {
				t.Errorf("under %s, %s answered %d, want %d", prefix, path, answer.Code, want)
			}
		}
	}
}
