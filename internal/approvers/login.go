package approvers

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/wophost/wophost/internal/audit"
	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/identity"
	"github.com/wophost/wophost/internal/mail"
	"github.com/wophost/wophost/internal/store"
)

// login is what the identity provider has said of one person. The zero value is someone who has never come.
type login struct {
	id, name, email string
	// aliases are the other subjects that their tokens have had.
	aliases []string
}

// logins finds a login by any of its subjects, or by its verified address.
type logins struct {
	bySubject, byEmail *store.Cache[lookup, login]
}

func newLogins(db *store.DB) logins {
	cache := func(findID string) *store.Cache[lookup, login] {
		query := `SELECT subject, login, name, email FROM logins WHERE tenant = $1 AND login = (` + findID + `) ORDER BY subject`
		return store.NewCache(db, cachedPeople, tenantOf, func(ctx context.Context, key lookup) (found login, err error) {
			if !identity.IsName(key.name) {
				return login{}, nil
			}
			_, err = store.Collect(ctx, db, func(row store.Row) (struct{}, error) {
				var subject, name, email string
				err := row.Scan(&subject, &found.id, &name, &email)
				if subject == found.id {
					found.name, found.email = name, email
				} else {
					found.aliases = append(found.aliases, subject)
				}
				return struct{}{}, err
			}, query, key.tenant, key.name)
			return found, err
		})
	}
	return logins{
		bySubject: cache(`SELECT login FROM logins WHERE tenant = $1 AND subject = $2`),
		byEmail:   cache(`SELECT login FROM logins WHERE tenant = $1 AND email = $2 ORDER BY seen_at DESC LIMIT 1`),
	}
}

// NoteLogin remembers what the identity provider says of a person, so that their
// login, their keys and their emailed links count as one. It writes only what is new.
func (d *Directory) NoteLogin(ctx context.Context, who auth.Principal) error {
	ctx = store.ForTenant(ctx, who.Tenant)
	known, err := d.logins.bySubject.Get(ctx, lookup{who.Tenant, who.ID})
	if err != nil {
		return err
	}
	name, email := who.Login.Name, strings.ToLower(who.Login.Email)
	if !identity.IsName(name) {
		name = ""
	}
	if !mail.IsAddress(email) {
		email = ""
	}
	// Access tokens often say less than a sign-in does, so they only fill gaps.
	if who.Surface != audit.SurfaceConsole {
		name, email = cmp.Or(known.name, name), cmp.Or(known.email, email)
	}
	newAlias := who.Login.Sub != who.ID && identity.IsName(who.Login.Sub) && !slices.Contains(known.aliases, who.Login.Sub)
	if known.id == who.ID && known.name == name && known.email == email && !newAlias {
		return nil
	}

	var w store.Write
	w.Invalidate(who.Tenant)
	put := func(subject, name, email string) {
		w.Exec(`INSERT INTO logins (tenant, subject, login, name, email, seen_at) VALUES ($1, $2, $3, $4, $5, $6)
			ON CONFLICT (tenant, subject) DO UPDATE SET login = excluded.login, name = excluded.name, email = excluded.email, seen_at = excluded.seen_at`,
			who.Tenant, subject, who.ID, name, email, d.options.DB.Now().UnixMilli())
	}
	put(who.ID, name, email)
	if newAlias {
		put(who.Login.Sub, "", "")
	}
	// The address decides whose record the login is, which an auditor will want to trace.
	if email != known.email {
		d.options.Audit.Record(&w, who.Did("login.address", who.Name(), email))
	}
	return d.options.DB.Commit(ctx, &w)
}

// Lookup completes an identity with what is on record now, if anything is. A login
// is the person whose record names one of its subjects, or else its verified address.
func (d *Directory) Lookup(ctx context.Context, tenant string, who identity.Identity) (identity.Member, error) {
	find := d.lookupLogin
	if who.ID != "" {
		find = d.lookupID
	}
	person, account, err := find(ctx, tenant, who)
	member := identity.Member{Identity: who, Email: account.email}
	if person != nil {
		member = person.Member()
	}
	member.Login, member.Aliases, member.Name = cmp.Or(account.id, member.Login), account.aliases, cmp.Or(member.Name, account.name)
	return member, err
}

func (d *Directory) lookupID(ctx context.Context, tenant string, who identity.Identity) (*Person, login, error) {
	person, err := d.Find(ctx, tenant, who.ID)
	if person == nil || err != nil {
		return nil, login{}, err
	}
	if person.OIDCSubject != "" {
		account, err := d.logins.bySubject.Get(ctx, lookup{tenant, person.OIDCSubject})
		return person, account, err
	}
	account, err := d.logins.byEmail.Get(ctx, lookup{tenant, strings.ToLower(person.Email)})
	return person, account, err
}

func (d *Directory) lookupLogin(ctx context.Context, tenant string, who identity.Identity) (*Person, login, error) {
	account, err := d.logins.bySubject.Get(ctx, lookup{tenant, who.Login})
	if err != nil {
		return nil, login{}, err
	}
	for _, subject := range append([]string{cmp.Or(account.id, who.Login)}, account.aliases...) {
		if person, err := d.byLogin.Get(ctx, lookup{tenant, subject}); person != nil || err != nil {
			return person, account, err
		}
	}
	person, err := d.byEmail.Get(ctx, lookup{tenant, account.email})
	return person, account, err
}

// Identify returns the caller with the groups and roles of their record and
// those that their identity provider asserted.
func (d *Directory) Identify(ctx context.Context, caller auth.Principal) (identity.Member, error) {
	member, err := d.Lookup(ctx, caller.Tenant, identity.Of(caller.Subject))
	member.Groups = slices.Concat(member.Groups, caller.Groups)
	member.Roles = slices.Concat(member.Roles, caller.Roles)
	return member, err
}
