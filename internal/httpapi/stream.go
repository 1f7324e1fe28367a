package httpapi

import (
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/wophost/wophost/internal/runs"
)

const (
	snapshotFrame = "state.snapshot"
	batchFrame    = "batch"
	// heldBytes is how much a stream gathers before it writes, whatever bufferMs allows.
	heldBytes = 64 << 10
)

// stream is one subscriber to a run's events. It reads the log only as fast as
// the client takes it, so a slow reader holds one page and delays nobody.
type stream struct {
	*call
	follower *runs.Follower
	modes    streamModes
	after    int64 // the last sequence dealt with
	// isFolded is set while the follower holds the run's state, for snapshots.
	isFolded bool

	out      []byte // frames not yet written
	lastSent time.Time

	gatherFor time.Duration
	batch     []byte // the open batch, without its closing bracket
	batchID   int64
	batchDue  time.Time
}

func (s *Server) streamRunEvents(c *call) error {
	modes, err := parseStreamModes(c.arg("streamMode").text)
	if err != nil {
		return err
	}
	st := &stream{
		call: c, follower: s.Runs.Follow(c.id), modes: modes, after: c.numberOr("Last-Event-ID", -1),
		gatherFor: time.Duration(c.arg("bufferMs").number) * time.Millisecond,
	}
	defer func() { st.follower.Close() }()
	log, err := st.read(c.ctx, 0)
	if err != nil {
		return err
	}
	if modes.sendSnapshots() {
		st.gatherFor = 0 // a batch holds only events
		if err := st.openWithSnapshot(log); err != nil {
			return err
		}
	}
	header := c.response.Header()
	header.Set("Content-Type", "text/event-stream")
	// These keep proxies from holding frames back to buffer or compress them.
	header.Set("Cache-Control", "no-cache, no-store, no-transform")
	header.Set("X-Accel-Buffering", "no")
	c.response.WriteHeader(http.StatusOK)

	ctx, stop := s.whileServing(c)
	defer stop()
	return st.follow(ctx, log)
}

// openWithSnapshot gives a client that resumes the state as of the next event,
// or as of the last if there is no next one yet.
func (st *stream) openWithSnapshot(log runs.Log) error {
	isResumed := st.after >= 0
	if !isResumed || st.hasEnded(log) || len(log.Events) > 0 && isUpdate(log.Events[0].Type) {
		return nil
	}
	return st.add(snapshotFrame, runs.Event{Sequence: min(st.after, log.LastSequence-1) + 1})
}

// follow returns nil for every orderly end. A client that has not seen the
// run's last event reconnects, and learns then if its key was revoked.
func (st *stream) follow(ctx context.Context, log runs.Log) (err error) {
	keepAlive := st.server.ClientTimeout / 2
	for {
		st.pageBytes = log.Bytes()
		if err := st.addEvents(log.Events); err != nil {
			return err
		}
		log.Events, st.pageBytes = nil, 0
		now, hasEnded := time.Now(), st.hasEnded(log)
		if hasEnded || !now.Before(st.batchDue) {
			st.closeBatch()
		}
		// The first pass also sends a comment: some proxies hold headers until a body starts.
		if len(st.out) == 0 && !hasEnded && now.Sub(st.lastSent) >= keepAlive {
			st.out = append(st.out, ": keep-alive\n\n"...)
		}
		if err := st.flush(); err != nil || hasEnded {
			return err
		}

		// An idle stream keeps no buffer, and none keeps a large one while it waits for a turn.
		if st.after >= log.LastSequence || cap(st.out) > 2*heldBytes {
			st.out = nil
		}
		if st.after >= log.LastSequence && st.follower.IsInTheWay() {
			st.unfold()
		}
		log, err = st.next(ctx, time.Until(st.lastSent.Add(keepAlive)))
		if err != nil && ctx.Err() == nil {
			return err
		}
		if ctx.Err() != nil || st.server.reauthorize(st.call) != nil {
			st.closeBatch()
			return st.flush()
		}
	}
}

// next waits for events, but not past the time that the open batch is due. A
// stream that finds none lets go of the run's state, which may be large, since
// a run can wait for days.
func (st *stream) next(ctx context.Context, wait time.Duration) (runs.Log, error) {
	if len(st.batch) > 0 {
		wait = min(wait, time.Until(st.batchDue))
	}
	if st.isFolded {
		wait = min(wait, slowAfter)
	}
	log, err := st.read(ctx, wait)
	if st.isFolded && len(log.Events) == 0 {
		st.unfold()
	}
	return log, err
}

func (st *stream) read(ctx context.Context, wait time.Duration) (runs.Log, error) {
	log, err := st.follower.Next(ctx, st.after, wait)
	if st.modes.sendSnapshots() {
		// Their JSON is not sent, and would stay in memory while a snapshot waits for room.
		for i, event := range log.Events {
			log.Events[i] = runs.Event{Sequence: event.Sequence, Type: event.Type}
		}
	}
	return log, err
}

func (st *stream) unfold() {
	st.follower.Close()
	st.follower, st.isFolded = st.server.Runs.Follow(st.id), false
}

func (st *stream) hasEnded(log runs.Log) bool {
	return log.Status.Terminal() && st.after >= log.LastSequence
}

func (st *stream) addEvents(events []runs.Event) error {
	for _, event := range events {
		st.after = event.Sequence
		if name := st.modes.frameName(event.Type); name != "" {
			if err := st.add(name, event); err != nil {
				return err
			}
		}
		if event.Type == "node.suspended" || len(st.batch) >= heldBytes {
			st.closeBatch()
		}
		if len(st.out) >= heldBytes {
			if err := st.flush(); err != nil {
				return err
			}
		}
	}
	return nil
}

// add queues the event, or in values mode the snapshot as of that event.
func (st *stream) add(name string, event runs.Event) error {
	switch {
	case st.modes.sendSnapshots():
		out, err := st.follower.AppendSnapshot(st.ctx, appendFrameHead(st.out, name, event.Sequence), event.Sequence)
		if err == nil {
			st.out, st.isFolded = append(out, frameEnd...), true
		}
		return err
	case st.gatherFor == 0:
		return st.addAround(appendFrameHead(st.out, name, event.Sequence), event.JSON, frameEnd)
	case len(event.JSON) >= partBytes:
		// A large event is a batch by itself, so that it need not be copied.
		st.closeBatch()
		return st.addAround(append(appendFrameHead(st.out, batchFrame, event.Sequence), '['), event.JSON, "]"+frameEnd)
	case len(st.batch) == 0:
		st.batch, st.batchDue = []byte{'['}, time.Now().Add(st.gatherFor)
	default:
		st.batch = append(st.batch, ',')
	}
	st.batch, st.batchID = append(st.batch, event.JSON...), event.Sequence
	return nil
}

func (st *stream) closeBatch() {
	if len(st.batch) > 0 {
		st.out = append(append(appendFrameHead(st.out, batchFrame, st.batchID), st.batch...), "]"+frameEnd...)
		st.batch = nil
	}
}

// addAround takes compact JSON, which has no line break to end the frame early.
func (st *stream) addAround(head, event []byte, tail string) error {
	out, err := st.buffer(head, event)
	st.out = append(out, tail...)
	return err
}

const frameEnd = "\n\n"

func appendFrameHead(out []byte, name string, id int64) []byte {
	out = strconv.AppendInt(append(out, "id: "...), id, 10)
	return append(append(append(out, "\nevent: "...), name...), "\ndata: "...)
}

func (st *stream) flush() error {
	if len(st.out) == 0 {
		return nil
	}
	if err := st.write(st.out); err != nil {
		return err
	}
	if http.NewResponseController(st.response.Writer).Flush() != nil {
		return errClientGone
	}
	// An idle stream keeps no deadline: under HTTP/2 that would end it.
	st.out, st.lastSent = st.out[:0], time.Now()
	st.setWriteDeadline(time.Time{})
	return nil
}
