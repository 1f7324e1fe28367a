package journal

import (
	"encoding/base64"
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
	&NodeDispatched{}, &ChildWaits{}, &ChildReleased{}, &ChildTold{}, &ChildActed{}, &ListBegun{}, &ItemEnded{}, &ItemsHeld{},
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
	// unsealed is the private JSON of a new entry, which Row seals.
	unsealed []byte
	// Size is about how many bytes the entry would take in the store if it shared no value, and so
	// what it costs a reader. It is the same when read back.
	Size int
}

func sizeOf(payload, private int) int {
	if private == 0 {
		return payload
	}
	return payload + sealedSize(private)
}

func sealedSize(plain int) int {
	const nonceAndTag = 28
	return base64.RawStdEncoding.EncodedLen(plain + nonceAndTag)
}

// repeated is about how many bytes of a new entry's Size are not stored with it, since the log has them already.
func (e *Entry) repeated() int {
	if e.sharing == nil {
		return 0
	}
	stored := sizeOf(len(e.payloadText().outline), len(e.unsealed)) + len(e.Sealed)
	for _, v := range e.sharing.added {
		if v.sealed {
			stored += sealedSize(len(v.json))
		} else {
			stored += len(v.json)
		}
	}
	return max(e.Size-stored, 0)
}

// Sealer encrypts under a label, and opens only under the same one.
type Sealer interface {
	Seal(label string, plain []byte) []byte
	Open(label string, sealed []byte) ([]byte, error)
}

func sealLabel(tenant string) string { return "run-log " + tenant }

// Row returns the lines that store a Writer's entries, and about how many more bytes they come to when read.
func Row(sealer Sealer, tenant string, entries []Entry) (lines []byte, repeated int) {
	const frame = 48
	size := frame
	for i := range entries {
		size += frame + len(entries[i].NodeID) + entries[i].Size
		repeated += entries[i].repeated()
	}
	lines = make([]byte, 0, size-repeated)
	add := func(r Record, unsealed []byte) {
		if lines = r.appendTo(lines); unsealed != nil {
			lines = append(base64.RawStdEncoding.AppendEncode(lines[:len(lines)-1], sealer.Seal(sealLabel(tenant), unsealed)), '\n')
		}
	}
	format := 0
	for i := range entries {
		e := &entries[i]
		// A fork's row holds records of its source's format between its own.
		if e.Format != format {
			format = e.Format
			add(Record{At: e.At, Kind: formatKind, Payload: []byte(strconv.Itoa(format))}, nil)
		}
		if e.sharing != nil {
			for _, v := range e.sharing.added {
				if line := (Record{At: e.At, Kind: valueKind, NodeID: v.name}); v.sealed {
					add(line, v.json)
				} else {
					line.Payload = v.json
					add(line, nil)
				}
			}
		}
		add(e.Record, e.unsealed)
	}
	return lines, repeated
}
