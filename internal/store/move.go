package store

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
)

// MovedFile marks a data folder whose store went to PostgreSQL. Serving from both
// would take every waiting run to its end twice.
const MovedFile = "moved-to-postgresql"

// ErrMoved refuses a data folder that has that mark.
var ErrMoved = errors.New("was moved to PostgreSQL")

func refuseMoved(dir string) error {
	marker := filepath.Join(dir, MovedFile)
	if _, err := os.Stat(marker); err == nil {
		return fmt.Errorf("the store in %s %w, so give --database-url; to go back to it as it was before the move, delete %s", dir, ErrMoved, marker)
	}
	return nil
}

// Moved is how far a move has come with one table.
type Moved struct {
	Table     string
	Rows, All int64
	// Checked says that the table has been read back, and is the same.
	Checked bool
}

// Move copies the SQLite store of dataDir into an empty PostgreSQL database, in
// one transaction that commits only if every table reads back the same. It finds
// tables and columns in the databases themselves, so new ones need no word here.
func Move(ctx context.Context, dataDir, databaseURL string, progress func(Moved)) error {
	source, err := openSQLite(ctx, Options{DataDir: dataDir, Alone: true, moving: true})
	if err != nil {
		return err
	}
	defer source.close()
	if err := checkFile(ctx, source.file, "quick_check"); err != nil {
		return err
	}
	target, err := openPostgres(ctx, Options{DatabaseURL: databaseURL, Alone: true})
	if err != nil {
		return err
	}
	defer target.close()
	// This keeps out commands such as keys revoke, whose change would be left behind.
	if err := source.writer.run("BEGIN IMMEDIATE"); err != nil {
		return err
	}
	tables, err := source.readers.tables(ctx)
	if err != nil {
		return err
	}
	// Both have just been migrated to this build's version.
	tables = slices.DeleteFunc(tables, func(table string) bool { return table == versionsTable })

	return pgx.BeginFunc(ctx, target.pool, func(tx pgx.Tx) error {
		if err := clearTarget(ctx, tx, tables); err != nil {
			return err
		}
		for _, table := range tables {
			if err := moveTable(ctx, source.readers, tx, table, progress); err != nil {
				return fmt.Errorf("move the table %s: %w", table, err)
			}
		}
		// The mark comes before the commit, so that there is no moment at which both stores can serve.
		marker, err := os.Create(filepath.Join(dataDir, MovedFile))
		if err != nil {
			return err
		}
		return errors.Join(marker.Sync(), marker.Close())
	})
}

// clearTarget removes the rows that migrations put in, and refuses a database that has been used.
func clearTarget(ctx context.Context, tx pgx.Tx, tables []string) error {
	quoted := quoteNames(tables)
	// A large table takes longer than whatever limit the server sets for a request.
	if _, err := tx.Exec(ctx, `SET LOCAL statement_timeout = 0; SET LOCAL enable_seqscan = on; LOCK TABLE `+quoted); err != nil {
		return err
	}
	// Whatever first opens a store records its master key there.
	var used bool
	if err := tx.QueryRow(ctx, `SELECT EXISTS (SELECT FROM settings)`).Scan(&used); err != nil {
		return err
	}
	if used {
		return errors.New("the PostgreSQL database already holds a wophost store; a move needs an empty one")
	}
	_, err := tx.Exec(ctx, `TRUNCATE `+quoted)
	return err
}

func moveTable(ctx context.Context, source *sqlitePool, tx pgx.Tx, table string, progress func(Moved)) error {
	columns, err := Collect(ctx, source, Column[string], `SELECT name FROM pragma_table_info($1)`, table)
	if err != nil {
		return err
	}
	moved := Moved{Table: table}
	if moved.All, err = Column[int64](oneRow(ctx, source, `SELECT count(*) FROM `+quoteName(table), nil)); err != nil {
		return err
	}
	everything := `SELECT ` + quoteNames(columns) + ` FROM ` + quoteName(table)
	// SQLite has no booleans and lets text and bytes mix, so PostgreSQL says what each column is.
	described, err := tx.Prepare(ctx, "", everything)
	if err != nil {
		return err
	}
	cells := make([]any, len(columns))
	for i, field := range described.Fields {
		if cells[i] = newCell(field.DataTypeOID); cells[i] == nil {
			return fmt.Errorf("the column %s has a type that cannot be moved", field.Name)
		}
	}

	rows, err := source.db.QueryContext(ctx, everything)
	if err != nil {
		return err
	}
	defer rows.Close()
	var sent, stored tableDigest
	_, err = tx.CopyFrom(ctx, pgx.Identifier{table}, columns, pgx.CopyFromFunc(func() ([]any, error) {
		if !rows.Next() {
			return nil, rows.Err()
		}
		if err := rows.Scan(cells...); err != nil {
			return nil, err
		}
		moved.Rows++
		progress(moved)
		return sent.add(cells), nil
	}))
	if err != nil {
		return err
	}

	copied, err := tx.Query(ctx, everything)
	if err != nil {
		return err
	}
	if _, err := pgx.ForEachRow(copied, cells, func() error {
		stored.add(cells)
		return nil
	}); err != nil {
		return err
	}
	if stored != sent || stored.rows != moved.All {
		return fmt.Errorf("its %d rows read back as %d that are not the same", moved.All, stored.rows)
	}
	moved.Checked = true
	progress(moved)
	_, err = tx.Exec(ctx, `ANALYZE `+quoteName(table))
	return err
}

// newCell returns what both drivers can scan a column of that type into, NULL included.
func newCell(oid uint32) any {
	switch oid {
	case pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID:
		return new(*int64)
	case pgtype.Float8OID:
		return new(*float64)
	case pgtype.BoolOID:
		return new(*bool)
	case pgtype.TextOID:
		return new(*string)
	case pgtype.ByteaOID:
		return new(*[]byte)
	}
	return nil
}

// tableDigest is the same for the same rows in any order.
type tableDigest struct {
	rows int64
	sum  [sha256.Size]byte
}

// add counts in the row that was scanned into cells, and returns its values.
func (d *tableDigest) add(cells []any) (values []any) {
	row := sha256.New()
	for _, cell := range cells {
		var value any
		if pointer := reflect.ValueOf(cell).Elem(); !pointer.IsNil() {
			value = pointer.Elem().Interface()
		}
		switch content := value.(type) {
		case []byte:
			// SQLite's driver reads an empty blob as nil, which PostgreSQL's would write as NULL.
			value = append([]byte{}, content...)
			fmt.Fprintf(row, "%d:%s,", len(content), content)
		case string:
			fmt.Fprintf(row, "%d:%s,", len(content), content)
		default:
			fmt.Fprintf(row, "%v,", content)
		}
		values = append(values, value)
	}
	d.rows++
	subtle.XORBytes(d.sum[:], d.sum[:], row.Sum(nil))
	return values
}

func quoteNames(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = quoteName(name)
	}
	return strings.Join(quoted, ", ")
}
