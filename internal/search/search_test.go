package search

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/must"
	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/store/storetest"
)

func TestWordsAreFoundHoweverTheyAreTyped(t *testing.T) {
	for text, typed := range map[string][]string{
		"Order ORD-1042, for Dana@Example.com": {"1042 order", "ord-1042", "DANA@example.COM"},
		"PO1042":                               {"po1042", "1042", "PO-1042"},
		"Café MÜLLER, Straße":                  {"cafe", "CAFE\u0301", "müller", "STRASSE"},
		"ΟΔΟΣ Işık İzmir":                      {"οδος", "IŞIK", "izmir"},
		"請求書１０４２の承認":                           {"承認", "1042"},
		"0ebrkq3ya6g04azn3m43vdgx":             {"acme/0ebrkq3ya6g04azn3m43vdgx", "https://host/console/runs/acme~2F0ebrkq3ya6g04azn3m43vdgx"},
	} {
		for _, q := range typed {
			for _, word := range must.Get(Parse(q, "", "", time.Now())).Words {
				if !slices.Contains(Words(text), word) {
					t.Errorf("%q does not find %q: no %q in %q", q, text, word, Words(text))
				}
			}
		}
	}
	words := Words(append(slices.Repeat([]string{strings.Repeat("long text ", 100_000)}, 5), "1042")...)
	if len(words) > maxRowWords+2 || words[0] != "1042" {
		t.Errorf("a large row has %d words, the first of them %q", len(words), words[0])
	}
}

func TestTimes(t *testing.T) {
	now := time.Date(2027, 3, 10, 12, 0, 0, 0, time.UTC)
	for text, want := range map[string]string{
		"2027-01-31": "2027-02-01T00:00:00Z", "2027-01-31T09:00:00 02:00": "2027-01-31T07:00:00Z", "90m": "2027-03-10T10:30:00Z", "7d": "2027-03-03T12:00:00Z",
	} {
		if got := must.Get(Parse("", "", text, now)).To.UTC().Format(time.RFC3339); got != want {
			t.Errorf("to=%s is %s, want %s", text, got, want)
		}
	}
	for _, bad := range [][3]string{{"%", "", ""}, {"", "01/02/2027", ""}, {"", "2027-01-31T09:00:00", ""}, {"", "1h", "2h"}} {
		if _, err := Parse(bad[0], bad[1], bad[2], now); !fault.Is(err, fault.Validation) {
			t.Errorf("%q gives %v", bad, err)
		}
	}
}

func notesIndex(db *store.DB) *Index {
	x := New(db, make([]byte, 32), slog.New(slog.DiscardHandler))
	x.Follow(Source{
		Name: "notes",
		Count: func(ctx context.Context, _ string, span Span) (int, error) {
			return store.Column[int](db.QueryRow(ctx, `SELECT count(*) FROM notes WHERE id >= $1 AND id < $2`, span.Least, span.Below))
		},
		Read: func(ctx context.Context, _ string, span Span, batch *Batch) (keys []int64, more bool, err error) {
			const few = 40
			err = db.Query(ctx, func(row store.Row) error {
				var key int64
				var text string
				err := row.Scan(&key, &text)
				batch.Add(Runs, key, Words(text)...)
				keys = append(keys, key)
				return err
			}, `SELECT id, body FROM notes WHERE id >= $1 AND id < $2 ORDER BY id LIMIT $3`, span.Least, span.Below, few)
			return keys, len(keys) == few, err
		},
	})
	return x
}

// Two hosts index rows that commit out of order and are pruned, and every search gives what a scan would.
func TestSearchAgreesWithAScan(t *testing.T) {
	clock, options := &storetest.Clock{}, storetest.Migrated(t)
	options.Clock = clock.Now
	db, ctx, random := storetest.OpenWith(t, options), t.Context(), rand.New(rand.NewPCG(1, 2))
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	check(db.Exec(ctx, `CREATE TABLE notes (id {key}, body TEXT NOT NULL, odd BIGINT NOT NULL)`))
	hosts, notes := []*Index{notesIndex(db), notesIndex(db)}, map[int64][]string{}
	word := func() string { return fmt.Sprint(random.IntN(1 + random.IntN(12))) }
	var late []int64
	for round := range 40 {
		var w store.Write
		keys := late
		late = nil
		for range random.IntN(120) {
			if key := db.NewKey(); random.IntN(20) == 0 {
				late = append(late, key)
			} else {
				keys = append(keys, key)
			}
		}
		for _, key := range keys {
			notes[key] = []string{word(), word(), fmt.Sprint(key)}
			w.Exec(`INSERT INTO notes VALUES ($1, $2, $3)`, key, strings.Join(notes[key], " "), key>>12&1)
		}
		check(db.Commit(ctx, &w))
		clock.Advance(settle / 5)
		x := hosts[random.IntN(2)]
		if round%3 == 0 {
			must.Get(x.advance(ctx, "acme", false))
			continue
		}
		must.Get(x.CatchUp(ctx, "acme"))
		if before := store.KeyAt(db.Now().Add(-3 * settle)); round%10 == 1 {
			check(db.Exec(ctx, `DELETE FROM notes WHERE id < $1 AND odd = 1`, before))
			check(x.Prune(ctx, Runs, "notes", before))
			for key := range notes {
				if key < before && key>>12&1 == 1 {
					delete(notes, key)
				}
			}
		}
		first, second, third, onlyOdd := word(), word(), word(), round%2 == 0
		var want, got []int64
		for key, words := range notes {
			if slices.Contains(words, first) && (slices.Contains(words, second) || slices.Contains(words, third)) && (!onlyOdd || key>>12&1 == 1) {
				want = append(want, key)
			}
		}
		for span := allKeys; span.Below != 0; {
			conditions := []Condition{x.Matching("acme", Runs, Clause{first}, Clause{second, third})}
			if onlyOdd {
				conditions = append(conditions, Selecting(db, "acme", `SELECT id FROM notes WHERE $1 <> '' AND odd = 1 AND id < $2 ORDER BY id DESC LIMIT $3`))
			}
			// The rows are not read, so a key that Prune had left would show.
			page, next, err := Listing[int64]{Span: span, Limit: 70, Conditions: conditions, Key: func(key int64) int64 { return key },
				Load: func(_ context.Context, keys []int64) ([]int64, error) {
					keys = slices.Clone(keys)
					slices.Reverse(keys)
					return keys, nil
				}}.Page(ctx)
			check(err)
			got, span.Below = append(got, page...), next
		}
		slices.Sort(want)
		if slices.Reverse(got); !slices.Equal(got, want) {
			t.Fatalf("round %d found %d rows, want %d", round, len(got), len(want))
		}
	}
	if m := must.Get(hosts[0].readManifest(ctx, "acme")); len(m.Segments) > 15 || len(m.Marks["notes"].Windows) > 30 {
		t.Errorf("the index has %d segments and %d windows", len(m.Segments), len(m.Marks["notes"].Windows))
	}
	check(db.Exec(ctx, `DELETE FROM notes`))
	check(hosts[0].Prune(ctx, Runs, "notes", db.NewKey()))
	if pages := must.Get(store.Column[int](db.QueryRow(ctx, `SELECT count(*) FROM search_pages`))); pages != 0 {
		t.Errorf("%d pages outlive their rows", pages)
	}
}
