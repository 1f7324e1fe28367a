package query

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/rawjson"
	"github.com/wophost/wophost/internal/runs/journal"
	"github.com/wophost/wophost/internal/runs/machine"
	"github.com/wophost/wophost/internal/search"
	"github.com/wophost/wophost/internal/store"
)

// The terms by which the filters are matched together with words.
const (
	tagTerm      = "tag:"
	workflowTerm = "workflow:"
)

// Source makes runs findable by what they started with.
func (q *Reader) Source() search.Source {
	// Naming every status lets runs_by_status serve a range of one tenant's keys.
	oldest := make([]string, len(machine.Statuses))
	quoted := make([]string, len(machine.Statuses))
	for i, status := range machine.Statuses {
		quoted[i] = "'" + string(status) + "'"
		oldest[i] = fmt.Sprintf(`SELECT id FROM (SELECT id FROM runs WHERE tenant = $1 AND status = %s AND id >= $2 AND id < $3
			ORDER BY id LIMIT $4 + 0) AS oldest`, quoted[i])
	}
	read := strings.Join(oldest, ` UNION ALL `) + ` ORDER BY id LIMIT $4 + 0`
	count := `SELECT count(*) FROM runs WHERE tenant = $1 AND status IN (` + strings.Join(quoted, ", ") + `) AND id >= $2 AND id < $3`
	return search.Source{
		Name: "runs",
		Tenants: func(ctx context.Context) ([]string, error) {
			return store.Collect(ctx, q.db, store.Column[string], `SELECT DISTINCT tenant FROM runs`)
		},
		Count: func(ctx context.Context, tenant string, span search.Span) (int, error) {
			return store.Column[int](q.db.QueryRow(ctx, count, tenant, span.Least, span.Below))
		},
		Read: func(ctx context.Context, tenant string, span search.Span, batch *search.Batch) ([]int64, bool, error) {
			keys, err := store.Collect(ctx, q.db, store.Column[int64], read, tenant, span.Least, span.Below, search.BatchRows)
			if err != nil || len(keys) == 0 {
				return nil, false, err
			}
			starts, taken, err := q.starts(ctx, keys)
			for _, key := range keys[:taken] {
				if s := starts[key]; s != nil {
					batch.RunWords[key] = s.words()
					batch.Add(search.Runs, key, slices.Concat(batch.RunWords[key], s.labels())...)
				}
			}
			return keys[:taken], taken < len(keys) || taken == search.BatchRows, err
		},
	}
}

// Words adds the words of the first few runs to those that are known, and returns how many runs that is.
func (q *Reader) Words(ctx context.Context, keys []int64, known map[int64][]string) (int, error) {
	var missing []int64
	listed := map[int64]bool{}
	for _, key := range keys {
		if known[key] == nil && !listed[key] {
			missing, listed[key] = append(missing, key), true
		}
	}
	if missing == nil {
		return len(keys), nil
	}
	starts, taken, err := q.starts(ctx, missing)
	for _, key := range missing[:taken] {
		if s := starts[key]; s != nil {
			known[key] = s.words()
		}
	}
	if taken < len(missing) {
		return slices.Index(keys, missing[taken]), err
	}
	return len(keys), err
}

// start is what a run is found by.
type start struct {
	opaque, workflowID, title string
	tags, inputs              []string
	// large is set while the inputs are unread, for the size of the row that holds them.
	large bool
}

func (s *start) words() []string {
	return search.Words(slices.Concat([]string{s.workflowID, s.title}, s.tags, s.inputs)...)
}

// labels are its terms that are not words.
func (s *start) labels() []string {
	terms := append(search.ID(s.opaque), workflowTerm+s.workflowID)
	for _, tag := range s.tags {
		terms = append(terms, tagTerm+tag)
	}
	return terms
}

// starts reads the runs that still exist among the first few keys, and says how many keys that is.
func (q *Reader) starts(ctx context.Context, keys []int64) (starts map[int64]*start, taken int, err error) {
	const smallRowBytes, largeRowsBytes = 8 << 10, 4 << 20
	const firstRow = ` FROM run_log WHERE run_id = r.id ORDER BY last_sequence, version LIMIT 1`
	starts, list := make(map[int64]*start, len(keys)), store.KeyList(keys)
	err = q.db.Query(ctx, func(row store.Row) error {
		var key int64
		var lines []byte
		var s start
		err := row.Scan(&key, &s.opaque, &s.workflowID, &s.title, &lines)
		starts[key], s.inputs, s.large = &s, inputsIn(ctx, lines), lines == nil
		return err
	}, `SELECT id, opaque, workflow_id, title, (SELECT CASE WHEN length(records) <= $2 THEN records END`+firstRow+`)
		FROM runs r WHERE id IN {keys}($1){/keys}`, list, smallRowBytes)
	if err != nil {
		return nil, 0, err
	}
	err = q.db.Query(ctx, func(row store.Row) error {
		var key int64
		var tag []byte
		err := row.Scan(&key, &tag)
		if s := starts[key]; s != nil {
			s.tags = append(s.tags, string(tag))
		}
		return err
	}, `SELECT run_id, tag FROM run_tags WHERE run_id IN {keys}($1){/keys}`, list)
	for read := 0; err == nil && taken < len(keys) && read < largeRowsBytes; taken++ {
		if s := starts[keys[taken]]; s != nil && s.large {
			var lines []byte
			err = q.db.QueryRow(ctx, `SELECT (SELECT records`+firstRow+`) FROM runs r WHERE id = $1`, keys[taken]).Scan(&lines)
			if s.inputs, s.large, read = inputsIn(ctx, lines), false, read+len(lines); errors.Is(err, store.ErrNoRows) {
				err = nil
			}
		}
	}
	return starts, taken, err
}

// inputsIn returns the texts and numbers among the inputs in a log's first row, alone or in a list.
// It reads the public event, in which whatever is sensitive has been masked.
func inputsIn(ctx context.Context, lines []byte) (texts []string) {
	const most = 256
	var listed []jsontext.Value
	add := func(value jsontext.Value) {
		if kind := value.Kind(); kind == '"' || kind == '0' {
			texts = append(texts, strings.ReplaceAll(expr.Plain(value).Text(), expr.Redacted, " "))
		}
	}
	// A damaged log has no words, and holds up no other.
	for _, value := range rawjson.Members(rawjson.At(firstEvent(ctx, lines), "inputs")) {
		add(value)
		for item := range rawjson.Items(value) {
			if len(listed) == most {
				break
			}
			listed = append(listed, item)
		}
	}
	for _, item := range listed {
		add(item)
	}
	return texts
}

// firstEvent returns the payload of run.started, whose values are all in the log's first row.
func firstEvent(ctx context.Context, lines []byte) []byte {
	var reader journal.Reader
	for r, err := range journal.Records(lines) {
		if err != nil {
			break
		}
		if r.IsEvent() && reader.Fill(ctx, &r) == nil {
			return r.Payload
		}
		reader.Skip(r)
	}
	return nil
}
