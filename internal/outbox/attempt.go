package outbox

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/wophost/wophost/internal/stamp"
	"github.com/wophost/wophost/internal/store"
)

const loggedAttempts = 50

// Attempt is one try at a delivery. It is stored.
type Attempt struct {
	At         string `json:"at"`
	DurationMs int64  `json:"durationMs"`
	// Origin is where it went, whatever the endpoint's URL is now.
	Origin string `json:"origin,omitempty"`
	// Status is absent if there was no HTTP response.
	Status int    `json:"status,omitzero"`
	Error  string `json:"error,omitempty"`
}

// Attempt is the record of an attempt that had this outcome.
func (o Outcome) Attempt(started, ended time.Time) Attempt {
	return Attempt{At: stamp.Time(started), DurationMs: max(ended.Sub(started).Milliseconds(), 0), Origin: o.Origin, Status: o.Status, Error: o.Problem}
}

func (a Attempt) line() string {
	line, _ := json.Marshal(a) // it holds only numbers, an ASCII origin and this program's own messages
	return string(line) + "\n"
}

func appendAttempt(log, line string) string {
	if strings.Count(log, "\n") >= loggedAttempts {
		_, log, _ = strings.Cut(log, "\n")
	}
	return log + line
}

// parseAttempts passes over a line that it cannot read.
func parseAttempts(log string) (attempts []Attempt) {
	for line := range strings.Lines(log) {
		var attempt Attempt
		if json.Unmarshal([]byte(line), &attempt) == nil {
			attempts = append(attempts, attempt)
		}
	}
	return attempts
}

func (d *dispatcher) attempt(running context.Context, row *delivery, prepared time.Time) {
	_ = d.throttle.Wait(running, row.id.Tenant) // a shutdown only ends the wait
	started := d.db.Now()
	sent, origin := d.send(store.ForTenant(d.sending, row.id.Tenant), row, prepared)
	if d.sending.Err() != nil && sent.Status == 0 && sent.Verdict != Accepted {
		// Shutdown cut it short, which says nothing of the receiver.
		sent = Outcome{Verdict: Postponed}
	}
	ended := d.db.Now()
	d.schedule.vacate(row, sent.Verdict, ended)
	r := d.judge(row, sent, started, ended)
	r.health.origin = origin
	d.results.add(r)
}

// send also returns a notice's origin. The caches were refreshed when it was prepared.
func (d *dispatcher) send(ctx context.Context, row *delivery, prepared time.Time) (_ Outcome, origin string) {
	if row.event.Type == "" {
		return Outcome{Verdict: Refused, Reason: ReasonUnreadable, Problem: "the stored event is missing"}, ""
	}
	name := row.endpoint.channel
	if name == Webhook {
		return d.subscribers.Send(ctx, row.id, row.endpoint.key, func() (event Event, err error) {
			if event = row.event; row.size > SmallBody {
				err = d.db.QueryRow(ctx, `SELECT envelope FROM outbox_events WHERE id = $1`, row.eventKey).Scan(&event.JSON)
			}
			return event, err
		}), ""
	}
	if d.mayBeWithdrawn(row) {
		// The row knows whether it was.
		return Outcome{Verdict: Postponed}, ""
	}
	to, err := d.openAddress(row.id, row.address)
	channel := d.channels[name]
	switch {
	case err != nil:
		return Outcome{Verdict: Refused, Reason: ReasonUnreadable, Problem: "the stored address cannot be read"}, ""
	case channel == nil:
		return Outcome{Verdict: Refused, Reason: ReasonMisconfigured, Problem: "this host is not set up to send by " + string(name)}, ""
	}
	notice := Notice{Subject: row.subject, Event: row.event, Channel: name, Address: to.Address, Recipient: to.Recipient, Topic: to.Topic, Note: to.Note}
	notice.Snapshot, notice.row, notice.prepared = row.snapshot, row, prepared
	if err := d.Freshen(ctx, &notice); err != nil {
		return NotSent("the settings could not be read", err), ""
	}
	return channel.Send(ctx, row.id, notice), channel.Origin(to.Address)
}

// judge decides what an outcome makes of a delivery.
func (d *dispatcher) judge(row *delivery, sent Outcome, started, ended time.Time) result {
	r := result{row: row, progress: row.progress, state: Pending, queue: row.endpoint.homeQueue(), dueAt: ended.UnixMilli()}
	switch sent.Verdict {
	case Unwanted:
		r.state, r.reason = Withdrawn, sent.Reason
		return r
	case Postponed:
		r.dueAt += min(cmp.Or(sent.RetryAfter, surveyEvery), maxGap).Milliseconds()
		return r
	}
	line := sent.Attempt(started, ended).line()
	r.attempts, r.log = r.attempts+1, appendAttempt(r.log, line)
	// This host's own trouble, and one wrong address, say nothing of the endpoint.
	if sent.Verdict != HostError && sent.Reason != ReasonUnreadable && sent.Reason != ReasonBounced {
		r.health = newHealthChange(row.id.Tenant, row.endpoint, sent.Verdict, line, ended)
	}
	switch made := r.attempts - r.earlierAttempts; {
	case sent.Verdict == Accepted:
		r.state = Delivered
	case sent.Verdict == Refused:
		r.state, r.reason = Dead, sent.Reason
	case made >= d.retry.attempts:
		r.state, r.reason = Dead, ReasonExhausted
	default:
		r.dueAt = ended.Add(d.retry.wait(made, sent.RetryAfter)).UnixMilli()
		r.deadline = cmp.Or(r.deadline, started.UnixMilli()+d.retry.lifetime())
	}
	if sent.Cause != nil {
		d.log.Warn(sent.Problem, "delivery", row.id, "error", sent.Cause)
	}
	if r.state == Dead {
		d.log.Warn("a delivery became a dead letter", "delivery", row.id, "attempts", r.attempts, "problem", sent.Problem)
	}
	if d.options.OnAttempt != nil {
		d.options.OnAttempt(r.state, ended.Sub(started))
	}
	return r
}
