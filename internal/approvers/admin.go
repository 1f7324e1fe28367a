package approvers

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/identity"
	"github.com/wophost/wophost/internal/limits"
	"github.com/wophost/wophost/internal/store"
)

// MaxPageSize is the most people that List returns at once.
const MaxPageSize = 200

// Filter narrows and pages a list. It takes a group or a role, not both.
type Filter struct {
	Group, Role, Cursor string
	Limit               int
}

// Page is part of a tenant's directory, the most recently added first.
type Page struct {
	Approvers  []*Person `json:"approvers"`
	NextCursor string    `json:"nextCursor,omitempty"`
}

func notFound() error { return fault.New(fault.NotFound, "there is no approver with this id") }

// Get returns one person.
func (d *Directory) Get(ctx context.Context, tenant, id string) (*Person, error) {
	person, err := d.Find(ctx, tenant, id)
	if person == nil && err == nil {
		return nil, notFound()
	}
	return person, err
}

// List returns one page of the tenant's people.
func (d *Directory) List(ctx context.Context, tenant string, filter Filter) (Page, error) {
	list := "approvers " + tenant
	before, err := d.options.Key.Position(list, filter.Cursor)
	if err != nil {
		return Page{}, err
	}
	limit := limits.PageSize(filter.Limit, MaxPageSize, MaxPageSize)
	var page Page
	switch refs := identity.Refs(nil, []string{filter.Group}, []string{filter.Role}); {
	case filter.Group != "" && filter.Role != "":
		return Page{}, fault.Invalid("role", "filter by a group or by a role, not both")
	case len(refs) > 0:
		page.Approvers, err = d.named(ctx, tenant, refs[0], before, limit+1)
	case filter.Group == "" && filter.Role == "":
		page.Approvers, err = store.Collect(ctx, d.options.DB, d.scanner(tenant),
			`SELECT id, profile FROM approvers WHERE tenant = $1 AND id < $2 ORDER BY id DESC LIMIT $3`, tenant, before, limit+1)
	}
	if len(page.Approvers) > limit {
		page.Approvers = page.Approvers[:limit]
		page.NextCursor = d.options.Key.Cursor(list, page.Approvers[limit-1].Key)
	}
	return page, err
}

// Put records a person, replacing any earlier profile. Links that went to an
// address that is no longer on record stop working.
func (d *Directory) Put(ctx context.Context, caller auth.Principal, id string, profile Profile, ack store.Ack[Person]) (Person, error) {
	person := Person{ID: id, Profile: profile}
	person.Groups, person.Roles = sortedSet(profile.Groups), sortedSet(profile.Roles)
	if err := person.check(); err != nil {
		return Person{}, err
	}
	if err := d.checkURL(ctx, caller.Tenant, person.NotificationURL); err != nil {
		return Person{}, err
	}
	plain, err := json.Marshal(person)
	if err != nil {
		return Person{}, err
	}

	var w store.Write
	// This comes first because it locks a row, so Puts take turns and the checks below hold.
	w.Invalidate(caller.Tenant)
	w.Exec(`INSERT INTO approvers (id, tenant, person, profile) VALUES ($1, $2, $3, $4)
		ON CONFLICT (tenant, person) DO UPDATE SET profile = excluded.profile, email = NULL, login = NULL`,
		d.options.DB.NewKey(), caller.Tenant, id, d.options.Key.Seal(sealLabel(caller.Tenant), plain))
	if person.Email != "" {
		w.MustChange(taken("email"), `UPDATE approvers SET email = $3 WHERE tenant = $1 AND person = $2
			AND NOT EXISTS (SELECT 1 FROM approvers WHERE tenant = $1 AND email = $3)`, caller.Tenant, id, strings.ToLower(person.Email))
	}
	if person.OIDCSubject != "" {
		w.MustChange(taken("oidcSubject"), `UPDATE approvers SET login = $3 WHERE tenant = $1 AND person = $2
			AND NOT EXISTS (SELECT 1 FROM approvers WHERE tenant = $1 AND login = $3)`, caller.Tenant, id, person.OIDCSubject)
	}
	dropRefs(&w, caller.Tenant, id)
	for _, ref := range person.Member().Refs() {
		w.Exec(`INSERT INTO approver_refs (tenant, ref, approver)
			SELECT tenant, $3, id FROM approvers WHERE tenant = $1 AND person = $2`, caller.Tenant, id, string(ref))
	}
	d.options.Audit.Record(&w, caller.Did("approver.put", id, fmt.Sprintf("email %q, login %q, groups %q, roles %q, notification URL set: %t",
		person.Email, person.OIDCSubject, person.Groups, person.Roles, person.NotificationURL != "")))
	return ack.Commit(ctx, d.options.DB, &w, person)
}

// Delete removes a person, which voids their links. Votes already cast stand.
func (d *Directory) Delete(ctx context.Context, caller auth.Principal, id string, ack store.Ack[struct{}]) (struct{}, error) {
	if !identity.IsName(id) {
		return struct{}{}, notFound()
	}
	var w store.Write
	w.Invalidate(caller.Tenant)
	dropRefs(&w, caller.Tenant, id)
	w.MustChange(notFound(), `DELETE FROM approvers WHERE tenant = $1 AND person = $2`, caller.Tenant, id)
	d.options.Audit.Record(&w, caller.Did("approver.delete", id, ""))
	return ack.Commit(ctx, d.options.DB, &w, struct{}{})
}

func (d *Directory) checkURL(ctx context.Context, tenant, url string) error {
	if url == "" {
		return nil
	}
	err := d.options.Webhooks.CheckCallbackURL(ctx, tenant, url)
	if refusal, ok := errors.AsType[*fault.Error](err); ok && refusal.Code == fault.Validation {
		return fault.Invalid("notificationUrl", strings.ReplaceAll(refusal.Message, "callbackUrl", "notificationUrl")).Because(refusal.Cause)
	}
	return err
}

func dropRefs(w *store.Write, tenant, id string) {
	w.Exec(`DELETE FROM approver_refs WHERE approver = (SELECT id FROM approvers WHERE tenant = $1 AND person = $2)`, tenant, id)
}

func taken(field string) error {
	return fault.Invalid(field, "another approver has this "+field+", and one person must not count as two")
}

func sortedSet(names []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(names)))
}
