package query

import (
	"cmp"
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
	return q.readPage(ctx, id, after, readPageBytes, &page{})
}

var errEnough = errors.New("the page is full")

// page gathers the records of some rows of a log.
type page struct {
	records []journal.Record
	// last is the sequence of the last event among them.
	last  int64
	bytes int
	// rows counts them, and rowLimit, if set, is how many to ask for.
	rows, rowLimit int
}

func (p *page) add(lines []byte, last int64) error {
	p.rows++
	records, err := journal.Parse(lines)
	if p.records != nil {
		records = append(p.records, records...)
	}
	p.records, p.last, p.bytes = records, last, p.bytes+len(lines)
	return err
}

// events returns those after a sequence, until they fill the page.
func (p *page) events(ctx context.Context, reader *journal.Reader, after int64, pageBytes int) ([]journal.Event, error) {
	sequence := p.last
	for _, r := range p.records {
		if r.IsEvent() {
			sequence--
		}
	}
	events := slices.Grow([]journal.Event(nil), int(max(p.last-max(sequence, after), 0)))
	for _, r := range p.records {
		if r.IsEvent() {
			sequence++
		}
		if !r.IsEvent() || sequence <= after {
			reader.Skip(r)
			continue
		}
		if err := reader.Fill(ctx, &r); err != nil {
			return nil, err
		}
		event := r.Event(reader.Run, sequence)
		if events, pageBytes = append(events, event), pageBytes-len(event.JSON); pageBytes <= 0 {
			break
		}
	}
	return events, nil
}

func (q *Reader) readPage(ctx context.Context, id ids.Bound, after int64, pageBytes int, p *page) (Log, error) {
	log, err := q.readRecords(ctx, id, after, pageBytes, p)
	if err == nil {
		reader := q.loader.Reader(id)
		log.Events, err = p.events(ctx, &reader, after, pageBytes)
	}
	if loader.IsQuarantined(err) {
		return Log{}, fault.New(fault.RunStateConflict, loader.QuarantineMessage).Because(err)
	}
	if err != nil {
		return Log{}, err
	}
	return log, nil
}

// readRecords fills a page, and returns where the log stands.
func (q *Reader) readRecords(ctx context.Context, id ids.Bound, after int64, pageBytes int, p *page) (log Log, err error) {
	if run := q.loader.Cached(ctx, id); run != nil && (run.Log != nil || after >= run.LastSequence) {
		for _, lines := range run.Log {
			if after < lines.LastSequence && err == nil {
				err = p.add(lines.Text, lines.LastSequence)
			}
		}
		return Log{Status: run.Status, LastSequence: run.LastSequence}, err
	}
	// One statement, so that the status and the events are of the same moment.
	err = q.db.Query(ctx, func(row store.Row) error {
		var last *int64
		var lines []byte
		if err := row.Scan(&log.Status, &log.LastSequence, &last, &lines); err != nil || last == nil {
			return err
		}
		if err := p.add(lines, *last); err != nil || p.bytes < pageBytes {
			return err
		}
		return errEnough
	}, `SELECT r.status, r.last_sequence, l.last_sequence, l.records
		FROM runs r LEFT JOIN run_log l ON l.run_id = r.id AND l.last_sequence > $4
		WHERE r.id = $1 AND r.tenant = $2 AND r.opaque = $3
		ORDER BY l.last_sequence, l.version LIMIT $5 + 0`, id.Key(), id.Tenant, id.Opaque, after, cmp.Or(p.rowLimit, pageBytes/typicalRowBytes))
	switch {
	case errors.Is(err, errEnough):
		return log, nil
	case err == nil && log.Status == "":
		return log, loader.NotFound()
	}
	return log, err
}

// Bytes is the size of the events.
func (l Log) Bytes() (size int) {
	for _, event := range l.Events {
		size += len(event.JSON)
	}
	return size
}
