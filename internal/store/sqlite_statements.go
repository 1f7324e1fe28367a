package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"strconv"
)

// statementRunner gives the statements of writes straight to the writer's driver.
// Through database/sql they take a quarter longer, and every other write waits meanwhile.
type statementRunner struct {
	// prepared belongs to conn, which database/sql replaces if it goes bad.
	conn     driver.Conn
	prepared map[string]preparedStatement
	args     []driver.NamedValue
}

// preparedStatement has a ? for each $N, since the driver would look every name up at every call.
type preparedStatement struct {
	driver.Stmt
	// order gives the index of each ?'s argument.
	order []int
}

func prepareOn(conn driver.Conn, query string) (p preparedStatement, err error) {
	p.Stmt, err = conn.Prepare(placeholder.ReplaceAllStringFunc(sqliteDialect.Replace(query), func(name string) string {
		number, _ := strconv.Atoi(name[1:]) // they are digits
		p.order = append(p.order, number-1)
		return "?"
	}))
	return p, err
}

// withDriver lends use the connection of a pool of one.
func withDriver(db *sql.DB, use func(driver.Conn) error) error {
	conn, err := db.Conn(context.Background())
	if err != nil {
		return err
	}
	defer conn.Close()
	return conn.Raw(func(raw any) error { return use(raw.(driver.Conn)) })
}

// run stops at the first statement that fails.
func (r *statementRunner) run(conn driver.Conn, jobs []*job) error {
	if conn != r.conn {
		if err := r.close(); err != nil {
			return err
		}
		r.conn, r.prepared = conn, map[string]preparedStatement{}
	}
	for _, j := range jobs {
		for _, s := range j.statements {
			changed, err := r.exec(s)
			if err != nil {
				return err
			}
			if s.report(changed); changed == 0 && s.ifUnchanged != nil {
				return s.ifUnchanged
			}
		}
	}
	return nil
}

func (r *statementRunner) exec(s statement) (changed int64, err error) {
	prepared, known := r.prepared[s.query]
	if !known {
		if prepared, err = prepareOn(r.conn, s.query); err != nil {
			return 0, err
		}
		r.prepared[s.query] = prepared
	}
	r.args = r.args[:0]
	defer func() { clear(r.args) }() // they may be large
	for i, index := range prepared.order {
		if index >= len(s.args) {
			return 0, fmt.Errorf("a statement has no argument for $%d: %s", index+1, s.query)
		}
		value, err := driver.DefaultParameterConverter.ConvertValue(s.args[index])
		if err != nil {
			return 0, err
		}
		r.args = append(r.args, driver.NamedValue{Ordinal: i + 1, Value: value})
	}
	result, err := prepared.Stmt.(driver.StmtExecContext).ExecContext(context.Background(), r.args)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// close comes before the connection's, which SQLite puts off while a statement is left.
func (r *statementRunner) close() (err error) {
	for _, prepared := range r.prepared {
		err = errors.Join(err, prepared.Close())
	}
	r.conn, r.prepared = nil, nil
	return err
}
