package conformance

import (
	"fmt"
	"math"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"
)

var deliveryChecks = []check{
	{"delivery.dead-letters", "webhooks.deadLetter", "A delivery that runs out of attempts is dead-lettered with no content, and paged newest first until its subscription goes.", func(p *probe) {
		if p.claims(maxElapsed) {
			p.needsWholeSchedule()
		}
		in := p.inbox(failFirst(math.MaxInt, http.StatusInternalServerError))
		s, other := in.subscribe("run.started run.completed"), in.subscribe("run.failed")
		other.deadLetters("").want(http.StatusOK).at("deliveries").is(`[]`)
		r := p.start("noop", in.tags())

		var letters value
		p.within(p.RetryWait+quietPeriod, func() bool {
			letters = s.deadLetters("").want(http.StatusOK).fits("deadLetters").at("deliveries")
			return len(letters.list()) >= 2
		})
		if len(letters.list()) < 2 && len(in.all())/2 < p.maxAttempts() {
			p.needsWholeSchedule()
		}
		letters.is(`[%s,%[1]s]`, fmt.Sprintf(`{"webhookId":%q,"runId":%q,"reason":"retries_exhausted"}`, s.id, r.id))
		retention := time.Duration(p.advertised("webhooks.deadLetter.retentionDays").int()) * 24 * time.Hour
		for _, letter := range letters.list() {
			made := len(in.where(func(d delivery) bool { return d.json().at("event.eventId").str() == letter.at("eventId").str() }))
			letter.at("attempts").is(`%d`, made)
			letter.require(min(2, p.maxAttempts()) <= made && made <= p.maxAttempts(), "follows %d attempts, outside the retry policy", made)
			kept := letter.at("expiresAt").time().Sub(letter.at("deadLetteredAt").time())
			letter.require((kept-retention).Abs() <= time.Second, "is kept for %s, want retentionDays", kept)
		}
		newest, oldest := letters.list()[0], letters.list()[1]
		letters.require(!newest.at("deadLetteredAt").time().Before(oldest.at("deadLetteredAt").time()), "is not newest first")

		cursor := "?cursor=" + url.QueryEscape(s.deadLetters("?limit=1").accepted().is(`{"deliveries":[%s]}`, newest).at("nextCursor").present().str())
		s.deadLetters(cursor).accepted().at("deliveries").is(`[%s]`, oldest)
		s.deadLetters("?limit=1000").want(http.StatusOK)
		other.deadLetters(cursor).invalid()
		s.remove().want(http.StatusNoContent)
		s.deadLetters("").refused("not_found")
	}},
	{"delivery.unregister-stops", "webhooks", "After the 204 of an unregister no attempt starts, scheduled retries included.", func(p *probe) {
		p.appliesIf(p.maxAttempts() > 1, "the host makes one attempt")
		in := p.inbox(failFirst(math.MaxInt, http.StatusInternalServerError))
		removed, control := in.subscribe("run.started"), in.subscribe("run.started")
		p.start("noop", in.tags())
		in.await(1, removed.sent)
		removed.remove().want(http.StatusNoContent)
		// An attempt already under way may finish. The control shows that retries were still due after it.
		settled := time.Now().Add(5 * time.Second)
		late := func(s subscription) func(delivery) bool {
			return func(d delivery) bool { return s.sent(d) && d.at.After(settled) }
		}
		p.within(p.RetryWait, func() bool { return len(in.where(late(control))) > 0 || len(in.where(control.sent)) >= p.maxAttempts() })
		p.blockedUnless(len(in.where(late(control))) > 0, "the host's schedule has no retry between 5 s and %s after an unregister", p.RetryWait)
		in.neverGets("an attempt for a removed subscription", late(removed))
	}},
	{"delivery.retries", "webhooks", "A failed delivery is retried whatever the status, with growing gaps under exponential backoff.", func(p *probe) {
		failures := min(2, p.maxAttempts()-1)
		p.appliesIf(failures > 0, "the host makes one attempt")
		var grew bool
		for _, status := range []int{http.StatusInternalServerError, http.StatusGone} {
			in := p.inbox(failFirst(failures, status))
			in.subscribe("run.completed")
			p.start("noop", in.tags())
			got := in.await(failures+1, anything)
			got[failures].json().sameAs(got[0].json())
			// One measurement may be upset by the load of the other checks.
			grew = grew || failures < 2 || got[2].at.Sub(got[1].at) >= got[1].at.Sub(got[0].at)*5/4
		}
		p.require(grew || p.advertised("webhooks.retryPolicy.backoff").str() != "exponential", "the second gap between attempts is not 1.25 times the first")
	}},
	{"delivery.no-redirect", "webhooks", "A redirect is a failure like any other: it is retried, and never followed.", func(p *probe) {
		target := p.inbox(acknowledge)
		in := p.inbox(redirectTo(target))
		in.subscribe("run.completed")
		p.start("noop", in.tags())
		in.await(min(2, p.maxAttempts()), anything)
		target.neverGets("a redirected delivery", anything)
	}},
	{"delivery.no-head-of-line", "webhooks", "Eight hanging subscriptions do not hold up a ninth, even on the same URL.", func(p *probe) {
		const subscriptions = 9
		var open atomic.Int32
		released := make(chan struct{})
		defer close(released)
		in := p.inbox(func(w http.ResponseWriter, r *http.Request, d delivery) {
			open.Add(1)
			defer open.Add(-1)
			select {
			case <-released:
				acknowledge(w, r, d)
			case <-r.Context().Done():
			}
		})
		for range subscriptions {
			in.subscribe("run.started")
		}
		p.start("noop", in.tags())
		p.require(p.within(p.Wait, func() bool { return open.Load() >= subscriptions }), "the host never had %d attempts open at once", subscriptions)
	}},
}

const maxElapsed = "webhooks.retryPolicy.maxElapsedMs"

// needsWholeSchedule blocks the check unless the host promises to end its retries
// within the runner's wait. The gaps between them are the host's to choose.
func (p *probe) needsWholeSchedule() {
	p.blockedUnless(p.claims(maxElapsed), "the host advertises no maxElapsedMs, and may retry later than the %s that the runner waits", p.RetryWait)
	longest := time.Duration(p.advertised(maxElapsed).int()) * time.Millisecond
	p.blockedUnless(longest <= p.RetryWait, "the host retries for %s, and the runner waits %s", longest, p.RetryWait)
}

// maxAttempts is the advertised number of attempts, and unbounded if there is none.
func (p *probe) maxAttempts() int {
	if attempts := p.advertised("webhooks.retryPolicy.maxAttempts"); attempts.exists() {
		return attempts.int()
	}
	return math.MaxInt
}

func (s subscription) deadLetters(query string) reply {
	return s.p.get(s.path() + "/dead-letters" + query)
}
