package store

import (
	"strconv"
	"strings"
)

// The markers that a query or a migration may use where the engines differ.
var (
	sqliteDialect = strings.NewReplacer(
		"{key}", "INTEGER PRIMARY KEY",
		"{blob}", "BLOB",
		"{clustered}", "WITHOUT ROWID",
		// SQLite's one writer already excludes every other.
		"{for update}", "",
		"{skip locked}", "",
		"IN {keys}", "IN (SELECT value FROM json_each",
		"{/keys}", ")",
	)
	postgresDialect = strings.NewReplacer(
		"{key}", "BIGINT PRIMARY KEY",
		"{blob}", "BYTEA",
		"{clustered}", "",
		"{for update}", "FOR UPDATE",
		"{skip locked}", "FOR UPDATE SKIP LOCKED",
		// As a join, it would be planned on a small table to read a whole index, and stay so.
		"IN {keys}", "= ANY (ARRAY(SELECT json_array_elements_text",
		"NOT IN {keys}", "NOT IN ((SELECT json_array_elements_text",
		"{/keys}", "::bigint))",
	)
)

// KeyList is the argument for `id IN {keys}($1){/keys}`.
func KeyList(keys []int64) string {
	list := []byte{'['}
	for i, key := range keys {
		if i > 0 {
			list = append(list, ',')
		}
		list = strconv.AppendInt(list, key, 10)
	}
	return string(append(list, ']'))
}

// quoteName writes a table's or a column's name as both engines read it.
func quoteName(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }
