package triggers

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/clip"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/stamp"
	"github.com/wophost/wophost/internal/store"
)

// Messages with a good signature and those without are counted apart, so that a stranger cannot push the others out.
const (
	keptSigned     = 100
	keptUnsigned   = 20
	recentLifetime = 30 * 24 * time.Hour
	// unsignedPerMinute bounds the writes that a stranger can cause, for each hook on each host.
	unsignedPerMinute = 20
)

// Outcome is what became of a message.
type Outcome string

// Answered is a ping or a challenge, and Ignored a message that the trigger's when left out.
const (
	Started   Outcome = "started"
	Duplicate Outcome = "duplicate"
	Ignored   Outcome = "ignored"
	Answered  Outcome = "answered"
	Refused   Outcome = "refused"
)

// Message is the record of one request to a hook. It holds nothing of the body but the sender's name for the event.
type Message struct {
	ReceivedAt string    `json:"receivedAt"`
	Outcome    Outcome   `json:"outcome"`
	Event      string    `json:"event,omitempty"`
	Reason     string    `json:"reason,omitempty"`
	RunID      ids.Bound `json:"runId,omitzero"`
}

// Messages are a hook's recent messages, newest first.
type Messages struct {
	Messages []Message `json:"messages"`
}

func (s *Service) record(w *store.Write, d *delivery, m Message) {
	var run string
	if !m.RunID.IsZero() {
		run = m.RunID.String()
	}
	storable := func(text string, most int) string {
		return strings.ToValidUTF8(strings.ReplaceAll(clip.Bytes(text, most), "\x00", ""), "")
	}
	w.Exec(`INSERT INTO hook_log (id, tenant, hook, signed, received_at, outcome, event, reason, run_id) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)`,
		s.options.DB.NewKey(), d.address.Tenant, d.address.name(), d.isSigned, s.options.DB.Now().UnixMilli(),
		string(m.Outcome), storable(d.event, 100), storable(m.Reason, 1000), run)
}

// note records a message that started no run.
func (s *Service) note(ctx context.Context, d *delivery, m Message) {
	if d.missing != nil || !d.isSigned && !s.strangers.allow(d.address, s.options.DB.Now()) {
		return
	}
	var w store.Write
	s.record(&w, d, m)
	// The sender's answer does not depend on the record.
	_ = s.options.DB.Commit(ctx, &w)
}

// strangerCounts counts this minute's unverified messages to each hook.
type strangerCounts struct {
	mu     sync.Mutex
	minute int64
	byHook map[Address]int
}

func (c *strangerCounts) allow(address Address, now time.Time) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if minute := now.Unix() / 60; minute != c.minute {
		c.minute, c.byHook = minute, map[Address]int{}
	}
	c.byHook[address]++
	return c.byHook[address] <= unsignedPerMinute
}

// Recent lists the latest messages to one of the caller's hooks.
func (s *Service) Recent(ctx context.Context, caller auth.Principal, workflowID, triggerID string) (Messages, error) {
	address := Address{Tenant: caller.Tenant, WorkflowID: workflowID, TriggerID: triggerID}
	if _, _, err := s.trigger(ctx, address); err != nil {
		return Messages{}, err
	}
	const latest = `SELECT id, received_at, outcome, event, reason, run_id FROM hook_log WHERE tenant = $1 AND hook = $2 AND signed = `
	messages, err := store.Collect(ctx, s.options.DB, func(row store.Row) (m Message, err error) {
		var id, receivedAt int64
		var outcome, run string
		if err := row.Scan(&id, &receivedAt, &outcome, &m.Event, &m.Reason, &run); err != nil {
			return m, err
		}
		if m.ReceivedAt, m.Outcome = stamp.Millis(receivedAt), Outcome(outcome); run != "" {
			m.RunID, err = ids.Parse(run)
		}
		return m, err
	}, `SELECT * FROM (`+latest+`$3 ORDER BY id DESC LIMIT $4) AS verified UNION ALL
		SELECT * FROM (`+latest+`$5 ORDER BY id DESC LIMIT $6) AS unverified ORDER BY id DESC`,
		address.Tenant, address.name(), true, int64(keptSigned), false, int64(keptUnsigned))
	return Messages{Messages: messages}, err
}

// pruneRecent trims each hook that has too many messages, or old ones.
func (s *Service) pruneRecent(ctx context.Context) error {
	type list struct {
		tenant, hook string
		signed       bool
	}
	db := s.options.DB
	oldest := db.Now().Add(-recentLifetime).UnixMilli()
	lists, err := store.Collect(ctx, db, func(row store.Row) (l list, err error) {
		err = row.Scan(&l.tenant, &l.hook, &l.signed)
		return l, err
	}, `SELECT tenant, hook, signed FROM hook_log GROUP BY tenant, hook, signed HAVING count(*) > $1 OR min(received_at) < $2`, int64(keptSigned), oldest)
	if err != nil {
		return err
	}
	const inList = ` FROM hook_log WHERE tenant = $1 AND hook = $2 AND signed = $3 `
	for _, l := range lists {
		err := db.Drain(store.ForTenant(ctx, l.tenant), `DELETE FROM hook_log WHERE id IN (SELECT id`+inList+`
			AND (received_at < $4 OR id <= (SELECT id`+inList+`ORDER BY id DESC LIMIT 1 OFFSET $5)) LIMIT $6 {skip locked})`,
			l.tenant, l.hook, l.signed, oldest, int64(keptSigned), pruneBatch)
		if err != nil {
			return err
		}
	}
	return nil
}
