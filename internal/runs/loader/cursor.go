package loader

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/wophost/wophost/internal/fair"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/runs/journal"
	"github.com/wophost/wophost/internal/runs/machine"
	"github.com/wophost/wophost/internal/store"
)

// A page of a log ends with the row that fills it, counting a value each time that it is read. Nearly every log is one page.
const (
	pageBytes = 1 << 20
	pageRows  = 512
)

// Cursor reads one run's log a page at a time, apart from the cache. Use either
// Read or the methods that fold. It belongs to one goroutine, and must be closed.
type Cursor struct {
	// State is the fold so far, and nil before the first fact.
	State *machine.State

	loader *Loader
	id     ids.Bound
	reader journal.Reader
	// takesCommands is set if the State may go on to be changed, and is not only read.
	takesCommands bool
	// version and sequence are those of the last row that was fetched.
	version, sequence int64
	ahead             []journal.Record
	atEnd             bool
	pageSize          int
	// whole is the last page, if it was all that there was to fetch.
	whole []byte
	// plan holds the number of rows in each page to come, once a log has proved large.
	plan []int
	// waitsForMemory has a large log wait for its share of memory, which release gives back.
	waitsForMemory bool
	release        func()
	// work paces the reading once the log has proved large. Cursors that are read together share it.
	work    *fair.Computation
	isLarge bool
}

// Open returns a cursor at the start of a run's log.
func (l *Loader) Open(id ids.Bound) *Cursor {
	return &Cursor{loader: l, id: id, reader: l.Reader(id), sequence: -1}
}

// OpenPair returns cursors on two runs of one tenant, for a caller that reads them side by side.
func (l *Loader) OpenPair(a, b ids.Bound) (first, second *Cursor) {
	first, second = l.Open(a), l.Open(b)
	first.work = &fair.Computation{Tenant: a.Tenant}
	second.work = first.work
	return first, second
}

// FoldLines folds a small log that the caller has read whole.
func (l *Loader) FoldLines(ctx context.Context, id ids.Bound, lines []byte) (*machine.State, error) {
	records, err := journal.Parse(lines)
	if err != nil {
		return nil, l.explain(ctx, id, err)
	}
	c := l.Open(id)
	c.ahead, c.atEnd = records, true
	err = c.FoldAll(ctx, nil)
	return c.State, err
}

// Close gives back the memory that the cursor has reserved.
func (c *Cursor) Close() {
	c.Rest()
	if c.release != nil {
		c.release()
		c.release = nil
	}
}

// Bytes is about how much memory the fold and its page take.
func (c *Cursor) Bytes() int64 { return int64(c.State.Bytes() + c.pageSize) }

// Rest gives back the cursor's turn at a processor. A caller that reads a large log calls it before it waits for anything.
func (c *Cursor) Rest() {
	if c.work != nil {
		c.work.Rest()
	}
}

// Read returns the next record, or false at the end of the log. A later call looks for more.
func (c *Cursor) Read(ctx context.Context) (r journal.Record, ok bool, err error) {
	if r, ok, err = c.next(ctx); ok {
		err = c.reader.Fill(ctx, &r)
	}
	return r, ok && err == nil, err
}

func (c *Cursor) next(ctx context.Context) (r journal.Record, ok bool, err error) {
	if c.isLarge {
		err = c.work.Pace(ctx)
	}
	if err == nil && len(c.ahead) == 0 && !c.atEnd {
		err = c.fetch(ctx)
	}
	if err != nil || len(c.ahead) == 0 {
		c.atEnd = false
		c.Rest()
		return r, false, err
	}
	// Clearing the record lets go of the payload that it is about to be given.
	r, c.ahead[0] = c.ahead[0], journal.Record{}
	if c.ahead = c.ahead[1:]; len(c.ahead) == 0 {
		c.ahead = nil
	}
	return r, true, nil
}

// Witness sees a fact before it is applied.
type Witness func(s *machine.State, e journal.Entry) error

// Fold applies the next fact, or returns false at the end of the log. If the log
// cannot be folded, the run is put in quarantine.
func (c *Cursor) Fold(ctx context.Context, see Witness) (bool, error) {
	r, ok, err := c.next(ctx)
	if ok {
		err = c.apply(ctx, r, see)
	}
	if err != nil {
		return false, c.loader.explain(ctx, c.id, err)
	}
	return ok, nil
}

// FoldAll applies every fact that is left. A large log first waits for memory, and holds it until Close.
func (c *Cursor) FoldAll(ctx context.Context, see Witness) error {
	c.waitsForMemory = true
	for {
		more, err := c.Fold(ctx, see)
		if err == nil && !more && (c.State == nil || c.State.LastSequence() < 0) {
			err = c.loader.explain(ctx, c.id, fmt.Errorf("%w: it has no events", journal.ErrDamaged))
		}
		if !more {
			return err
		}
	}
}

func (c *Cursor) apply(ctx context.Context, r journal.Record, see Witness) error {
	e, err := c.reader.Decode(ctx, r)
	if err != nil {
		return err
	}
	if c.State == nil {
		header, ok := e.Fact.(*journal.Opened)
		if !ok {
			return fmt.Errorf("%w: it starts with %s", journal.ErrDamaged, r.Kind)
		}
		wf, err := c.loader.definitions.Pinned(ctx, header.Definition)
		if fault.Is(err, fault.Unavailable) || err != nil && ctx.Err() != nil {
			return err
		} else if err != nil {
			return fmt.Errorf("%w: its definition cannot be loaded: %w", journal.ErrDamaged, err)
		}
		if c.State = machine.New(c.id, wf); !c.takesCommands {
			c.State.DropDigest()
		}
	}
	if see != nil {
		if err := see(c.State, e); err != nil {
			return err
		}
	}
	return c.State.Apply(e)
}

var errPageFull = errors.New("the page is full")

const rowsAfter = ` FROM runs r JOIN run_log l ON l.run_id = r.id
	WHERE r.id = $1 AND r.tenant = $2 AND r.opaque = $3 AND l.last_sequence >= $4 AND l.version > $5
	ORDER BY l.last_sequence, l.version`

func (c *Cursor) fetch(ctx context.Context) error {
	limit, planned := pageRows, len(c.plan) > 0
	if planned {
		limit, c.plan = c.plan[0], c.plan[1:]
	}
	// PostgreSQL sends every row that is asked for, so a large one is left for a planned page.
	largestRow := math.MaxInt32
	if !planned && c.loader.db.Shared() {
		largestRow = pageBytes / 4
	}
	var lines []byte
	rows, size := 0, 0
	err := c.loader.db.Query(ctx, func(row store.Row) error {
		var records []byte
		var repeated int
		var version, sequence, length int64
		err := row.Scan(&version, &sequence, &length, &records, &repeated)
		if err == nil && length > int64(largestRow) {
			return errPageFull
		}
		c.version, c.sequence = version, sequence
		size += len(records) + repeated
		if rows++; rows == 1 {
			lines = records
		} else {
			lines = append(lines, records...)
		}
		if err == nil && !planned && (rows == limit || size >= pageBytes) {
			return errPageFull
		}
		return err
	}, `SELECT l.version, l.last_sequence, length(l.records), CASE WHEN length(l.records) <= $7 THEN l.records END, l.repeated`+rowsAfter+` LIMIT CAST($6 AS BIGINT)`,
		c.id.Key(), c.id.Tenant, c.id.Opaque, c.sequence, c.version, limit, largestRow)
	c.whole, c.pageSize = nil, len(lines)
	switch {
	case errors.Is(err, errPageFull):
		if err = c.planPages(ctx, size); err == nil && rows == 0 {
			return c.fetch(ctx)
		}
	case err == nil && (c.version == 0 || planned && rows == 0):
		err = NotFound()
	case !planned:
		c.whole = lines
	}
	if c.atEnd = len(c.plan) == 0; err == nil {
		c.ahead, err = journal.Parse(lines)
	}
	return err
}

// planPages divides the rest of a large log by size, because PostgreSQL sends
// every row that is asked for, and waits for the memory that its fold may take.
func (c *Cursor) planPages(ctx context.Context, read int) error {
	if c.isLarge = true; c.work == nil {
		c.work = &fair.Computation{Tenant: c.id.Tenant}
	}
	// SQLite walks the whole log to weigh it.
	if err := c.work.AwaitTurn(ctx); err != nil {
		return err
	}
	total, inPage := int64(read), int64(pageBytes)
	err := c.loader.db.Query(ctx, func(row store.Row) error {
		size, err := store.Column[int64](row)
		if inPage >= pageBytes {
			c.plan, inPage = append(c.plan, 0), 0
		}
		c.plan[len(c.plan)-1]++
		total, inPage = total+size, inPage+size
		return err
	}, `SELECT length(l.records) + l.repeated`+rowsAfter, c.id.Key(), c.id.Tenant, c.id.Opaque, c.sequence, c.version)
	c.work.Rest()
	if err == nil && c.waitsForMemory && c.release == nil {
		c.release, err = c.loader.Reserve(ctx, c.id.Tenant, total)
	}
	return err
}
