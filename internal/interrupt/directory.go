package interrupt

import (
	"context"
	"time"

	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/identity"
)

// directory is one tenant's approvers, as a gate reads them during one call.
type directory struct {
	ctx     context.Context
	service *Service
	tenant  string
	now     time.Time
}

func (s *Service) env(ctx context.Context, tenant string) gate.Env {
	now := s.db.Now()
	return gate.Env{Now: now, Cancelled: ctx.Err, Tenant: tenant, People: directory{ctx: ctx, service: s, tenant: tenant, now: now}}
}

func (d directory) Lookup(who identity.Identity) (identity.Member, error) {
	return d.service.people.Lookup(d.ctx, d.tenant, who)
}

func (d directory) Named(names identity.Names) ([]identity.Member, bool, error) {
	people, complete, err := d.service.people.Named(d.ctx, d.tenant, names)
	members := make([]identity.Member, len(people))
	for i, person := range people {
		members[i] = person.Member()
	}
	asserted := d.service.logins.Groups && len(names.Groups) > 0 || d.service.logins.Roles && len(names.Roles) > 0
	return members, complete && !asserted, err
}

func (d directory) StandsInFor(delegate identity.Member) (members []identity.Member, err error) {
	absent, err := d.service.people.StandsInFor(d.ctx, d.tenant, delegate.ID, d.now)
	if err != nil {
		return nil, err
	}
	members = make([]identity.Member, len(absent))
	for i, person := range absent {
		if members[i], err = d.Lookup(identity.Identity{ID: person.ID}); err != nil {
			return nil, err
		}
	}
	return members, nil
}
