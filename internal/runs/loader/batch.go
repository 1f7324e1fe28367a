package loader

import (
	"context"

	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/runs/journal"
	"github.com/wophost/wophost/internal/store"
)

// ReadSmall reads, with one query, those of a family's runs whose logs are short.
// It leaves out any that cannot be folded, for Current to say why. The caller holds the family's lock.
func (l *Loader) ReadSmall(ctx context.Context, runs []ids.Bound) (map[ids.Bound]*Run, error) {
	const mostRows, largestRow = 8, 8 << 10
	type log struct {
		version, rows int64
		lines         []byte
	}
	keys, logs := make([]int64, len(runs)), make(map[ids.Bound]log, len(runs))
	for i, id := range runs {
		keys[i] = id.Key()
	}
	err := l.db.Query(ctx, func(row store.Row) error {
		var id ids.Bound
		var version int64
		var lines []byte
		err := row.Scan(&id.Tenant, &id.Opaque, &version, &lines)
		logs[id] = log{version, logs[id].rows + 1, append(logs[id].lines, lines...)}
		return err
	}, `SELECT r.tenant, r.opaque, r.version, l.records FROM runs r JOIN run_log l ON l.run_id = r.id
		WHERE r.id IN {keys}($1){/keys} AND r.version <= $2 AND length(l.records) + l.repeated <= $3
		ORDER BY r.id, l.last_sequence, l.version`, store.KeyList(keys), mostRows, largestRow)
	if err != nil {
		return nil, err
	}
	read := make(map[ids.Bound]*Run, len(logs))
	for id, log := range logs {
		records, err := journal.Parse(log.lines)
		if err != nil || log.rows != log.version {
			continue
		}
		c := l.Open(id)
		if c.ahead, c.atEnd = records, true; c.FoldAll(ctx, nil) == nil {
			read[id] = NewRun(nil, c.State, log.version, log.lines)
		}
	}
	return read, nil
}
