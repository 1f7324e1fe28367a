package httpapi

import (
	"bytes"
	"errors"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/labstack/echo/v4"

	"github.com/wophost/wophost/api"
	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/fault"
)

func TestHandlersEqualTheDocument(t *testing.T) {
	document, err := api.Load()
	if err != nil {
		t.Fatal(err)
	}
	var documented []string
	for _, op := range operationsOf(document) {
		documented = append(documented, op.id)
		if op.status == 0 || slices.ContainsFunc(op.scopes, func(scope auth.Scope) bool { return !slices.Contains(auth.AllScopes(), scope) }) {
			t.Errorf("%s has the status %d and the scopes %v", op.id, op.status, op.scopes)
		}
	}
	slices.Sort(documented)
	s := &Server{Options: Options{Auth: &auth.Authenticator{}}}
	if handled := slices.Sorted(maps.Keys(s.handlers())); !slices.Equal(handled, documented) {
		t.Errorf("handled:\n%v\ndocumented:\n%v", handled, documented)
	}
}

func TestOnlyTheLogLearnsWhyARequestFailed(t *testing.T) {
	for name, handle := range map[string]handler{
		"error": func(*call) error { return errors.New("private cause") },
		"panic": func(*call) error { panic("private cause") },
	} {
		var logged bytes.Buffer
		s, err := New(Options{Auth: &auth.Authenticator{}, Log: slog.New(slog.NewTextHandler(&logged, nil))})
		if err != nil {
			t.Fatal(err)
		}
		s.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/healthz", nil))
		if logged.Len() > 0 {
			t.Errorf("a success was logged: %s", &logged)
		}
		answer := httptest.NewRecorder()
		if err := s.serve(&operation{}, handle)(echo.New().NewContext(httptest.NewRequest(http.MethodGet, "/", nil), answer)); err != nil {
			t.Fatal(err)
		}
		var refusal fault.Error
		if err := json.Unmarshal(answer.Body.Bytes(), &refusal); err != nil || refusal.Code != fault.Internal || strings.Contains(answer.Body.String(), "private") {
			t.Errorf("%s: answered %s", name, answer.Body)
		}
		if line := logged.String(); !strings.Contains(line, "private cause") || !strings.Contains(line, "correlationId="+refusal.Details.CorrelationID+" ") {
			t.Errorf("%s: logged %s", name, line)
		}
	}
}

func TestACORSOriginMustBeAnOrigin(t *testing.T) {
	for _, listed := range []string{"app.example.com", "https://app.example.com/path", "https://user@app.example.com", "null", ""} {
		if _, err := New(Options{Auth: &auth.Authenticator{}, CORSOrigins: []string{listed}}); err == nil {
			t.Errorf("%q was accepted", listed)
		}
	}
}
