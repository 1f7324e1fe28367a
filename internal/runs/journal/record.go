package journal

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/stamp"
)

// Format is the format that this build writes, and the latest that it reads.
const Format = 2

// formatKind is the kind of the line that gives the format of those after it.
const formatKind = ".format"

var (
	// ErrDamaged is for a log that this build should be able to read, and cannot.
	ErrDamaged = errors.New("the run's log is damaged")
	// ErrNewer is for a log that a later release has written to.
	ErrNewer = errors.New("a later release has written to the run's log")
)

// Record is one line of a log. It holds nothing of its run's identity, so a fork can copy it.
type Record struct {
	Format int
	At     int64 // Unix milliseconds
	// Kind is an event's type, or starts with a dot for a private fact.
	Kind   string
	NodeID string
	// Payload is an event's compact JSON, and empty for a private fact. In a record
	// from Parse that refers to values, it is nil until a Reader fills it.
	Payload []byte
	// Sealed is the base64 of the sealed private JSON, if there is any.
	Sealed []byte

	sharing *sharing
}

// IsEvent reports whether the record is public and has a sequence.
func (r Record) IsEvent() bool { return r.Kind[0] != '.' }

// Outline returns the payload of a record from Parse, with a 0 in place of each large value.
func (r Record) Outline() []byte {
	if r.Payload != nil {
		return r.Payload
	}
	parts := bytes.Split(r.sharing.unfilled, []byte{nameMark})
	for name := 1; name < len(parts); name += 2 {
		parts[name] = []byte{placeholder}
	}
	return bytes.Join(parts, nil)
}

func (r Record) payloadText() text {
	if r.sharing != nil && len(r.sharing.payload.holes) > 0 {
		return r.sharing.payload
	}
	return text{outline: r.Payload}
}

// referringMark follows the time of a line whose payload refers to values. To a host
// of format 1 the line is malformed, which keeps it from serving the payload as an event.
const referringMark = "*"

func (r Record) appendTo(lines []byte) []byte {
	payload := r.payloadText()
	if lines = strconv.AppendInt(lines, r.At, 10); len(payload.holes) > 0 {
		lines = append(lines, referringMark...)
	}
	lines = append(append(append(lines, '\t'), r.Kind...), '\t')
	lines = append(append(lines, r.NodeID...), '\t')
	lines = append(append(lines, payload.stored()...), '\t')
	return append(append(lines, r.Sealed...), '\n')
}

// Parse returns all the Records.
func Parse(lines []byte) ([]Record, error) {
	records := make([]Record, 0, bytes.Count(lines, []byte{'\n'}))
	for r, err := range Records(lines) {
		if err != nil {
			return nil, err
		}
		records = append(records, r)
	}
	return records, nil
}

// Records splits whole rows into records that share their memory, and ends at an error. It
// takes any format, so that events can be read; Decode refuses a later one.
func Records(lines []byte) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) { splitRecords(lines, yield) }
}

func splitRecords(lines []byte, yield func(Record, error) bool) {
	format := 1
	var values []Record
	for line := range bytes.Lines(lines) {
		var fields [4][]byte
		found := true
		for i := range fields {
			fields[i], line, found = bytes.Cut(line, []byte{'\t'})
		}
		millis, refers := bytes.CutSuffix(fields[0], []byte(referringMark))
		at, err := strconv.ParseInt(string(millis), 10, 64)
		isMark := string(fields[1]) == formatKind
		if err == nil && isMark {
			format, err = strconv.Atoi(string(fields[3]))
		}
		if !found || err != nil || len(fields[1]) == 0 {
			yield(Record{}, fmt.Errorf("%w: a line is malformed", ErrDamaged))
			return
		}
		if isMark {
			continue
		}
		r := Record{
			Format: format, At: at, Kind: string(fields[1]), NodeID: string(fields[2]), Payload: fields[3],
			Sealed: bytes.TrimSuffix(line, []byte{'\n'}),
		}
		if r.Kind == valueKind {
			values = append(values, r)
			continue
		}
		if refers || values != nil {
			r.sharing, values = &sharing{lines: values}, nil
		}
		if refers {
			r.sharing.unfilled, r.Payload = r.Payload, nil
		}
		if !yield(r, nil) {
			return
		}
	}
}

// Event is one entry of a run's public log.
type Event struct {
	Sequence int64
	Type     string
	// JSON is the protocol's envelope, the same bytes on every surface.
	JSON jsontext.Value
	// NodeID, Payload and At repeat what JSON holds.
	NodeID  string
	Payload jsontext.Value
	At      time.Time
}

// EventID is the id of a run's event.
func EventID(run ids.Bound, sequence int64) string {
	return run.Opaque + "-" + strconv.FormatInt(sequence, 10)
}

// Event builds the envelope by hand: the payload is JSON already, and the
// grammars of ids and types leave nothing to escape.
func (r Record) Event(run ids.Bound, sequence int64) Event {
	at := time.UnixMilli(r.At).UTC()
	const frame = 144
	out := make([]byte, 0, frame+len(run.Tenant)+2*len(run.Opaque)+len(r.Kind)+len(r.NodeID)+len(r.Payload))
	out = append(append(append(out, `{"eventId":"`...), run.Opaque...), '-')
	out = strconv.AppendInt(out, sequence, 10)
	out = append(append(append(append(out, `","runId":"`...), run.Tenant...), '/'), run.Opaque...)
	out = append(append(out, `","type":"`...), r.Kind...)
	if r.NodeID != "" {
		out = append(append(out, `","nodeId":"`...), r.NodeID...)
	}
	out = stamp.Append(append(out, `","timestamp":"`...), at)
	out = strconv.AppendInt(append(out, `","sequence":`...), sequence, 10)
	out = append(out, `,"schemaVersion":1,"payload":`...)
	payloadAt := len(out)
	out = append(append(out, r.Payload...), '}')
	return Event{Sequence: sequence, Type: r.Kind, JSON: out, NodeID: r.NodeID, Payload: out[payloadAt : len(out)-1], At: at}
}
