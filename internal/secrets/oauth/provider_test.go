package oauth

import (
	"fmt"
	"testing"

	"github.com/wophost/wophost/internal/audit"
	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/egress"
	"github.com/wophost/wophost/internal/egress/egresstest"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/must"
	"github.com/wophost/wophost/internal/seal"
	"github.com/wophost/wophost/internal/store/storetest"
)

func TestAFullTenantCanReplaceAProviderButAddNone(t *testing.T) {
	const origin = "http://127.0.0.1:9"
	db, key := storetest.Open(t), seal.NewKey([seal.KeyBytes]byte{1})
	guard := must.Get(egress.New(egress.Options{Allow: []string{origin}, Resolver: &egresstest.Resolver{}, Dialer: &egresstest.Dialer{}}))
	s := New(Options{DB: db, Key: key, Audit: audit.New(audit.Options{DB: db, Key: key}), Egress: guard})
	put := func(tenant, name string) error {
		settings := Settings{TokenURL: origin + "/token", ClientID: "client", Hosts: []string{"api.example.com"}}
		_, err := s.Put(t.Context(), auth.Operator(tenant), name, PutRequest{Settings: settings, ClientSecret: "a-client-secret"}, nil)
		return err
	}
	for i := range 100 {
		must.Do(put("acme", fmt.Sprint("p", i)))
	}
	if err := put("acme", "another"); !fault.Is(err, fault.StorageLimitExceeded) {
		t.Errorf("one too many: %v", err)
	}
	must.Do(put("acme", "p0"))
	must.Do(put("globex", "another"))
	must.Get(s.Delete(t.Context(), auth.Operator("acme"), "p0", nil))
	must.Do(put("acme", "another"))
}
