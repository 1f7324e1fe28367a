package runs

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/seal"
	"github.com/wophost/wophost/internal/stamp"
)

// fact is one thing that happened to a run. A kind that starts with a dot is
// private; any other is an event type, and the fact's JSON is its payload.
type fact interface {
	kind() string
	// apply changes the state. The node is nil for a fact about the whole run.
	apply(s *state, n *node)
}

// partlyPrivate is a fact with something that its event must not show.
type partlyPrivate interface {
	// private points at that part.
	private() any
}

// record is a fact as stored: one line of five tab-separated fields. It holds
// nothing of its run's identity, so a fork copies it unchanged.
type record struct {
	at      int64 // Unix milliseconds
	kind    string
	nodeID  string
	payload []byte // compact JSON; empty for a private fact
	sealed  []byte // base64 of the sealed private JSON, if any
}

func (r record) isEvent() bool { return r.kind[0] != '.' }

func (r record) appendTo(lines []byte) []byte {
	lines = append(strconv.AppendInt(lines, r.at, 10), '\t')
	lines = append(append(lines, r.kind...), '\t')
	lines = append(append(lines, r.nodeID...), '\t')
	lines = append(append(lines, r.payload...), '\t')
	return append(append(lines, r.sealed...), '\n')
}

var errDamaged = errors.New("a record of the run's log is damaged")

// parseRecords returns records that share the memory of lines.
func parseRecords(lines []byte) ([]record, error) {
	records := make([]record, 0, bytes.Count(lines, []byte{'\n'}))
	for line := range bytes.Lines(lines) {
		var fields [4][]byte
		found := true
		for i := range fields {
			fields[i], line, found = bytes.Cut(line, []byte{'\t'})
		}
		at, err := strconv.ParseInt(string(fields[0]), 10, 64)
		if !found || err != nil || len(fields[1]) == 0 {
			return nil, errDamaged
		}
		records = append(records, record{
			at: at, kind: string(fields[1]), nodeID: string(fields[2]), payload: fields[3],
			sealed: bytes.TrimSuffix(line, []byte{'\n'}),
		})
	}
	return records, nil
}

// Users' JSON must come back byte for byte, escapes included. It was checked for
// duplicate names when it arrived, and checking again would double the cost.
var exactly = json.JoinOptions(json.Deterministic(true), jsontext.PreserveRawStrings(true), jsontext.AllowDuplicateNames(true))

func sealLabel(tenant string) string { return "run-log " + tenant }

func encode(key *seal.Key, tenant string, f fact, r record) (_ record, err error) {
	r.kind = f.kind()
	if r.isEvent() {
		if r.payload, err = json.Marshal(f, exactly); err != nil {
			return r, fmt.Errorf("encode %s: %w", r.kind, err)
		}
	}
	part := privatePart(f)
	if part == nil {
		return r, nil
	}
	plain, err := json.Marshal(part, exactly)
	if err != nil {
		return r, fmt.Errorf("encode %s: %w", r.kind, err)
	}
	if string(plain) != "{}" {
		r.sealed = base64.RawStdEncoding.AppendEncode(nil, key.Seal(sealLabel(tenant), plain))
	}
	return r, nil
}

func decode(key *seal.Key, tenant string, r record) (fact, error) {
	blank, known := blankFacts[r.kind]
	if !known {
		return nil, fmt.Errorf("%w: unknown kind %q", errDamaged, r.kind)
	}
	f := blank()
	if r.isEvent() {
		if err := json.Unmarshal(r.payload, f, exactly); err != nil {
			return nil, fmt.Errorf("%w: %s: %w", errDamaged, r.kind, err)
		}
	}
	if len(r.sealed) == 0 {
		return f, nil
	}
	sealed, err := base64.RawStdEncoding.AppendDecode(nil, r.sealed)
	if err != nil {
		return nil, fmt.Errorf("%w: %s: %w", errDamaged, r.kind, err)
	}
	plain, err := key.Open(sealLabel(tenant), sealed)
	if err != nil {
		return nil, err
	}
	return f, json.Unmarshal(plain, privatePart(f), exactly)
}

func privatePart(f fact) any {
	if strings.HasPrefix(f.kind(), ".") {
		return f
	}
	if partly, ok := f.(partlyPrivate); ok {
		return partly.private()
	}
	return nil
}

var blankFacts = byKind(
	blank[opened], blank[forked], blank[runStarted], blank[runPaused], blank[runResumed], blank[capBreached],
	blank[runCompleted], blank[runFailed], blank[runCancelled], blank[replayDiverged],
	blank[nodeStarted], blank[nodeCompleted], blank[nodeFailed], blank[nodeRetried], blank[nodeSkipped],
	blank[nodeCancelled], blank[variableChanged], blank[slept], blank[cycleRepeated], blank[loopbackLimit],
	blank[interruptRequested], blank[nodeSuspended], blank[voted], blank[reminded], blank[interruptResolved], blank[nodeResumed],
	blank[nodeDispatched], blank[childWaits],
	blank[effectQueued], blank[attemptBegun], blank[leaseRenewed], blank[attemptLost],
)

func blank[T any, P interface {
	*T
	fact
}]() fact {
	return P(new(T))
}

func byKind(blanks ...func() fact) map[string]func() fact {
	kinds := map[string]func() fact{}
	for _, blank := range blanks {
		kinds[blank().kind()] = blank
	}
	return kinds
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

func eventID(run ids.Bound, sequence int64) string {
	return run.Opaque + "-" + strconv.FormatInt(sequence, 10)
}

// event builds the envelope by hand: the payload is JSON already, and the
// grammars of ids and types leave nothing to escape.
func (r record) event(run ids.Bound, sequence int64) Event {
	at := time.UnixMilli(r.at).UTC()
	out := make([]byte, 0, 192+len(run.Tenant)+len(r.nodeID)+len(r.payload))
	out = append(append(append(out, `{"eventId":"`...), run.Opaque...), '-')
	out = strconv.AppendInt(out, sequence, 10)
	out = append(append(append(append(out, `","runId":"`...), run.Tenant...), '/'), run.Opaque...)
	out = append(append(out, `","type":"`...), r.kind...)
	if r.nodeID != "" {
		out = append(append(out, `","nodeId":"`...), r.nodeID...)
	}
	out = append(append(out, `","timestamp":"`...), stamp.Time(at)...)
	out = strconv.AppendInt(append(out, `","sequence":`...), sequence, 10)
	out = append(out, `,"schemaVersion":1,"payload":`...)
	payloadAt := len(out)
	out = append(append(out, r.payload...), '}')
	return Event{Sequence: sequence, Type: r.kind, JSON: out, NodeID: r.nodeID, Payload: out[payloadAt : len(out)-1], At: at}
}
