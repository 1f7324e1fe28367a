package approvers

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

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
	switch refs := (identity.Names{Groups: []string{filter.Group}, Roles: []string{filter.Role}}).Refs(); {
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
	return d.change(ctx, caller, id, "approver.put", func(*Person) (Profile, error) { return profile, nil }, ack)
}

// Patch changes the members of a profile that a JSON object has, and keeps the others.
// A null clears a member. It records a person who is new.
func (d *Directory) Patch(ctx context.Context, caller auth.Principal, id string, patch jsontext.Value, ack store.Ack[Person]) (Person, error) {
	var given map[string]jsontext.Value
	if err := json.Unmarshal(patch, &given); err != nil {
		return Person{}, fault.Invalid("", "a change to a record is an object").Because(err)
	}
	return d.change(ctx, caller, id, "approver.put", func(before *Person) (profile Profile, err error) {
		members := map[string]jsontext.Value{}
		if before != nil {
			if err := recode(before.Profile, &members); err != nil {
				return profile, err
			}
		}
		maps.Copy(members, given)
		if err := recode(members, &profile); err != nil {
			return profile, fault.Invalid("", "the change does not fit a record").Because(err)
		}
		return profile, nil
	}, ack)
}

func recode[From, To any](from From, to *To) error {
	encoded, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return json.Unmarshal(encoded, to, json.RejectUnknownMembers(true))
}

var errChanged = fault.New(fault.VersionConflict, "others keep changing this record; try again")

// change writes a profile made from the one on record, and starts again if that changes meanwhile.
func (d *Directory) change(ctx context.Context, caller auth.Principal, id, action string, edit func(before *Person) (Profile, error), ack store.Ack[Person]) (Person, error) {
	const attempts = 20
	if err := (&Person{ID: id}).check(); err != nil {
		return Person{}, err
	}
	for range attempts {
		before, err := d.scanner(caller.Tenant)(d.options.DB.QueryRow(ctx, `SELECT id, profile FROM approvers WHERE tenant = $1 AND person = $2`, caller.Tenant, id))
		if err != nil && !errors.Is(err, store.ErrNoRows) {
			return Person{}, err
		}
		profile, err := edit(before)
		if err != nil {
			return Person{}, err
		}
		person, err := d.checked(ctx, caller.Tenant, before, Person{ID: id, Profile: profile})
		if err != nil {
			return Person{}, err
		}
		if person, err = d.write(ctx, caller, action, before, person, ack); !errors.Is(err, errChanged) {
			return person, err
		}
	}
	return Person{}, errChanged
}

// checked tidies a record and refuses a bad one. It asks again only about what has changed.
func (d *Directory) checked(ctx context.Context, tenant string, before *Person, person Person) (Person, error) {
	person.Groups, person.Roles = sortedSet(person.Groups), sortedSet(person.Roles)
	if err := person.check(); err != nil {
		return Person{}, err
	}
	if before == nil {
		before = &Person{Key: d.options.DB.NewKey()}
		twins, err := d.named(ctx, tenant, identity.Ref(identity.PersonRef+person.ID), math.MaxInt64, 1)
		if err != nil {
			return Person{}, err
		} else if len(twins) > 0 && twins[0].ID != person.ID {
			return Person{}, fault.Invalid("id", fmt.Sprintf("this name already means the approver %q, as names match by address and in any case", twins[0].ID))
		}
	}
	person.Key = before.Key
	if person.NotificationURL != before.NotificationURL {
		if err := d.checkURL(ctx, tenant, person.NotificationURL); err != nil {
			return Person{}, err
		}
	}
	var err error
	if person.Away != nil && (before.Away == nil || *person.Away != *before.Away) {
		person.Away, err = d.checkAway(ctx, tenant, person.ID, *person.Away)
	}
	return person, err
}

func (d *Directory) write(ctx context.Context, caller auth.Principal, action string, before *Person, person Person, ack store.Ack[Person]) (Person, error) {
	id := person.ID
	sealed, err := d.seal(caller.Tenant, person)
	if err != nil {
		return Person{}, err
	}
	var w store.Write
	// This comes first because it locks a row, so Puts take turns and the checks below hold.
	w.Invalidate(caller.Tenant)
	if before == nil {
		w.MustChange(errChanged, `INSERT INTO approvers (id, tenant, person, profile) VALUES ($1, $2, $3, $4) ON CONFLICT (tenant, person) DO NOTHING`,
			person.Key, caller.Tenant, id, sealed)
	} else {
		w.MustChange(errChanged, `UPDATE approvers SET profile = $2, email = NULL, login = NULL, slack = NULL WHERE id = $1 AND profile = $3`, person.Key, sealed, before.sealed)
	}
	if person.Email != "" {
		w.MustChange(taken("email"), `UPDATE approvers SET email = $3 WHERE tenant = $1 AND person = $2
			AND NOT EXISTS (SELECT 1 FROM approvers WHERE tenant = $1 AND email = $3)`, caller.Tenant, id, strings.ToLower(person.Email))
	}
	if person.OIDCSubject != "" {
		w.MustChange(taken("oidcSubject"), `UPDATE approvers SET login = $3 WHERE tenant = $1 AND person = $2
			AND NOT EXISTS (SELECT 1 FROM approvers WHERE tenant = $1 AND login = $3)`, caller.Tenant, id, person.OIDCSubject)
	}
	linked := ""
	if person.Slack != nil {
		linked = ", Slack account " + person.Slack.String()
		w.MustChange(taken("slack"), `UPDATE approvers SET slack = $3 WHERE tenant = $1 AND person = $2
			AND NOT EXISTS (SELECT 1 FROM approvers WHERE tenant = $1 AND slack = $3)`, caller.Tenant, id, person.Slack.String())
	}
	dropRefs(&w, caller.Tenant, id)
	refs, absence := person.Member().Refs(), ""
	if away := person.Away; away != nil {
		refs, absence = append(refs, delegateRef(away.Delegate)), fmt.Sprintf(", away from %q until %q, delegate %q", away.From, away.Until, away.Delegate)
	}
	for _, ref := range refs {
		w.Exec(`INSERT INTO approver_refs (tenant, ref, approver)
			SELECT tenant, $3, id FROM approvers WHERE tenant = $1 AND person = $2`, caller.Tenant, id, string(ref))
	}
	d.options.Audit.Record(&w, caller.Did(action, id, fmt.Sprintf("email %q, login %q, groups %q, roles %q, notification URL set: %t",
		person.Email, person.OIDCSubject, person.Groups, person.Roles, person.NotificationURL != "")+linked+absence))
	if d.watcher != nil {
		if err := d.watcher(ctx, &w, caller.Tenant, before, &person); err != nil {
			return Person{}, err
		}
	}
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
