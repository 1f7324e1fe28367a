package secrets_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/wophost/wophost/internal/audit"
	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/seal"
	"github.com/wophost/wophost/internal/secrets"
	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/store/storetest"
)

const value = "sk_live_4eC39HqLyjWD"

var acme = auth.Principal{Subject: auth.Subject{Tenant: "acme", ID: "ada"}}

func open(t *testing.T) (*secrets.Service, *store.DB) {
	db, key := storetest.Open(t), seal.NewKey([seal.KeyBytes]byte{1})
	return secrets.New(secrets.Options{DB: db, Key: key, Audit: audit.New(audit.Options{DB: db, Key: key})}), db
}

func put(t *testing.T, s *secrets.Service, name, value string, hosts ...string) {
	t.Helper()
	if _, err := s.Put(t.Context(), acme, name, secrets.PutRequest{Value: value, Hosts: hosts}, nil); err != nil {
		t.Fatal(err)
	}
}

func TestOpensOnlyForItsHosts(t *testing.T) {
	s, _ := open(t)
	put(t, s, "KEY", value, "API.Example.com.", "*.pay.example.org", "http://127.0.0.1:9000/")
	for destination, admitted := range map[string]bool{
		"https://api.example.com/v1":               true,
		"https://API.example.com.:8443/v1":         true,
		"https://eu.pay.example.org":               true,
		"http://127.0.0.1:9000/refunds":            true,
		"http://api.example.com/v1":                false,
		"https://pay.example.org":                  false,
		"https://repay.example.org":                false,
		"https://api.example.com.example.net":      false,
		"https://api.example.com@example.net":      false,
		"https://example.net/api.example.com":      false,
		"https://example.net?host=api.example.com": false,
		"http://127.0.0.1:9001":                    false,
		"https://127.0.0.1:9000":                   false,
		"":                                         false,
	} {
		got, err := s.Open(t.Context(), "acme", "KEY", destination)
		if admitted && got != value || !admitted && (got != "" || !fault.Is(err, fault.CredentialForbidden)) {
			t.Errorf("%s: got %q, %v", destination, got, err)
		}
	}
}

func TestLifecycle(t *testing.T) {
	s, db := open(t)
	ctx, destination := t.Context(), "https://api.example.com"
	put(t, s, "b", "an earlier value", "old.example.com")
	put(t, s, "b", value, "api.example.com", "api.example.com")
	put(t, s, "A", value, "api.example.com")

	list, err := s.List(ctx, "acme")
	listed, _ := json.Marshal(list)
	if err != nil || len(list.Secrets) != 2 || list.Secrets[0].Name != "A" || !slices.Equal(list.Secrets[1].Hosts, []string{"api.example.com"}) {
		t.Fatalf("listed %s, %v", listed, err)
	}
	var sealed []byte
	if err := db.QueryRow(ctx, `SELECT sealed FROM secrets WHERE name = 'b'`).Scan(&sealed); err != nil {
		t.Fatal(err)
	}
	if bytes.Contains(append(listed, sealed...), []byte(value)) {
		t.Error("the value is readable")
	}
	if got, err := s.Open(ctx, "acme", "b", destination); got != value {
		t.Errorf("after the replacement: %q, %v", got, err)
	}

	if _, err := s.Open(ctx, "globex", "b", destination); !fault.Is(err, fault.CredentialNotFound) {
		t.Errorf("another tenant opened it: %v", err)
	}
	if _, err := s.Delete(ctx, auth.Principal{Subject: auth.Subject{Tenant: "globex"}}, "b", nil); !fault.Is(err, fault.NotFound) {
		t.Errorf("another tenant deleted it: %v", err)
	}
	if _, err := s.Delete(ctx, acme, "b", nil); err != nil {
		t.Fatal(err)
	}
	if _, err := s.Open(ctx, "acme", "b", destination); !fault.Is(err, fault.CredentialNotFound) {
		t.Errorf("after the deletion: %v", err)
	}
}

func TestHostsEditedInTheDatabaseDoNotOpen(t *testing.T) {
	s, db := open(t)
	put(t, s, "KEY", value, "api.example.com")
	if err := db.Exec(t.Context(), `UPDATE secrets SET hosts = 'example.net'`); err != nil {
		t.Fatal(err)
	}
	if got, err := s.Open(t.Context(), "acme", "KEY", "https://example.net"); err == nil {
		t.Errorf("opened as %q", got)
	}
}

func TestBadInputStoresNothing(t *testing.T) {
	s, _ := open(t)
	refused := func(field, name, value string, hosts ...string) {
		t.Helper()
		_, err := s.Put(t.Context(), acme, name, secrets.PutRequest{Value: value, Hosts: hosts}, nil)
		if !fault.Is(err, fault.Validation) || fault.From(err).Details.Field != field || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q for %q: %v", name, hosts, err)
		}
	}
	for _, name := range []string{"", "1st", "pay-key", "a\x00", strings.Repeat("a", 129)} {
		refused("name", name, value, "example.com")
	}
	refused("value", "KEY", "abc", "example.com")
	refused("value", "KEY", strings.Repeat("a", 16<<10+1), "example.com")
	refused("hosts", "KEY", value)
	for _, host := range []string{"", "*", "*.com", "*.co.uk", "*.github.io", "*.10.0.0.1", "a.*.com", "example.com/v1", "example.com:443",
		"a.example.com b.example.com", "https://example.com/hunter2", "https://me:hunter2@example.com", "ftp://example.com"} {
		refused("hosts", "KEY", value, host)
	}
	if list, err := s.List(t.Context(), "acme"); err != nil || len(list.Secrets) > 0 {
		t.Errorf("stored %v, %v", list, err)
	}
}

func TestAFullTenantCanStillReplace(t *testing.T) {
	s, db := open(t)
	var w store.Write
	for i := range 1000 {
		w.Exec(`INSERT INTO secrets (tenant, name, hosts, sealed, updated_at) VALUES ('acme', $1, 'example.com', $2, 0)`, fmt.Sprint("S", i), []byte{0})
	}
	if err := db.Commit(t.Context(), &w); err != nil {
		t.Fatal(err)
	}
	put(t, s, "S7", value, "example.com")
	_, err := s.Put(t.Context(), acme, "MORE", secrets.PutRequest{Value: value, Hosts: []string{"example.com"}}, nil)
	if !fault.Is(err, fault.StorageLimitExceeded) {
		t.Errorf("got %v", err)
	}
}
