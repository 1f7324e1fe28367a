package interrupt

import (
	"context"
	"strconv"
	"strings"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/identity"
)

// Undecidable says why nobody could decide a gate that is about to be raised, and is empty if
// someone could. It reads nothing unless the gate names people.
func (s *Service) Undecidable(ctx context.Context, g *gate.Gate) (string, error) {
	policy, tenant := g.Request.Policy, g.RunID.Tenant
	if !policy.NamesPeople() || g.Request.AutoApproved != "" {
		return "", nil
	}
	for _, name := range policy.Computed {
		if known, err := s.isSomebody(ctx, tenant, name); err != nil {
			return "", err
		} else if !known {
			described, err := s.describe(ctx, g, identity.PersonRef, name)
			return "the gate names someone who is not on record and has no key: " + described, err
		}
	}
	shortfall, err := g.Shortfall(s.env(ctx, tenant))
	if err != nil || shortfall == "" {
		return "", err
	}
	empty, err := s.emptyGroups(ctx, g)
	return "nobody could decide this gate: " + strings.Join(append([]string{shortfall}, empty...), "; "), err
}

func (s *Service) isSomebody(ctx context.Context, tenant, name string) (bool, error) {
	people, _, err := s.people.Named(ctx, tenant, identity.Names{People: []string{name}})
	if err != nil || len(people) > 0 || s.logins.Accepted && strings.HasPrefix(name, identity.LoginPrefix) {
		return err == nil, err
	}
	return s.people.HasCredential(ctx, tenant, name)
}

// emptyGroups describes the first few of the gate's groups and roles that have no members.
func (s *Service) emptyGroups(ctx context.Context, g *gate.Gate) (empty []string, err error) {
	const most = 3
	for _, ref := range (identity.Names{Groups: g.Request.Policy.Groups, Roles: g.Request.Policy.Roles}).Refs() {
		kind, name, _ := strings.Cut(string(ref), ":")
		names := identity.Names{Groups: []string{name}}
		if kind+":" == identity.RoleRef {
			names = identity.Names{Roles: []string{name}}
		}
		if members, _, err := s.people.Named(ctx, g.RunID.Tenant, names); err != nil {
			return nil, err
		} else if len(members) > 0 {
			continue
		}
		described, err := s.describe(ctx, g, kind+":", name)
		if empty = append(empty, "nobody on record has the "+kind+" "+described); err != nil || len(empty) == most {
			return empty, err
		}
	}
	return empty, nil
}

// describe quotes a name with its nearest match, unless the name is sensitive.
func (s *Service) describe(ctx context.Context, g *gate.Gate, kind, name string) (string, error) {
	if g.Request.Policy.Sensitive {
		return expr.Redacted, nil
	}
	hint, err := s.people.Hint(ctx, g.RunID.Tenant, kind, name)
	return strconv.Quote(name) + hint, err
}
