package journal

import (
	"encoding/base64"
	"fmt"
	"reflect"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Fact is one thing that happened to a run. An event's JSON is its payload.
type Fact interface {
	kind() string
}

// partlyPrivate is an event with something that its payload must not show.
type partlyPrivate interface {
	// private points at that part.
	private() any
}

// facts lists every kind that a log may hold.
var facts = byKind(
	&Opened{}, &Forked{}, &Retried{}, &RunStarted{}, &DrainBegun{}, &RunPaused{}, &RunResumed{}, &CapBreached{},
	&Ending{}, &RunCompleted{}, &RunFailed{}, &RunCancelled{}, &ReplayDiverged{},
	&NodeStarted{}, &NodeCompleted{}, &NodeFailed{}, &NodeRetried{}, &NodeSkipped{}, &NodeCancelled{},
	&VariableChanged{}, &Slept{}, &RoutingBegun{}, &RoutingAdvanced{}, &CycleRepeated{}, &LoopbackLimit{},
	&InterruptRequested{}, &NodeSuspended{}, &Voted{}, &Reminded{}, &InterruptResolved{}, &NodeResumed{},
	&NodeDispatched{}, &ChildWaits{}, &ChildReleased{}, &ChildTold{}, &ListBegun{}, &ItemEnded{}, &ItemsHeld{},
	&EffectQueued{}, &AttemptBegun{}, &LeaseRenewed{}, &AttemptLost{}, &AttemptRefused{}, &KeysInherited{}, &CallAccepted{}, &ResultCameEarly{},
)

func byKind(samples ...Fact) map[string]reflect.Type {
	kinds := map[string]reflect.Type{}
	for _, sample := range samples {
		kinds[sample.kind()] = reflect.TypeOf(sample).Elem()
	}
	return kinds
}

func privatePart(f Fact) any {
	if f.kind()[0] == '.' {
		return f
	}
	if partly, ok := f.(partlyPrivate); ok {
		return partly.private()
	}
	return nil
}

// Exactly makes users' JSON come back byte for byte, escapes included. It was checked
// for duplicate names when it arrived, and checking again would double the cost.
var Exactly = json.JoinOptions(json.Deterministic(true), jsontext.PreserveRawStrings(true), jsontext.AllowDuplicateNames(true))

var strictly = json.JoinOptions(Exactly, json.RejectUnknownMembers(true))

// Entry is a fact together with its record.
type Entry struct {
	Record
	Fact Fact
	// unsealed is the private JSON of a new entry, which Append seals.
	unsealed []byte
	// Size is about how many bytes the entry takes in the store. It is the same when read back.
	Size int
}

func sizeOf(payload, private []byte) int {
	if len(private) == 0 {
		return len(payload)
	}
	const nonceAndTag = 28
	return len(payload) + base64.RawStdEncoding.EncodedLen(len(private)+nonceAndTag)
}

// NewEntry encodes a fact about a node, or about the whole run if nodeID is empty.
func NewEntry(at int64, nodeID string, f Fact) (e Entry, err error) {
	e = Entry{Record: Record{Format: Format, At: at, Kind: f.kind(), NodeID: nodeID}, Fact: f}
	if e.IsEvent() {
		e.Payload, err = json.Marshal(f, Exactly)
	}
	// Most private parts are empty, and one that is left out is read back as that.
	if part := privatePart(f); part != nil && err == nil && !reflect.ValueOf(part).Elem().IsZero() {
		if e.unsealed, err = json.Marshal(part, Exactly); string(e.unsealed) == "{}" {
			e.unsealed = nil
		}
	}
	if err != nil {
		return e, fmt.Errorf("encode %s: %w", e.Kind, err)
	}
	e.Size = sizeOf(e.Payload, e.unsealed)
	return e, nil
}

// Sealer encrypts under a label, and opens only under the same one.
type Sealer interface {
	Seal(label string, plain []byte) []byte
	Open(label string, sealed []byte) ([]byte, error)
}

func sealLabel(tenant string) string { return "run-log " + tenant }

// Row returns the lines that store entries.
func Row(sealer Sealer, tenant string, entries []Entry) []byte {
	const frame = 48
	size := frame
	for i := range entries {
		size += frame + len(entries[i].NodeID) + entries[i].Size
	}
	lines, format := make([]byte, 0, size), 0
	for i := range entries {
		e := &entries[i]
		// A fork's row holds records of its source's format between its own.
		if e.Format != format {
			format = e.Format
			lines = Record{At: e.At, Kind: formatKind, Payload: []byte(strconv.Itoa(format))}.appendTo(lines)
		}
		if lines = e.appendTo(lines); e.unsealed != nil {
			lines = append(base64.RawStdEncoding.AppendEncode(lines[:len(lines)-1], sealer.Seal(sealLabel(tenant), e.unsealed)), '\n')
		}
	}
	return lines
}

// Decode reads a record's fact. Its error is an ErrDamaged or an ErrNewer.
func Decode(sealer Sealer, tenant string, r Record) (Entry, error) {
	if r.Format > Format {
		return Entry{}, fmt.Errorf("%w: it has format %d, and this host reads up to %d", ErrNewer, r.Format, Format)
	}
	kind, known := facts[r.Kind]
	if !known {
		return Entry{}, fmt.Errorf("%w: unknown kind %q", ErrDamaged, r.Kind)
	}
	e := Entry{Record: r, Fact: reflect.New(kind).Interface().(Fact)}
	private, err := unseal(sealer, tenant, r.Sealed)
	if err == nil && r.IsEvent() {
		err = json.Unmarshal(r.Payload, e.Fact, Exactly)
	}
	if err == nil && private != nil {
		err = json.Unmarshal(private, privatePart(e.Fact), strictly)
	}
	if err != nil {
		return Entry{}, fmt.Errorf("%w: %s: %w", ErrDamaged, r.Kind, err)
	}
	e.Size = sizeOf(r.Payload, private)
	return e, nil
}

func unseal(sealer Sealer, tenant string, text []byte) ([]byte, error) {
	if len(text) == 0 {
		return nil, nil
	}
	sealed, err := base64.RawStdEncoding.AppendDecode(nil, text)
	if err != nil {
		return nil, err
	}
	return sealer.Open(sealLabel(tenant), sealed)
}
