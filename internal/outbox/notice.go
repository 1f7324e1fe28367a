package outbox

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"math"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/wophost/wophost/internal/fair"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/store"
)

// Notice is a message about an interrupt, for the run's callback or for one person.
type Notice struct {
	// Subject is the interrupt's key.
	Subject int64
	// Event names what is announced. Of its JSON only the length is kept, to bound the bytes in flight.
	Event   Event
	Channel ChannelName
	// Address is a URI that the channel understands: https:, mailto: or slack:.
	Address string
	// Recipient is an approver's id, or empty for the run's callback.
	Recipient string
	// Topic tells whoever composes the notice what it is to say.
	Topic string
	// NotBefore delays the first attempt. It is not handed back to the channel.
	NotBefore time.Time
	// Note is set for a notice that is about no interrupt, and so has no Subject.
	Note *Note
	// Snapshot is what the composer would otherwise read. It is not stored. Only an attempt that
	// starts within moments, with no Withdraw since, gets it back, and the event's JSON with it.
	Snapshot []byte

	// row is the notice in an attempt, and prepared is when the store's caches were refreshed for it.
	row      *delivery
	prepared time.Time
}

// Freshen brings the store's caches up to date for a notice that has waited, and drops its Snapshot.
// A Channel that waits before it composes calls it afterwards.
func (o *Outbox) Freshen(ctx context.Context, n *Notice) error {
	now := o.db.Now()
	if n.Snapshot != nil && (now.UnixMilli()-n.row.dueAt > promptly.Milliseconds() || o.mayBeWithdrawn(n.row)) {
		n.Snapshot = nil
	}
	if now.Sub(n.prepared) <= promptly {
		return nil
	}
	n.prepared = now
	return o.db.Refresh(ctx)
}

// Note is what a workflow tells a person.
type Note struct {
	WorkflowID string `json:"workflowId"`
	NodeID     string `json:"nodeId"`
	Title      string `json:"title"`
	Message    string `json:"message"`
}

// storedAddress is the sealed part of a notice.
type storedAddress struct {
	Address   string `json:"url"`
	Recipient string `json:"recipient,omitempty"`
	Topic     string `json:"topic,omitempty"`
	Note      *Note  `json:"note,omitzero"`
}

func addressLabel(delivery ids.Bound) string { return "notice " + delivery.String() }

func (o *Outbox) openAddress(delivery ids.Bound, sealed []byte) (to storedAddress, err error) {
	plain, err := o.key.Open(addressLabel(delivery), sealed)
	if err == nil {
		err = json.Unmarshal(plain, &to)
	}
	return to, err
}

// Notify adds a notice to w.
func (o *Outbox) Notify(w *store.Write, n Notice) error {
	plain, err := json.Marshal(storedAddress{Address: n.Address, Recipient: n.Recipient, Topic: n.Topic, Note: n.Note})
	if err != nil {
		return err
	}
	tenant, now := n.Event.RunID.Tenant, o.now()
	eventKey, key := o.db.NewKey(), o.db.NewKey()
	id, due := ids.New(tenant, key), max(now, n.NotBefore.UnixMilli())
	queue := o.endpointOf(n.Channel, n.Address)
	to := queue
	if !o.schedule.hasQueue(tenant, queue.key) {
		queue = sharedQueue
	}
	row := &delivery{
		key: key, id: id, endpoint: to, dueAt: due, subject: n.Subject, address: o.key.Seal(addressLabel(id), plain),
		event: n.Event, eventKey: eventKey, snapshot: n.Snapshot,
	}
	dueAt, holder := o.hold(w, queue, row)
	w.Insert(`INSERT INTO outbox (id, tenant, opaque, event, channel, endpoint, queue, due_at, holder, created_at, subject, address)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)`,
		key, tenant, id.Opaque, eventKey, string(n.Channel), to.key, queue.key, dueAt, holder, now, n.Subject, row.address)
	storeEvent(w, eventKey, key, n.Event, nil)
	return nil
}

// Withdraw ends the notices of an interrupt that are pending at this point of w.
// Those that are added to w afterwards are sent.
func (o *Outbox) Withdraw(w *store.Write, subject int64) {
	o.withdrawn.Add(subject, o.db.NewKey())
	w.Exec(`UPDATE outbox SET `+withdraw+` WHERE subject = $1 AND ended_at = 0`, subject, string(ReasonClosed), o.now())
}

// WeighWithdrawal charges w for the rows that Withdraw would change, for a caller who ends many
// interrupts in slices. Each may have thousands of notices, which one statement withdraws.
func (o *Outbox) WeighWithdrawal(ctx context.Context, w *store.Write, subject int64) error {
	// More than this would end the slice no sooner.
	const enough = 1024
	rows, err := store.Column[int](o.db.QueryRow(ctx, `SELECT count(*) FROM (SELECT 1 FROM outbox WHERE subject = $1 LIMIT $2 + 0) AS notices`, subject, enough))
	w.AddRows(rows)
	return err
}

// withdraw takes the reason as $2 and the time as $3.
const withdraw = `state = 'withdrawn', reason = $2, ended_at = $3, queue = NULL, deadline = NULL`

func (o *Outbox) originOf(name ChannelName, address string) string {
	if channel := o.channels[name]; channel != nil {
		return channel.Origin(address)
	}
	return ""
}

// endpointOf hashes with a secret, because a host name alone can be a credential.
// The key is negative so that it is never a subscription's.
func (o *Outbox) endpointOf(channel ChannelName, address string) endpointRef {
	sum := sha256.Sum256([]byte(o.originSalt + string(channel) + " " + o.originOf(channel, address)))
	return endpointRef{channel, int64(binary.BigEndian.Uint64(sum[:])) | math.MinInt64}
}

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
	type destination struct{ address, recipient string }
	seen := map[destination]bool{}
	var dead []Undelivered
	// Each reminder to a large group adds thousands of notices.
	work := fair.Computation{Tenant: tenant}
	defer work.Rest()
	err := o.db.Query(ctx, func(row store.Row) error {
		if err := work.Pace(ctx); err != nil {
			return err
		}
		u := Undelivered{Subject: subject}
		var state State
		var sealed []byte
		if err := row.Scan(&u.DeliveryID.Tenant, &u.DeliveryID.Opaque, &u.Channel, &state, &u.Reason, &sealed); err != nil {
			return err
		}
		to, _ := o.openAddress(u.DeliveryID, sealed) // an attempt reports an address that cannot be read
		if d := (destination{to.Address, to.Recipient}); u.DeliveryID.Tenant == tenant && state != Withdrawn && !seen[d] {
			seen[d] = true
			if u.Address, u.Recipient = to.Address, to.Recipient; state == Dead {
				dead = append(dead, u)
			}
		}
		return nil
	}, `SELECT tenant, opaque, channel, state, reason, address FROM outbox WHERE subject = $1
		AND EXISTS (SELECT 1 FROM outbox WHERE subject = $1 AND state = 'dead') ORDER BY id DESC`, subject)
	return dead, err
}

// UndeliveredSubjects returns the interrupts of a tenant's latest dead notices on
// a channel, newest first. Undelivered says which of them still matter.
func (o *Outbox) UndeliveredSubjects(ctx context.Context, tenant string, channel ChannelName, limit int) ([]int64, error) {
	const searched = 10_000
	return store.Collect(ctx, o.db, store.Column[int64], `SELECT subject FROM (
		SELECT subject FROM outbox WHERE tenant = $1 AND channel = $2 AND state = 'dead' ORDER BY id DESC LIMIT $3) AS dead
		GROUP BY subject ORDER BY subject DESC LIMIT $4`, tenant, string(channel), searched, limit)
}
