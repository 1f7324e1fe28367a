package query

import (
	"context"
	"errors"
	"slices"

	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/runs/journal"
	"github.com/wophost/wophost/internal/runs/loader"
	"github.com/wophost/wophost/internal/runs/machine"
	"github.com/wophost/wophost/internal/store"
)

// A page of a log ends once it holds this much.
const (
	readPageBytes   = 8 << 20
	streamPageBytes = 256 << 10
)

// typicalRowBytes turns a page's size into a number of rows, since PostgreSQL sends every row that is asked for.
const typicalRowBytes = 2 << 10

// Log is a page of a run's events, and where the whole log stands.
type Log struct {
	Events       []journal.Event
	LastSequence int64
	Status       machine.Status
}

// Done reports whether no event will ever follow this page.
func (l Log) Done() bool {
	return l.Status.Terminal() && (len(l.Events) == 0 || l.Events[len(l.Events)-1].Sequence == l.LastSequence)
}

// Read returns the events after a sequence, which is -1 for all.
func (q *Reader) Read(ctx context.Context, id ids.Bound, after int64) (Log, error) {
	return q.readPage(ctx, id, after, readPageBytes)
}

var errEnough = errors.New("the page is full")

// page gathers events from the rows of a log.
type page struct {
	Log
	id           ids.Bound
	after        int64
	bytesAllowed int
}

// add takes the records of a row whose last event has the given sequence.
func (p *page) add(lines []byte, last int64) error {
	records, err := journal.Parse(lines)
	if err != nil {
		return err
	}
	sequence := last
	for _, r := range records {
		if r.IsEvent() {
			sequence--
		}
	}
	p.Events = slices.Grow(p.Events, int(last-max(sequence, p.after)))
	for _, r := range records {
		if !r.IsEvent() {
			continue
		}
		if sequence++; sequence > p.after {
			event := r.Event(p.id, sequence)
			p.Events = append(p.Events, event)
			if p.bytesAllowed -= len(event.JSON); p.bytesAllowed <= 0 {
				return errEnough
			}
		}
	}
	return nil
}

func (q *Reader) readPage(ctx context.Context, id ids.Bound, after int64, pageBytes int) (Log, error) {
	p := page{id: id, after: after, bytesAllowed: pageBytes}
	var err error
	if run := q.loader.Cached(ctx, id); run != nil && (run.Log != nil || after >= run.LastSequence) {
		if p.Status, p.LastSequence = run.Status, run.LastSequence; after < run.LastSequence {
			err = p.add(run.Log, run.LastSequence)
		}
	} else {
		// One statement, so that the status and the events are of the same moment.
		err = q.db.Query(ctx, func(row store.Row) error {
			var last *int64
			var lines []byte
			if err := row.Scan(&p.Status, &p.LastSequence, &last, &lines); err != nil || last == nil {
				return err
			}
			return p.add(lines, *last)
		}, `SELECT r.status, r.last_sequence, l.last_sequence, l.records
			FROM runs r LEFT JOIN run_log l ON l.run_id = r.id AND l.last_sequence > $4
			WHERE r.id = $1 AND r.tenant = $2 AND r.opaque = $3
			ORDER BY l.last_sequence, l.version LIMIT $5 + 0`, id.Key(), id.Tenant, id.Opaque, after, pageBytes/typicalRowBytes)
	}
	if loader.IsQuarantined(err) {
		return Log{}, fault.New(fault.RunStateConflict, loader.QuarantineMessage).Because(err)
	}
	if err != nil && !errors.Is(err, errEnough) {
		return Log{}, err
	}
	if p.Status == "" {
		return Log{}, loader.NotFound()
	}
	return p.Log, nil
}
