package seal

import (
	"bytes"
	"context"
	"crypto/cipher"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"

	"github.com/wophost/wophost/internal/store"
)

// The first release sealed values under the master key itself. The first
// rotation seals them again under a data key, or the old master key would go on
// opening them. The lists here are of what that release did: a new kind of value
// has no place in them, but a migration that moves an old kind adds its new column.

type format1State string

const (
	// format1Shared lasts until the first rotation. Hosts of the first release may
	// still be running, so what they read is sealed as they would seal it.
	format1Shared    format1State = "shared"
	format1Resealing format1State = "resealing"
	format1Retired   format1State = "retired"
)

// sharedLabels lacks the run log's, since an old host leaves alone any run that a new one has written.
var sharedLabels = []string{
	"approver ", "business-effect ", "callback-secret ", "cursor ", "idempotency ",
	"interrupt callback ", "notice ", "token key ", "webhook ", "workflow-secret ", "wophost-sign-in",
}

// format1Key is the first master key. Its methods accept nil.
type format1Key struct {
	aead   cipher.AEAD
	state  format1State
	log    *slog.Logger
	warned sync.Once
}

func (k *format1Key) seals(label string) bool {
	return k != nil && k.state == format1Shared && slices.ContainsFunc(sharedLabels, func(kind string) bool { return strings.HasPrefix(label, kind) })
}

// open still works once the key is retired: a value that was missed must not be lost.
func (k *format1Key) open(label string, sealed []byte) ([]byte, bool) {
	if k == nil {
		return nil, false
	}
	plain, ok := open(k.aead, label, sealed)
	// A cursor is not stored, and a client may keep one for a long time.
	if ok && k.state != format1Shared && k.log != nil && !strings.HasPrefix(label, "cursor ") {
		k.warned.Do(func() {
			kind, _, _ := strings.Cut(label, " ")
			k.log.Error("a value is still sealed under a replaced master key; run wophost rotate-master-key again", "kind", kind)
		})
	}
	return plain, ok
}

// sealedColumn is a place where the first release kept sealed values.
type sealedColumn struct {
	table, column string
	// key is the table's primary key.
	key []string
	// subject is an SQL expression, from whose value label makes the row's label.
	subject string
	label   func(subject []byte) string
	// inLines says that the column holds lines, each of which may end in a sealed value in base64.
	inLines bool
}

func prefixed(kind string) func([]byte) string {
	return func(subject []byte) string { return kind + string(subject) }
}

var byID = []string{"id"}

var format1Columns = []sealedColumn{
	{table: "token_keys", column: "secret", key: byID, subject: `CAST(id AS TEXT)`, label: prefixed("token key ")},
	{table: "secrets", column: "sealed", key: []string{"tenant", "name"}, subject: `tenant || ' ' || name || ' ' || hosts`, label: prefixed("workflow-secret ")},
	{table: "approvers", column: "profile", key: byID, subject: `tenant`, label: prefixed("approver ")},
	{table: "webhooks", column: "sealed", key: byID, subject: `tenant || '/' || opaque`, label: prefixed("webhook ")},
	{table: "callback_secrets", column: "sealed", key: []string{"tenant"}, subject: `tenant`, label: prefixed("callback-secret ")},
	{table: "outbox", column: "address", key: byID, subject: `tenant || '/' || opaque`, label: prefixed("notice ")},
	{table: "deliveries", column: "address", key: byID, subject: `tenant || '/' || opaque`, label: prefixed("notice ")},
	{table: "business_effects", column: "result", key: []string{"effect_id"}, subject: `effect_id`, label: prefixed("business-effect ")},
	{table: "idempotency", column: "answer", key: byID, subject: `lookup`, label: func(lookup []byte) string {
		return "idempotency " + hex.EncodeToString(lookup)
	}},
	{table: "interrupts", column: "callback", key: byID, subject: `CAST(tenant || ' ' AS {blob}) || summary`, label: func(subject []byte) string {
		tenant, summary, _ := bytes.Cut(subject, []byte(" "))
		var gate struct {
			ID string `json:"id"`
		}
		_ = json.Unmarshal(summary, &gate) // a wrong label opens nothing, and the value stays as it is
		return "interrupt callback " + string(tenant) + "/" + gate.ID
	}},
	{
		table: "run_log", column: "records", key: []string{"run_id", "last_sequence", "version"}, inLines: true,
		subject: `(SELECT tenant FROM runs WHERE runs.id = run_id)`, label: prefixed("run-log "),
	},
}

func resealFormat1(ctx context.Context, db *store.DB, key *Key, progress func(table string, rows int)) error {
	for _, column := range format1Columns {
		var after []any
		for done := 0; ; {
			var w store.Write
			last, rows, err := column.resealPage(ctx, db, key, &w, after)
			if err == nil {
				err = db.Commit(ctx, &w)
			}
			if err != nil {
				return fmt.Errorf("seal %s again: %w", column.table, err)
			}
			if rows == 0 {
				break
			}
			after, done = last, done+rows
			progress(column.table, done)
		}
	}
	return nil
}

var errPageFull = errors.New("the write is full")

// resealPage adds to w the rows whose keys follow after, and returns the last one's key.
func (c sealedColumn) resealPage(ctx context.Context, db *store.DB, key *Key, w *store.Write, after []any) (last []any, rows int, err error) {
	placeholders := make([]string, len(c.key))
	for i := range placeholders {
		placeholders[i] = "$" + strconv.Itoa(i+1)
	}
	keys, given := strings.Join(c.key, ", "), "("+strings.Join(placeholders, ", ")+")"
	query := fmt.Sprintf(`SELECT %s AS label_subject, %s, %s FROM %s WHERE %[2]s IS NOT NULL`, c.subject, c.column, keys, c.table)
	if after != nil {
		query += ` AND (` + keys + `) > ` + given
	}
	update := fmt.Sprintf(`UPDATE %s SET %s = $%d WHERE (%s) = %s`, c.table, c.column, len(c.key)+1, keys, given)
	err = db.Query(ctx, func(row store.Row) error {
		var subject, value []byte
		last = make([]any, len(c.key))
		into := []any{&subject, &value}
		for i := range last {
			into = append(into, &last[i])
		}
		if err := row.Scan(into...); err != nil {
			return err
		}
		rows++
		reseal := key.reseal
		if c.inLines {
			reseal = key.resealLines
		}
		if fresh := reseal(c.label(subject), value); !bytes.Equal(fresh, value) {
			w.Exec(update, append(slices.Clone(last), fresh)...)
		}
		if w.Full() {
			return errPageFull
		}
		return nil
	}, query+` ORDER BY `+keys+` LIMIT 256`, after...)
	if errors.Is(err, errPageFull) {
		err = nil
	}
	return last, rows, err
}

// reseal returns as it is a value that the first master key does not open.
func (k *Key) reseal(label string, sealed []byte) []byte {
	if plain, ok := open(k.format1.aead, label, sealed); ok {
		return k.Seal(label, plain)
	}
	return sealed
}

func (k *Key) resealLines(label string, lines []byte) (fresh []byte) {
	for line := range bytes.Lines(lines) {
		start := bytes.LastIndexByte(line, '\t') + 1
		text := bytes.TrimSuffix(line[start:], []byte("\n"))
		fresh = append(fresh, line...)
		if sealed, err := base64.RawStdEncoding.AppendDecode(nil, text); err == nil {
			if resealed := k.reseal(label, sealed); !bytes.Equal(resealed, sealed) {
				// Sealing again does not change a value's length.
				base64.RawStdEncoding.Encode(fresh[len(fresh)-len(line)+start:], resealed)
			}
		}
	}
	return fresh
}
