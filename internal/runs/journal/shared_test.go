package journal

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/must"
)

// rows is a log in memory.
type rows struct {
	Writer
	pending []Entry
	lines   [][]byte
	last    []int64
	// size counts values each time that they are read.
	size int
}

func (l *rows) add(e Entry) {
	l.Follow(&e)
	l.pending = append(l.pending, e)
}

func (l *rows) commit() {
	lines, repeated := Row(noSealing{}, "acme", l.pending)
	l.lines, l.last, l.pending, l.size = append(l.lines, lines), append(l.last, l.events-1), nil, l.size+len(lines)+repeated
}

func (l *rows) RowsAt(_ context.Context, _ ids.Bound, sequence int64, take func([]byte) bool) error {
	for i, last := range l.last {
		if last >= sequence && (take(l.lines[i]) || last > sequence) {
			break
		}
	}
	return nil
}

// read decodes the rows from one on.
func (l *rows) read(ctx context.Context, from int) (entries []Entry, err error) {
	reader := Reader{Sealer: noSealing{}, Store: l}
	for _, r := range must.Get(Parse(bytes.Join(l.lines[from:], nil))) {
		e, err := reader.Decode(ctx, r)
		if err != nil {
			return nil, err
		}
		entries = append(entries, e)
	}
	return entries, nil
}

// randomValue is new, or one of the earlier ones, alone or inside others.
func randomValue(random *rand.Rand, earlier []string, word string) string {
	pick := func() string { return earlier[random.IntN(len(earlier))] }
	repeats := minValueBytes/8 - 4 + random.IntN(8)*random.IntN(30)
	switch random.IntN(9) {
	case 0:
		return fmt.Sprintf(`"%s\u001a\t%d%s"`, word, random.Int(), strings.Repeat(`é\/0 \"`, repeats))
	case 1:
		return fmt.Sprintf(`[%s%d]`, strings.Repeat("1234567,", repeats), random.IntN(3))
	case 2:
		return fmt.Sprintf(`{"a":0,"b":%s,"c":[0,%s,0]}`, pick(), pick())
	case 3:
		return fmt.Sprintf("[ %s,\n\t\"%s\" ]", pick(), word)
	case 4:
		// A list of numbers is the same bytes inside a string.
		return string(expr.String(pick()).Real)
	case 5:
		return "0"
	}
	return pick()
}

func randomFact(random *rand.Rand, public, secret func() jsontext.Value) Fact {
	switch random.IntN(5) {
	case 0:
		hidden := expr.Value{Real: secret(), Shown: public()}
		f := &NodeCompleted{Outputs: Masked{"a": expr.Plain(public()), "b": expr.Plain(hidden.Shown)}}
		f.Private.Hidden = expr.Values{"b": hidden}
		return f
	case 1:
		return &VariableChanged{Previous: public(), Next: public()}
	case 2:
		return &InterruptRequested{Payload: public()}
	case 3:
		return &EffectQueued{Request: expr.Plain(public())}
	}
	return &ResultCameEarly{Result: expr.Sensitive(secret())}
}

func TestSharedValuesReadBackAsIfEachWereStoredInPlace(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		values := func(word string, earlier *[]string, also *[]string) func() jsontext.Value {
			return func() jsontext.Value {
				v := randomValue(random, append((*also)[:len(*also):len(*also)], *earlier...), word)
				if len(v) < 16*minValueBytes {
					*earlier = append(*earlier, v)
				}
				return jsontext.Value(v)
			}
		}
		shown := []string{"1"}
		public, secret := values("shown", &shown, new([]string)), values("hush", new([]string), &shown)
		var log, fork rows
		var want []Entry
		for range 30 {
			f := randomFact(random, public, secret)
			e := must.Get(log.NewEntry(1, "a", f))
			log.add(e)
			if want = append(want, e); random.IntN(3) == 0 {
				log.commit()
			}
			if random.IntN(20) == 0 {
				log.recent = recent{}
			}
		}
		log.commit()
		// A retry leaves some facts out.
		var copied []Entry
		for i, e := range must.Get(log.read(t.Context(), 0)) {
			if random.IntN(4) > 0 {
				fork.add(fork.Copy(e))
				fork.commit()
				copied = append(copied, want[i])
			}
		}
		for _, c := range []struct {
			log  *rows
			want []Entry
		}{{&log, want}, {&fork, copied}} {
			if bytes.Contains(bytes.Join(c.log.lines, nil), []byte("hush")) {
				t.Fatalf("seed %d: a sensitive value is stored unsealed", seed)
			}
			for _, from := range []int{0, random.IntN(len(c.log.lines))} {
				got := must.Get(c.log.read(t.Context(), from))
				if from == 0 && len(got) != len(c.want) {
					t.Fatalf("seed %d: read %d facts of %d", seed, len(got), len(c.want))
				}
				for i, e := range got {
					if err := sameAsInPlace(e, c.want[len(c.want)-len(got)+i]); err != nil {
						t.Fatalf("seed %d, fact %d from row %d: %v", seed, i, from, err)
					}
				}
			}
		}
	}
}

// sameAsInPlace compares an entry that was read, and the one that was written, with plain JSON of the fact.
func sameAsInPlace(read, written Entry) error {
	var payload, private []byte
	plain := reflect.New(reflect.TypeOf(written.Fact).Elem()).Interface().(Fact)
	if written.IsEvent() {
		payload = must.Get(json.Marshal(written.Fact, Exactly))
		if err := json.Unmarshal(payload, plain, Exactly); err != nil {
			return err
		}
	}
	if part := privatePart(written.Fact); part != nil && !reflect.ValueOf(part).Elem().IsZero() {
		private = must.Get(json.Marshal(part, Exactly))
		if err := json.Unmarshal(private, privatePart(plain), strictly); err != nil {
			return err
		}
	}
	switch size := sizeOf(len(payload), len(private)); {
	case !bytes.Equal(read.Payload, payload) || !bytes.Equal(written.Payload, payload):
		return fmt.Errorf("wrote %s and read %s, want %s", written.Payload, read.Payload, payload)
	case !reflect.DeepEqual(read.Fact, plain):
		return fmt.Errorf("read %+v, want %+v", read.Fact, plain)
	case read.Size != size || written.Size != size:
		return fmt.Errorf("wrote %d bytes and read %d, want %d", written.Size, read.Size, size)
	}
	return nil
}

func logOf(values ...string) *rows {
	log := &rows{}
	for _, v := range values {
		log.add(must.Get(log.NewEntry(1, "a", &VariableChanged{Next: jsontext.Value(v)})))
		log.commit()
	}
	return log
}

func TestAValueIsStoredOnceAndCountedEachTime(t *testing.T) {
	large := "[" + strings.Repeat("1,", 50_000) + "1]"
	log := logOf(large, large, `{"order":`+large+`}`, large)
	if stored := len(bytes.Join(log.lines, nil)); stored > len(large)+1000 || log.size < 4*len(large) {
		t.Fatalf("%d bytes are stored and %d counted, for four times %d", stored, log.size, len(large))
	}
}

func TestAValueThatIsNotJSONIsRefused(t *testing.T) {
	large := "[" + strings.Repeat("1,", minValueBytes) + "1]"
	for _, v := range []string{large[1:], `{"a":` + large, "[\x1a" + large + "]"} {
		if _, err := logOf(large).NewEntry(1, "a", &VariableChanged{Next: jsontext.Value(v)}); err == nil {
			t.Errorf("%.20q was taken", v)
		}
	}
}

func TestADamagedValueIsNeverRead(t *testing.T) {
	large := `"` + strings.Repeat("x", minValueBytes) + `"`
	sealed := &rows{}
	sealed.add(must.Get(sealed.NewEntry(1, "a", &ResultCameEarly{Result: expr.Sensitive([]byte(large))})))
	sealed.commit()
	sealed.lines = append(sealed.lines, []byte("1*\tvariable.changed\ta\t{\"next\":\x1a-1.0.0\x1a}\t\n"))
	altered, lost := logOf(large, large), logOf(large, large)
	altered.lines[0] = bytes.Replace(altered.lines[0], []byte("xx"), []byte("xy"), 1)
	lost.lines[0] = nil
	for why, log := range map[string]*rows{"sealed": sealed, "checksum": altered, "missing": lost} {
		if _, err := log.read(t.Context(), 1); !errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), why) {
			t.Errorf("%s: got %v", why, err)
		}
	}
}
