package console

import (
	"cmp"
	"context"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/identity"
)

// nameOf is what people call someone: the name on record or at their identity provider, or else their id.
func (c *console) nameOf(ctx context.Context, subject auth.Subject) (string, error) {
	member, err := c.Approvers.Lookup(ctx, subject.Tenant, identity.Of(subject))
	return cmp.Or(member.Name, subject.Name()), err
}

// nameOfID is nameOf for an event that does not say whether the id is a key's or a login's.
func (c *console) nameOfID(ctx context.Context, tenant, id string) (string, error) {
	if id == "" {
		return "", nil
	}
	for _, who := range []identity.Identity{{ID: id}, {Login: id}} {
		if member, err := c.Approvers.Lookup(ctx, tenant, who); err != nil || member.Name != "" {
			return member.Name, err
		}
	}
	return id, nil
}
