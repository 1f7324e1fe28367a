package interrupt

import (
	"context"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/gate/stored"
	"github.com/wophost/wophost/internal/identity"
	"github.com/wophost/wophost/internal/search"
	"github.com/wophost/wophost/internal/store"
)

// ofRun marks the words that an approval has from its run's tags and inputs.
const ofRun = "run:"

// RunWords adds the words of runs to those known, by key. It may stop early, after at least one, when they are large.
type RunWords func(ctx context.Context, runs []int64, known map[int64][]string) (read int, err error)

// listed is the little of a row that search and lists of runs need.
type listed struct {
	key, run   int64
	ID         string           `json:"id"`
	RunID      string           `json:"run"`
	WorkflowID string           `json:"workflow"`
	Heading    string           `json:"heading"`
	Starters   []stored.Subject `json:"starters"`
}

func scanForSearch(from store.Row) (l listed, err error) {
	var encoded []byte
	err = from.Scan(&l.key, &l.run, &encoded)
	_ = json.Unmarshal(encoded, &l, jsontext.AllowDuplicateNames(true)) // a damaged row has no words, and holds up no other
	return l, err
}

// Source makes interrupts findable, and their runs by their titles. The audit log adds who voted.
func (s *Service) Source(runWords RunWords) search.Source {
	const within = ` FROM interrupts WHERE tenant = $1 AND id >= $2 AND id < $3`
	return search.Source{
		Name: "interrupts",
		Count: func(ctx context.Context, tenant string, span search.Span) (int, error) {
			return store.Column[int](s.db.QueryRow(ctx, `SELECT count(*)`+within, tenant, span.Least, span.Below))
		},
		Read: func(ctx context.Context, tenant string, span search.Span, batch *search.Batch) (keys []int64, more bool, err error) {
			rows, err := store.Collect(ctx, s.db, scanForSearch, `SELECT id, run, summary`+within+` ORDER BY id LIMIT $4`, tenant, span.Least, span.Below, search.BatchRows)
			if err != nil || len(rows) == 0 {
				return nil, false, err
			}
			runs := make([]int64, len(rows))
			for i, r := range rows {
				runs[i] = r.run
			}
			read, err := runWords(ctx, runs, batch.RunWords)
			for _, r := range rows[:read] {
				keys = append(keys, r.key)
				r.addTo(batch, batch.RunWords[r.run])
			}
			return keys, read < len(rows) || read == search.BatchRows, err
		},
	}
}

func (l listed) addTo(batch *search.Batch, runWords []string) {
	own := append(search.Words(l.Heading), l.ID)
	batch.Add(search.Runs, l.run, own...)
	own = slices.Concat(own, search.ID(l.RunID), search.Words(l.WorkflowID))
	terms := slices.Clip(own)
	for _, word := range runWords {
		if !slices.Contains(own, word) {
			terms = append(terms, ofRun+word)
		}
	}
	for _, starter := range l.Starters {
		terms = append(terms, search.Party(identity.Of(identity.Subject(starter)).String()))
	}
	batch.Add(search.Approvals, l.key, terms...)
}

// FirstTitles returns the title of the first interrupt of each run that has one.
func (s *Service) FirstTitles(ctx context.Context, runs []int64) (map[int64]string, error) {
	titles := map[int64]string{}
	err := s.db.Query(ctx, func(from store.Row) error {
		first, err := scanForSearch(from)
		titles[first.run] = first.Heading
		return err
	}, `SELECT i.id, i.run, i.summary FROM runs r JOIN interrupts i ON i.id = (SELECT min(id + 0) FROM interrupts WHERE run = r.id)
		WHERE r.id IN {keys}($1){/keys}`, store.KeyList(runs))
	return titles, err
}
