package outbox

import (
	"context"

	"github.com/wophost/wophost/internal/fair"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/store"
)

// Undelivered is a notice that was given up.
type Undelivered struct {
	DeliveryID ids.Bound
	Subject    int64
	Channel    ChannelName
	// Address may be a credential, unless it is an email address.
	Address   string
	Recipient string
	Reason    Reason
}

// Undelivered returns, for each address whose latest notice about the interrupt
// is a dead letter, that notice. A bounced email has ReasonBounced.
func (o *Outbox) Undelivered(ctx context.Context, tenant string, subject int64) ([]Undelivered, error) {
	type notice struct {
		Undelivered
		state  State
		sealed []byte
	}
	notices, err := store.Collect(ctx, o.db, func(row store.Row) (n notice, err error) {
		err = row.Scan(&n.DeliveryID.Tenant, &n.DeliveryID.Opaque, &n.Channel, &n.state, &n.Reason, &n.sealed)
		return n, err
	}, `SELECT tenant, opaque, channel, state, reason, address FROM outbox WHERE subject = $1
		AND EXISTS (SELECT 1 FROM outbox WHERE subject = $1 AND state = 'dead') ORDER BY id DESC`, subject)
	if err != nil {
		return nil, err
	}
	type destination struct{ address, recipient string }
	seen := map[destination]bool{}
	var dead []Undelivered
	// Each reminder to a large group adds thousands of notices.
	work := fair.Computation{Tenant: tenant}
	defer work.Rest()
	for _, n := range notices {
		if err := work.Pace(ctx); err != nil {
			return nil, err
		}
		to, _ := o.openAddress(n.DeliveryID, n.sealed) // an attempt reports an address that cannot be read
		if d := (destination{to.Address, to.Recipient}); n.DeliveryID.Tenant == tenant && n.state != Withdrawn && !seen[d] {
			seen[d] = true
			if n.Subject, n.Address, n.Recipient = subject, to.Address, to.Recipient; n.state == Dead {
				dead = append(dead, n.Undelivered)
			}
		}
	}
	return dead, nil
}

// UndeliveredSubjects returns the interrupts of a tenant's latest dead notices on
// a channel, newest first. Undelivered says which of them still matter.
func (o *Outbox) UndeliveredSubjects(ctx context.Context, tenant string, channel ChannelName, limit int) ([]int64, error) {
	const searched = 10_000
	return store.Collect(ctx, o.db, store.Column[int64], `SELECT subject FROM (
		SELECT subject FROM outbox WHERE tenant = $1 AND channel = $2 AND state = 'dead' ORDER BY id DESC LIMIT $3) AS dead
		GROUP BY subject ORDER BY subject DESC LIMIT $4`, tenant, string(channel), searched, limit)
}
