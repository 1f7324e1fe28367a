package auth_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/wophost/wophost/internal/audit"
	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/must"
	"github.com/wophost/wophost/internal/seal"
	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/store/storetest"
)

// process is one program on a database that others may have open too.
type process struct {
	auth.Authenticator
	t        *testing.T
	db       *store.DB
	audit    *audit.Log
	sessions *auth.Sessions
}

func start(t *testing.T, options store.Options) process {
	options.Serve = false
	db, key := storetest.OpenWith(t, options), seal.NewKey([32]byte{1})
	log := audit.New(audit.Options{DB: db, Key: key})
	keys := auth.NewKeys(auth.KeysOptions{DB: db, Key: key, Audit: log})
	return process{auth.Authenticator{Keys: keys}, t, db, log, auth.NewSessions(keys)}
}

func (p process) create(tenant string, request auth.KeyRequest) auth.CreatedKey {
	return must.Get(p.Keys.Create(p.t.Context(), auth.Operator(tenant), request, nil))
}

func TestKeyStandsForItsSubjectAndScopes(t *testing.T) {
	p := start(t, storetest.Migrated(t))
	person := must.Get(p.Authenticate(t.Context(), p.create("acme", auth.KeyRequest{Subject: "alice"}).Secret))
	want := auth.Subject{Issuer: auth.KeyIssuer, ID: "alice", Tenant: "acme", Lane: "api-key", Kind: "user"}
	if person.Subject != want || person.Require(auth.ProtocolScopes()...) != nil || person.Has(auth.Admin) || person.Has(auth.WorkflowsWrite) {
		t.Errorf("got %+v", person)
	}
	machine := must.Get(p.Authenticate(t.Context(), p.create("acme", auth.KeyRequest{Subject: "ci", Scopes: []string{"admin"}, Service: true}).Secret))
	if machine.Kind != auth.KindWorkload || !machine.Has(auth.WorkflowsWrite) || !fault.Is(machine.Require(auth.RunsRead), fault.Forbidden) {
		t.Errorf("got %+v", machine)
	}
}

func TestOnlyTheExactKeyIsAccepted(t *testing.T) {
	p := start(t, storetest.Migrated(t))
	key := p.create("acme", auth.KeyRequest{Subject: "alice"})
	must.Get(p.Authenticate(t.Context(), key.Secret))
	for _, wrong := range []string{"", "junk", "wop_", key.ID, "wop_" + key.ID + "_", key.Secret + "x", key.Secret[4:], key.Secret[:len(key.Secret)-1]} {
		if _, err := p.Authenticate(t.Context(), wrong); !fault.Is(err, fault.Unauthenticated) {
			t.Errorf("%q: %v", wrong, err)
		}
	}
}

func TestAKeyIsStoredOnlyAsAHash(t *testing.T) {
	p := start(t, storetest.Migrated(t))
	secret := p.create("acme", auth.KeyRequest{Subject: "alice"}).Secret
	var opaque string
	var hash []byte
	if err := p.db.QueryRow(t.Context(), `SELECT opaque, hash FROM api_keys`).Scan(&opaque, &hash); err != nil {
		t.Fatal(err)
	}
	if len(hash) != 32 || strings.Contains(opaque+string(hash), secret[len(secret)-12:]) {
		t.Errorf("the row holds %s and %x", opaque, hash)
	}
}

func TestBadRequestsNameTheFieldAndStoreNothing(t *testing.T) {
	p := start(t, storetest.Migrated(t))
	for _, test := range []struct {
		tenant, field string
		request       auth.KeyRequest
	}{
		{"a/b", "tenant", auth.KeyRequest{Subject: "alice"}},
		{"acme", "subject", auth.KeyRequest{}},
		{"acme", "subject", auth.KeyRequest{Subject: "alice smith"}},
		{"acme", "subject", auth.KeyRequest{Subject: "alice\u202e"}},
		{"acme", "subject", auth.KeyRequest{Subject: strings.Repeat("a", 257)}},
		{"acme", "subject", auth.KeyRequest{Subject: "oidc:alice"}},
		{"acme", "scopes", auth.KeyRequest{Subject: "alice", Scopes: []string{"runs:write"}}},
		{"acme", "scopes", auth.KeyRequest{Subject: "alice", Scopes: []string{}}},
	} {
		_, err := p.Keys.Create(t.Context(), auth.Operator(test.tenant), test.request, nil)
		if fault.From(err).Details.Field != test.field {
			t.Errorf("%+v: %v", test, err)
		}
	}
	if must.Get(p.Keys.Any(t.Context())) {
		t.Error("a key was stored")
	}
}

func TestRevokingEndsTheKeyAndItsSessionInAnotherProcess(t *testing.T) {
	options, ctx := storetest.Migrated(t), t.Context()
	server, command := start(t, options), start(t, options)
	key := command.create("acme", auth.KeyRequest{Subject: "alice"})
	session := must.Get(command.sessions.OpenWithKey(ctx, key.Secret, func(string) error { return nil }))
	must.Get(server.Authenticate(ctx, key.Secret))
	if who := must.Get(server.sessions.Principal(ctx, session.Secret)); who.ID != "alice" || who.Surface != "console" {
		t.Errorf("got %+v", who)
	}
	if _, err := command.Keys.Revoke(ctx, auth.Operator("other"), key.ID, nil); !fault.Is(err, fault.NotFound) {
		t.Errorf("another tenant: %v", err)
	}
	for range 2 {
		must.Get(command.Keys.Revoke(ctx, auth.Operator("acme"), key.ID, nil))
	}
	if err := server.db.Refresh(ctx); err != nil {
		t.Fatal(err)
	}
	_, byKey := server.Authenticate(ctx, key.Secret)
	_, bySession := server.sessions.Principal(ctx, session.Secret)
	if !fault.Is(byKey, fault.CredentialRevoked) || !fault.Is(bySession, fault.CredentialRevoked) {
		t.Errorf("key: %v; session: %v", byKey, bySession)
	}
	var actions []string
	for _, entry := range must.Get(server.audit.List(ctx, "acme", audit.Filter{})).Entries {
		actions = append(actions, entry.Action)
	}
	if !slices.Equal(actions, []string{"key.revoke", "session.open", "key.create"}) {
		t.Errorf("audited %v", actions)
	}
}

func TestSessionEndsOnSignOutAndOnExpiry(t *testing.T) {
	options, clock, ctx := storetest.Migrated(t), new(storetest.Clock), t.Context()
	options.Clock = clock.Now
	p := start(t, options)
	login := auth.Principal{Subject: auth.Subject{ID: "u1", Tenant: "acme", Lane: auth.LaneOIDC}, Groups: []string{"ops"}}
	closed, expiring := must.Get(p.sessions.OpenWithLogin(ctx, login, time.Hour)), must.Get(p.sessions.OpenWithLogin(ctx, login, time.Hour))
	if err := p.sessions.Close(ctx, closed.Secret); err != nil {
		t.Fatal(err)
	}
	if _, err := p.sessions.Principal(ctx, closed.Secret); !fault.Is(err, fault.Unauthenticated) {
		t.Errorf("after signing out: %v", err)
	}
	if who := must.Get(p.sessions.Principal(ctx, expiring.Secret)); who.Subject != login.Subject || !slices.Equal(who.Groups, login.Groups) {
		t.Errorf("got %+v", who)
	}
	clock.Advance(time.Hour)
	if _, err := p.sessions.Principal(ctx, expiring.Secret); !fault.Is(err, fault.Unauthenticated) {
		t.Errorf("after an hour: %v", err)
	}
	must.Get(p.sessions.OpenWithLogin(ctx, login, time.Hour))
	if rows := must.Get(store.Column[int](p.db.QueryRow(ctx, `SELECT count(*) FROM sessions`))); rows != 1 {
		t.Errorf("%d sessions are kept", rows)
	}
}

func TestListPagesOneTenantWithoutSecrets(t *testing.T) {
	p := start(t, storetest.Migrated(t))
	oldest := p.create("acme", auth.KeyRequest{Subject: "alice"})
	p.create("other", auth.KeyRequest{Subject: "eve"})
	p.create("acme", auth.KeyRequest{Subject: "bob"})
	first := must.Get(p.Keys.List(t.Context(), "acme", "", 1))
	last := must.Get(p.Keys.List(t.Context(), "acme", first.NextCursor, 1))
	text := string(must.Get(json.Marshal(last)))
	if first.Keys[0].Subject != "bob" || last.Keys[0].ID != oldest.ID || last.NextCursor != "" || strings.Contains(text, "wop_") || strings.Contains(text, "revokedAt") {
		t.Errorf("got %+v, then %s", first, text)
	}
}

func TestKeysThatAreReadTogetherStandEachForItsOwnSubject(t *testing.T) {
	options := storetest.Migrated(t)
	command, server := start(t, options), start(t, options)
	var keys []auth.CreatedKey
	for i := range 60 {
		keys = append(keys, command.create(fmt.Sprint("tenant", i%7), auth.KeyRequest{Subject: fmt.Sprint("person", i)}))
	}
	gone, giveUp := context.WithCancel(t.Context())
	giveUp()
	var crowd sync.WaitGroup
	for _, key := range keys {
		crowd.Go(func() {
			if who, err := server.Authenticate(t.Context(), key.Secret); err != nil || who.ID != key.Subject || who.Tenant != key.Tenant {
				t.Errorf("the key of %s stands for %+v: %v", key.Subject, who, err)
			}
		})
		// Neither a key that was never issued nor a client that has left spoils the others' query.
		crowd.Go(func() {
			madeUp := strings.Replace(key.Secret, key.ID, ids.New(key.Tenant, command.db.NewKey()).Opaque, 1)
			if _, err := server.Authenticate(t.Context(), madeUp); !fault.Is(err, fault.Unauthenticated) {
				t.Errorf("a made-up key: %v", err)
			}
		})
		crowd.Go(func() { _, _ = server.Authenticate(gone, key.Secret) })
	}
	crowd.Wait()
}
