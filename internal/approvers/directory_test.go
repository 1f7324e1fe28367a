package approvers

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/wophost/wophost/internal/audit"
	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/egress"
	"github.com/wophost/wophost/internal/egress/egresstest"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/identity"
	"github.com/wophost/wophost/internal/outbox"
	"github.com/wophost/wophost/internal/seal"
	"github.com/wophost/wophost/internal/store/storetest"
	"github.com/wophost/wophost/internal/webhooks"
)

func newDirectory(t *testing.T) *Directory {
	db, key := storetest.Open(t), seal.NewKey([seal.KeyBytes]byte{1})
	log := audit.New(audit.Options{DB: db, Key: key})
	client, err := egress.New(egress.Options{Resolver: &egresstest.Resolver{}, Dialer: &egresstest.Dialer{}})
	if err != nil {
		t.Fatal(err)
	}
	return New(Options{DB: db, Key: key, Audit: log, Webhooks: webhooks.New(webhooks.Options{Outbox: outbox.New(outbox.Options{DB: db, Key: key}), DB: db, Key: key, Egress: client, Audit: log})})
}

func put(t *testing.T, d *Directory, tenant, id string, profile Profile) {
	t.Helper()
	if _, err := d.Put(t.Context(), auth.Operator(tenant), id, profile, nil); err != nil {
		t.Fatal(err)
	}
}

func listed(t *testing.T, d *Directory, filter Filter) (ids []string) {
	t.Helper()
	for {
		page, err := d.List(t.Context(), "acme", filter)
		if err != nil {
			t.Fatal(err)
		}
		for _, person := range page.Approvers {
			ids = append(ids, person.ID)
		}
		if filter.Cursor = page.NextCursor; filter.Cursor == "" {
			return ids
		}
	}
}

func TestPutReplacesAndDeleteRemoves(t *testing.T) {
	d := newDirectory(t)
	put(t, d, "acme", "ana", Profile{Email: "ana@example.com", Groups: []string{"legal", "finance", "legal"}, OIDCSubject: "sub"})
	put(t, d, "acme", "ben", Profile{Groups: []string{"finance"}})
	put(t, d, "acme", "cy", Profile{Roles: []string{"finance"}})
	put(t, d, "other", "ana", Profile{Email: "ana@example.com", Groups: []string{"finance"}, OIDCSubject: "sub"})
	put(t, d, "acme", "ana", Profile{Name: "Ana", Email: "ana@example.com", Groups: []string{"finance"}})
	for filter, want := range map[Filter][]string{
		{Limit: 2}: {"cy", "ben", "ana"}, {Group: "finance", Limit: 1}: {"ben", "ana"}, {Role: "finance"}: {"cy"}, {Group: "legal"}: nil, {Group: "\x00"}: nil,
	} {
		if got := listed(t, d, filter); !slices.Equal(got, want) {
			t.Errorf("%+v lists %v, want %v", filter, got, want)
		}
	}
	if person, err := d.Get(t.Context(), "acme", "ana"); err != nil || person.Name != "Ana" {
		t.Errorf("Get: %+v, %v", person, err)
	}
	if member, err := d.Lookup(t.Context(), "acme", identity.Identity{Login: "sub"}); err != nil || member.ID != "" {
		t.Errorf("the dropped login is %+v, %v", member, err)
	}

	if _, err := d.Delete(t.Context(), auth.Operator("acme"), "ana", nil); err != nil {
		t.Fatal(err)
	}
	_, getErr := d.Get(t.Context(), "acme", "ana")
	_, deleteErr := d.Delete(t.Context(), auth.Operator("acme"), "ana", nil)
	if !fault.Is(getErr, fault.NotFound) || !fault.Is(deleteErr, fault.NotFound) || !slices.Equal(listed(t, d, Filter{Group: "finance"}), []string{"ben"}) {
		t.Errorf("after Delete: %v, %v", getErr, deleteErr)
	}
	if _, err := d.Get(t.Context(), "other", "ana"); err != nil {
		t.Errorf("the other tenant's ana: %v", err)
	}
}

func TestBadProfilesStoreNothing(t *testing.T) {
	d := newDirectory(t)
	put(t, d, "acme", "ana", Profile{Email: "ana@example.com", OIDCSubject: "sub"})
	for _, test := range []struct {
		id      string
		profile Profile
		field   string
	}{
		{"", Profile{}, "id"},
		{"a/b", Profile{}, "id"},
		{"oidc:sub", Profile{}, "id"},
		{"ben", Profile{Name: "Ben\r\nBcc: eve@example.com"}, "name"},
		{"ben", Profile{Email: "Ben <ben@example.com>"}, "email"},
		{"ben", Profile{Email: "ben@example.com,eve@example.com"}, "email"},
		{"ben", Profile{Email: "ANA@example.com"}, "email"},
		{"ben", Profile{OIDCSubject: "sub"}, "oidcSubject"},
		{"ben", Profile{Groups: []string{""}}, "groups"},
		{"ben", Profile{Roles: []string{strings.Repeat("r", identity.MaxNameRunes+1)}}, "roles"},
		{"ben", Profile{NotificationURL: "https://127.0.0.1/x"}, "notificationUrl"},
		{"ben", Profile{NotificationURL: "mailto:eve@example.com"}, "notificationUrl"},
	} {
		_, err := d.Put(t.Context(), auth.Operator("acme"), test.id, test.profile, nil)
		if !fault.Is(err, fault.Validation) || fault.From(err).Details.Field != test.field {
			t.Errorf("%q %+v: %v, want a complaint about %s", test.id, test.profile, err, test.field)
		}
	}
	if got := listed(t, d, Filter{}); !slices.Equal(got, []string{"ana"}) {
		t.Errorf("stored %v", got)
	}
}

func TestNotificationURLIsSealedAndUnaudited(t *testing.T) {
	d := newDirectory(t)
	put(t, d, "acme", "ana", Profile{NotificationURL: "https://chat.example/hunter2"})
	var profile []byte
	if err := d.options.DB.QueryRow(t.Context(), `SELECT profile FROM approvers`).Scan(&profile); err != nil {
		t.Fatal(err)
	}
	trail, err := d.options.Audit.List(t.Context(), "acme", audit.Filter{})
	if err != nil || len(trail.Entries) != 1 || strings.Contains(fmt.Sprint(trail, string(profile)), "hunter2") {
		t.Errorf("trail %+v, profile %q, %v", trail, profile, err)
	}
}
