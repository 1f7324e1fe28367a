package interrupt

import (
	"errors"
	"testing"

	"github.com/wophost/wophost/internal/approvers"
	"github.com/wophost/wophost/internal/outbox"
)

func TestEachRequestOfAGatheredMailThatBouncedIsUndeliverable(t *testing.T) {
	f := newFixture(t)
	const address = "ana@gone.invalid"
	f.put("ana", approvers.Profile{Email: address, Groups: []string{"finance"}})
	var held []outbox.Notice
	for range 3 {
		g := f.open(approval(named(finance)))
		notice := noticeTo(g, "ana")
		notice.Address = mailto + address
		in, err := f.invite(t.Context(), notice)
		f.check(err)
		// As if the first mails of a burst had arrived before the mailbox was closed.
		f.check(f.db.Exec(t.Context(), `INSERT INTO mail_paces (tenant, destination, level, sent_at, interrupt) VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING`,
			g.RunID.Tenant, in.claims.address, ungatheredMails, f.db.Now().UnixMilli(), g.ID.Key()))
		if _, putOff := errors.AsType[outbox.Postpone](f.Mail(t.Context(), notice)); !putOff {
			t.Fatal("the notice was not put off")
		}
		held = append(held, notice)
	}
	f.clock.Advance(2 * firstGap)
	for i, notice := range held {
		if err := f.Mail(t.Context(), notice); !errors.Is(err, outbox.ErrUndeliverable) {
			t.Errorf("notice %d: %v", i, err)
		}
	}
}
