package store

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// step is a statement in PostgreSQL's dialect, and the job that it is for.
type step struct {
	statement
	job *job
}

// manyJobs stands for the jobs that share a step.
var manyJobs = new(job)

func stepOf(s statement, j *job) step {
	s.query = postgresText(s.query, s.ifUnchanged != nil)
	return step{s, j}
}

// appendChecks has the server abort if a presumption of the group is wrong.
func appendChecks(steps []step, group []*job) []step {
	var checked []int64
	for _, j := range group {
		if j.presumed != nil && !slices.Contains(checked, j.presumed.revision) {
			checked = append(checked, j.presumed.revision)
			steps = append(steps, step{statement{
				query: `SELECT 1 / count(*) FROM counters WHERE name = 'revision' AND value = $1`,
				args:  []any{j.presumed.revision}, ifUnchanged: errPresumedWrongly,
			}, j})
		}
	}
	return steps
}

// apart gives each lock and each statement a step of its own, so that a slow one shows whose it is.
func apart(group []*job) (steps []step) {
	for _, j := range group {
		for _, key := range j.locks {
			steps = append(steps, step{statement{query: `SELECT pg_advisory_xact_lock($1)`, args: []any{key}}, j})
		}
	}
	slices.SortFunc(steps, func(a, b step) int { return cmp.Compare(a.args[0].(int64), b.args[0].(int64)) })
	steps = appendChecks(steps, group)
	for _, j := range group {
		for _, s := range j.statements {
			steps = append(steps, stepOf(s, j))
		}
	}
	return steps
}

// merged takes all the locks in one step, and inserts many rows in each. Starting
// a statement costs the server about as much as storing a small row.
func merged(group []*job) []step {
	owner := manyJobs
	if len(group) == 1 {
		owner = group[0]
	}
	var locks []int64
	count := 2
	for _, j := range group {
		locks, count = append(locks, j.locks...), count+len(j.statements)
	}
	steps := make([]step, 0, count)
	if slices.Sort(locks); len(locks) > 0 {
		steps = append(steps, step{statement{query: `SELECT count(pg_advisory_xact_lock(key)) FROM unnest($1::bigint[]) key`, args: []any{locks}}, owner})
	}
	steps = appendChecks(steps, group)
	var held heldRows
	for _, j := range group {
		var own heldRows
		for _, s := range j.statements {
			if s.isRow {
				own.add(insertOf(s.query), s.args)
			} else {
				steps = append(own.releaseFor(s.query, steps, j), stepOf(s, j))
			}
		}
		for _, rows := range own {
			held.add(rows.insert, rows.args)
		}
	}
	for _, rows := range held {
		steps = rows.appendSteps(steps, owner)
	}
	return steps
}

// heldRows are rows that wait to be inserted together.
type heldRows []rows

type rows struct {
	*insert
	args []any
}

func (h *heldRows) add(to *insert, args []any) {
	for i := range *h {
		if held := &(*h)[i]; held.insert == to {
			held.args = append(held.args, args...)
			return
		}
	}
	*h = append(*h, rows{to, slices.Clip(args)})
}

// releaseFor inserts the rows that a query might look for.
func (h *heldRows) releaseFor(query string, steps []step, j *job) []step {
	*h = slices.DeleteFunc(*h, func(held rows) bool {
		wanted := strings.Contains(query, held.table)
		if wanted {
			steps = held.appendSteps(steps, j)
		}
		return wanted
	})
	return steps
}

func (r rows) appendSteps(steps []step, j *job) []step {
	for i, count := range rowCounts {
		for size := count * r.width; len(r.args) >= size; r.args = r.args[size:] {
			steps = append(steps, step{statement{query: r.queries[i], args: r.args[:size]}, j})
		}
	}
	return steps
}

// rowCounts are few, because each is one more statement to keep prepared.
var rowCounts = [...]int{16, 4, 1}

// insert is a query that Write.Insert took, written out for each of the rowCounts.
type insert struct {
	table   string
	width   int
	queries [len(rowCounts)]string
}

var (
	inserts     sync.Map // query to *insert
	insertParts = regexp.MustCompile(`^(INSERT INTO (\w+) \([^)]+\)\s+VALUES )(\([^)]+\))$`)
	placeholder = regexp.MustCompile(`\$\d+`)
)

func insertOf(query string) *insert {
	if known, ok := inserts.Load(query); ok {
		return known.(*insert)
	}
	parts := insertParts.FindStringSubmatch(query)
	head, row, made := parts[1], parts[3], &insert{table: parts[2]}
	made.width = len(slices.Compact(slices.Sorted(slices.Values(placeholder.FindAllString(row, -1)))))
	var values []string
	for n := range rowCounts[0] {
		values = append(values, placeholder.ReplaceAllStringFunc(row, func(name string) string {
			number, _ := strconv.Atoi(name[1:]) // the pattern admits only digits
			return "$" + strconv.Itoa(n*made.width+number)
		}))
	}
	for i, count := range rowCounts {
		made.queries[i] = head + strings.Join(values[:count], ", ")
	}
	known, _ := inserts.LoadOrStore(query, made)
	return known.(*insert)
}
