package approvers

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/wophost/wophost/internal/clip"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/identity"
	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/suggest"
)

// MaxNamed is the most members of one group or role that are read at once.
const MaxNamed = 1000

// refSeparator joins the refs in a key of byGroupRefs. No recorded name has one.
const refSeparator = "\n"

const keysByRef = `SELECT DISTINCT approver FROM approver_refs WHERE tenant = $1 AND lower(ref) IN (lower($2), $3) AND approver < $4
	ORDER BY approver DESC LIMIT $5`

// members reads each member of some groups and roles once, however many of them they are in. It stops one past MaxNamed.
func (d *Directory) members(ctx context.Context, key lookup) ([]*Person, error) {
	places := map[int64]int{}
	for ref := range strings.SplitSeq(key.name, refSeparator) {
		keys, err := store.Collect(ctx, d.options.DB, store.Column[int64], keysByRef, key.tenant, ref, strings.ToLower(ref), int64(math.MaxInt64), MaxNamed+1)
		if err != nil {
			return nil, err
		}
		for _, member := range keys {
			if _, seen := places[member]; !seen && len(places) <= MaxNamed {
				places[member] = len(places)
			}
		}
		if len(places) > MaxNamed {
			break
		}
	}
	people, err := store.Collect(ctx, d.options.DB, d.scanner(key.tenant), `SELECT id, profile FROM approvers WHERE id IN {keys}($1){/keys}`,
		store.KeyList(slices.Collect(maps.Keys(places))))
	slices.SortFunc(people, func(a, b *Person) int { return places[a.Key] - places[b.Key] })
	return people, err
}

// named matches in any case. SQLite lowers only ASCII, which is why a record has its refs folded too.
func (d *Directory) named(ctx context.Context, tenant string, ref identity.Ref, before int64, limit int) ([]*Person, error) {
	return store.Collect(ctx, d.options.DB, d.scanner(tenant), `SELECT id, profile FROM approvers WHERE id IN (`+keysByRef+`) ORDER BY id DESC`,
		tenant, string(ref), strings.ToLower(string(ref)), before, limit)
}

// Named returns, once each, the recorded people who answer to the names in any spelling: first
// those named in person. It stops at MaxNamed, and complete is then false.
func (d *Directory) Named(ctx context.Context, tenant string, names identity.Names) (people []*Person, complete bool, err error) {
	seen := map[int64]bool{}
	complete = true
	include := func(named []*Person) {
		for _, person := range named {
			if seen[person.Key] {
				continue
			}
			if complete = len(people) < MaxNamed; !complete {
				return
			}
			seen[person.Key] = true
			people = append(people, person)
		}
	}
	for _, ref := range (identity.Names{People: names.People}).Refs() {
		named, err := d.namedInPerson(ctx, tenant, ref)
		if err != nil {
			return nil, false, err
		}
		include(named)
	}
	var groups []string
	for _, ref := range (identity.Names{Groups: names.Groups, Roles: names.Roles}).Refs() {
		if !strings.Contains(string(ref), refSeparator) {
			groups = append(groups, string(ref))
		}
	}
	if len(groups) > 0 && complete {
		members, err := d.byGroupRefs.Get(ctx, lookup{tenant, strings.Join(groups, refSeparator)})
		if err != nil {
			return nil, false, err
		}
		include(members)
	}
	return people, complete, nil
}

func (d *Directory) namedInPerson(ctx context.Context, tenant string, ref identity.Ref) ([]*Person, error) {
	name := strings.TrimPrefix(string(ref), identity.PersonRef)
	people, err := d.byPersonRef.Get(ctx, lookup{tenant, string(ref)})
	if err != nil || len(people) > 0 || !strings.Contains(name, "@") {
		return people, err
	}
	// A record that has not been written since format 1 has no ref for its address.
	owner, err := d.byEmail.Get(ctx, lookup{tenant, strings.ToLower(name)})
	if owner == nil {
		return nil, err
	}
	return []*Person{owner}, err
}

// Resolve returns the one person on record whom a typed name means. Its refusal blames the field.
func (d *Directory) Resolve(ctx context.Context, tenant, field, name string) (*Person, error) {
	if names := identity.SplitPeople(name); len(names) == 1 {
		name = names[0]
	}
	if person, err := d.Find(ctx, tenant, name); person != nil || err != nil {
		return person, err
	}
	people, _, err := d.Named(ctx, tenant, identity.Names{People: []string{name}})
	switch {
	case err != nil:
		return nil, err
	case len(people) == 1:
		return people[0], nil
	case len(people) > 1:
		return nil, fault.Invalid(field, fmt.Sprintf("%q could mean %s or %s; give the id", name, people[0].ID, people[1].ID))
	}
	hint, err := d.Hint(ctx, tenant, identity.PersonRef, name)
	if err != nil {
		return nil, err
	}
	return nil, fault.Invalid(field, fmt.Sprintf("nobody on record is called %q%s", clip.Runes(name, identity.MaxNameRunes), hint))
}

// Hint names the recorded person, group or role that is nearest to a name, as the end of a message.
// The kind is the prefix of a ref. It is empty when none is near.
func (d *Directory) Hint(ctx context.Context, tenant, kind, name string) (string, error) {
	const most = 10_000
	names, err := store.Collect(ctx, d.options.DB, store.Column[string],
		`SELECT DISTINCT ref FROM approver_refs WHERE tenant = $1 AND ref LIKE $2 ORDER BY ref LIMIT $3`, tenant, kind+"%", most)
	for i, ref := range names {
		names[i] = strings.TrimPrefix(ref, kind)
	}
	if nearest := suggest.Nearest(name, names); nearest != "" {
		return fmt.Sprintf(" (did you mean %q?)", nearest), err
	}
	return "", err
}

// HasCredential reports whether someone answers to the name with a key or a login, on record or not.
func (d *Directory) HasCredential(ctx context.Context, tenant, name string) (bool, error) {
	if !identity.IsName(name) {
		return false, nil
	}
	if account, err := d.logins.byEmail.Get(ctx, lookup{tenant, strings.ToLower(name)}); account.id != "" || err != nil {
		return err == nil, err
	}
	var keys int64
	err := d.options.DB.QueryRow(ctx, `SELECT count(*) FROM api_keys WHERE tenant = $1 AND lower(subject) = lower($2) AND revoked_at = 0 AND NOT service`,
		tenant, name).Scan(&keys)
	return keys > 0, err
}
