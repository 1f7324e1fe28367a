package interrupt

import (
	"errors"
	"regexp"
	"testing"
	"time"

	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/must"
	"github.com/wophost/wophost/internal/outbox"
	"github.com/wophost/wophost/internal/store"
)

func TestABurstOfRequestsIsGatheredIntoOneMail(t *testing.T) {
	f := newFixture(t)
	f.hire("ana")
	request := approval(named(finance))
	var waiting []*gate.Gate
	for i := range ungatheredMails + 20 {
		g := f.open(request)
		err := f.Mail(t.Context(), noticeTo(g, "ana"))
		if _, putOff := errors.AsType[outbox.Postpone](err); putOff != (i >= ungatheredMails) || !putOff && err != nil {
			t.Fatalf("notice %d: %v", i, err)
		} else if putOff {
			waiting = append(waiting, g)
		} else {
			f.letter("ana", "Approval needed")
		}
	}
	f.close(waiting[19], nil)
	f.clock.Advance(firstGap + time.Second)
	f.smtp.Refuse(1)
	if f.Mail(t.Context(), noticeTo(waiting[0], "ana")) == nil {
		t.Fatal("a refused mail counted as sent")
	}
	for _, g := range waiting[:19] {
		f.check(f.Mail(t.Context(), noticeTo(g, "ana")))
	}
	message := f.smtp.Next(t, "ana@example.com")
	tokens := regexp.MustCompile(`/approve/(\S+)`).FindAllStringSubmatch(message.Body, -1)
	if message.Subject != "19 requests wait for you: Refund?" || len(tokens) != 19 || len(f.smtp.Unread()) != 0 {
		t.Fatalf("got %q with %d links, and %d more mails", message.Subject, len(tokens), len(f.smtp.Unread()))
	}
	f.vote(waiting[18], must.Get(f.readLink(tokens[18][1], nil)).Actor, accept, gate.Approved)

	request.Timeout = time.Minute
	f.check(f.Mail(t.Context(), noticeTo(f.open(request), "ana")))
	f.letter("ana", "Approval needed")

	for _, left := range []int64{1, 0} {
		f.check(f.Prune(t.Context()))
		if paces := must.Get(store.Column[int64](f.db.QueryRow(t.Context(), `SELECT count(*) FROM mail_paces`))); paces != left {
			t.Errorf("pruning left %d paces, want %d", paces, left)
		}
		f.clock.Advance((highestLevel + 1) * time.Hour)
	}
}
