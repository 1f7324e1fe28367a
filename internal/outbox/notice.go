package outbox

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"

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

// noticeBatch is how many notices a write makes at once. It is no more than the least that the fan-out pass takes.
const noticeBatch = contendedBatch

// waitingNotices is the sealed part of a fan-out row.
type waitingNotices struct {
	To   []waitingNotice `json:"to"`
	Note *Note           `json:"note,omitzero"`
}

type waitingNotice struct {
	Channel   ChannelName `json:"channel"`
	Address   string      `json:"url"`
	Recipient string      `json:"recipient,omitempty"`
	Topic     string      `json:"topic,omitempty"`
	NotBefore time.Time   `json:"notBefore,omitzero"`
}

func waitingLabel(key int64) string { return "waiting-notices " + strconv.FormatInt(key, 10) }

// Notify adds to w notices that have the same Subject, Event and Note. Many are
// stored a batch to a row, and the fan-out pass makes their deliveries.
func (o *Outbox) Notify(w *store.Write, notices ...Notice) error {
	if len(notices) == 0 {
		return nil
	}
	first := notices[0]
	if len(notices) <= noticeBatch {
		eventKey, last, err := o.addNotices(w, first.Event.RunID.Tenant, notices, o.now())
		storeEvent(w, eventKey, last, first.Event, nil)
		return err
	}
	for batch := range slices.Chunk(notices, noticeBatch) {
		waiting := waitingNotices{Note: first.Note}
		for _, n := range batch {
			waiting.To = append(waiting.To, waitingNotice{n.Channel, n.Address, n.Recipient, n.Topic, n.NotBefore})
		}
		plain, err := json.Marshal(waiting)
		if err != nil {
			return err
		}
		key := o.db.NewKey()
		o.storeFanOut(w, fanOutRow{key: key, remaining: len(batch), packed: o.key.Seal(waitingLabel(key), plain), subject: &first.Subject}, first.Event, []byte{})
	}
	return nil
}

// fanOutNotices adds to w the deliveries of all of a fan-out's notices.
func (o *Outbox) fanOutNotices(w *store.Write, f fanOutRow) error {
	var waiting waitingNotices
	plain, err := o.key.Open(waitingLabel(f.key), f.packed)
	if err == nil {
		err = json.Unmarshal(plain, &waiting)
	}
	if err != nil {
		// It would hold up all that the tenant has behind it.
		o.log.Error("stored notices are damaged, and cannot be sent", "tenant", f.tenant, "notices", f.remaining, "error", err)
		w.Exec(`DELETE FROM outbox_fanouts WHERE id = $1`, f.key)
		return nil
	}
	notices := make([]Notice, len(waiting.To))
	for i, to := range waiting.To {
		notices[i] = Notice{Subject: *f.subject, Note: waiting.Note, Channel: to.Channel, Address: to.Address, Recipient: to.Recipient, Topic: to.Topic, NotBefore: to.NotBefore}
	}
	w.MustChange(errFannedOut, `UPDATE outbox_fanouts SET remaining = 0 WHERE id = $1`, f.key)
	eventKey, last, err := o.addNotices(w, f.tenant, notices, f.createdAt)
	f.moveEvent(w, eventKey, last)
	return err
}

// addNotices is addDeliveries for notices.
func (o *Outbox) addNotices(w *store.Write, tenant string, notices []Notice, createdAt int64) (eventKey, last int64, err error) {
	eventKey, now := o.db.NewKey(), o.now()
	for _, n := range notices {
		plain, err := json.Marshal(storedAddress{Address: n.Address, Recipient: n.Recipient, Topic: n.Topic, Note: n.Note})
		if err != nil {
			return 0, 0, err
		}
		last = o.db.NewKey()
		id, queue := ids.New(tenant, last), o.endpointOf(n.Channel, n.Address)
		row := &delivery{
			key: last, id: id, endpoint: queue, dueAt: max(now, n.NotBefore.UnixMilli()), subject: n.Subject, address: o.key.Seal(addressLabel(id), plain),
			event: n.Event, eventKey: eventKey, snapshot: n.Snapshot,
		}
		if !o.schedule.hasQueue(tenant, queue.key) {
			queue = sharedQueue
		}
		dueAt, holder := o.hold(w, queue, row)
		w.Insert(`INSERT INTO outbox (id, tenant, opaque, event, channel, endpoint, queue, due_at, holder, created_at, subject, address)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)`,
			last, tenant, id.Opaque, eventKey, string(n.Channel), row.endpoint.key, queue.key, dueAt, holder, createdAt, n.Subject, row.address)
	}
	return eventKey, last, nil
}

// Withdraw ends the notices of an interrupt that are pending at this point of w. Those that are added to w
// afterwards are sent. Of very many it ends a batch, and the rest end as their channel comes to compose them.
func (o *Outbox) Withdraw(w *store.Write, subject int64) {
	o.withdrawn.Add(subject, o.db.NewKey())
	// Nor does it wait for a row that another host is changing.
	w.Exec(withdrawLatest, subject, string(ReasonClosed), o.now())
}

// WithdrawCrowd is Withdraw for an interrupt that may have had too many notices to make at once.
func (o *Outbox) WithdrawCrowd(w *store.Write, subject int64) {
	w.Exec(`DELETE FROM outbox_fanouts WHERE id IN (SELECT id FROM outbox_fanouts WHERE subject = $1 {skip locked})`, subject)
	o.Withdraw(w, subject)
}

var (
	latestNotices  = `SELECT id FROM outbox WHERE subject = $1 ORDER BY id DESC LIMIT ` + strconv.Itoa(WriteBatch)
	withdrawLatest = `UPDATE outbox SET ` + withdraw + ` WHERE ended_at = 0 AND id IN (` + latestNotices + ` {skip locked})`
)

// WeighWithdrawal charges w for the rows that WithdrawCrowd would change, for a caller who ends many interrupts in slices.
func (o *Outbox) WeighWithdrawal(ctx context.Context, w *store.Write, subject int64) error {
	rows, err := store.Column[int](o.db.QueryRow(ctx, `SELECT (SELECT count(*) FROM (`+latestNotices+`) AS notices)
		+ (SELECT count(*) FROM outbox_fanouts WHERE subject = $1)`, subject))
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
