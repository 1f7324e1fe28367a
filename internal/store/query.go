package store

import (
	"context"
	"errors"
)

// ErrNoRows is returned by Row.Scan when the query matched nothing.
var ErrNoRows = errors.New("no rows")

// Querier reads: a DB sees what is committed, a Tx its own changes too.
// Statements are prepared once for each text, so a text never embeds a value.
type Querier interface {
	// Query calls each for every row. It holds a connection meanwhile, so each
	// must not use the store or wait.
	Query(ctx context.Context, each func(Row) error, query string, args ...any) error
}

// Row is one row of a result.
type Row interface {
	Scan(dest ...any) error
}

// Query implements Querier.
func (db *DB) Query(ctx context.Context, each func(Row) error, query string, args ...any) error {
	db.noteUnnamed(ctx, query, args)
	return db.withConnection(ctx, func() error { return db.engine.Query(ctx, each, query, args...) })
}

// InOneTurn lets read make several short queries after one wait for a connection.
// They are no transaction. It must use the store only through its Querier.
func (db *DB) InOneTurn(ctx context.Context, read func(Querier) error) error {
	return db.withConnection(ctx, func() error { return read(db.engine) })
}

// QueryRow runs a query for at most one row when Scan is called.
func (db *DB) QueryRow(ctx context.Context, query string, args ...any) Row {
	return oneRow(ctx, db, query, args)
}

// Collect returns what scan makes of every row.
func Collect[T any](ctx context.Context, q Querier, scan func(Row) (T, error), query string, args ...any) ([]T, error) {
	var all []T
	err := q.Query(ctx, func(row Row) error {
		one, err := scan(row)
		all = append(all, one)
		return err
	}, query, args...)
	if err != nil {
		return nil, err
	}
	return all, nil
}

// Column is the scan function for a result of one column.
func Column[T any](row Row) (value T, err error) {
	err = row.Scan(&value)
	return value, err
}

type rowFunc func(dest ...any) error

func (f rowFunc) Scan(dest ...any) error { return f(dest...) }

func oneRow(ctx context.Context, q Querier, query string, args []any) Row {
	return rowFunc(func(dest ...any) error {
		found := false
		err := q.Query(ctx, func(row Row) error {
			found = true
			return row.Scan(dest...)
		}, query, args...)
		if err == nil && !found {
			return ErrNoRows
		}
		return err
	})
}

// cursor is what the rows of both drivers have in common.
type cursor interface {
	Row
	Next() bool
	Err() error
}

func eachRow(rows cursor, each func(Row) error) error {
	for rows.Next() {
		if err := each(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}
