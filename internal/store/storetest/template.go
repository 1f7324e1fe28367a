package storetest

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/wophost/wophost/internal/repotest"
	"github.com/wophost/wophost/internal/store"
)

// Migrated is Options for a database that has its tables already. Migrating costs
// more than most tests do, so it is done once and the result is copied.
func Migrated(tb testing.TB) store.Options {
	tb.Helper()
	options := store.Options{DataDir: tb.TempDir(), Serve: true}
	if OnPostgres() {
		template, err := postgresTemplate()
		if err != nil {
			tb.Fatal(err)
		}
		options.DatabaseURL = copyDatabase(tb, os.Getenv(ServerVariable), template)
		return options
	}
	file, err := sqliteTemplate()
	if err == nil {
		err = os.WriteFile(filepath.Join(options.DataDir, store.SQLiteFile), file, 0o600)
	}
	if err != nil {
		tb.Fatal(err)
	}
	return options
}

func migrate(options store.Options) error {
	db, err := store.Open(context.Background(), options)
	if err != nil {
		return err
	}
	return db.Close()
}

var sqliteTemplate = sync.OnceValues(func() ([]byte, error) {
	dir, err := os.MkdirTemp("", "wophost-template-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	if err := migrate(store.Options{DataDir: dir}); err != nil {
		return nil, err
	}
	return os.ReadFile(filepath.Join(dir, store.SQLiteFile))
})

// postgresTemplate is named for the schema, so that the tests of every package share
// one, and a server that outlives them does not give a later build an old schema.
var postgresTemplate = sync.OnceValues(func() (string, error) {
	sources, err := filepath.Glob(repotest.Path("internal", "store", "migrations", "*.sql"))
	if err != nil {
		return "", err
	}
	schema := sha256.New()
	for _, source := range append(sources, repotest.Path("internal", "store", "dialect.go")) {
		text, err := os.ReadFile(source)
		if err != nil {
			return "", err
		}
		schema.Write(text)
	}
	server, name := os.Getenv(ServerVariable), fmt.Sprintf("template_%x", schema.Sum(nil)[:8])
	// This fails unless the template exists. A connection to it would stop others from copying it.
	if administer(server, "ALTER DATABASE "+name+" ALLOW_CONNECTIONS false") == nil {
		return name, nil
	}
	// It gets its name only once it is whole. Of processes that race, one wins.
	draft := "draft_" + strings.ToLower(rand.Text())
	if err := administer(server, "CREATE DATABASE "+draft); err != nil {
		return "", err
	}
	address, err := databaseURL(server, draft)
	if err == nil {
		err = migrate(store.Options{DatabaseURL: address})
	}
	if err == nil {
		err = administer(server, "ALTER DATABASE "+draft+" RENAME TO "+name)
	}
	const duplicateDatabase, uniqueViolation = "42P04", "23505"
	if lost, ok := errors.AsType[*pgconn.PgError](err); ok && (lost.Code == duplicateDatabase || lost.Code == uniqueViolation) {
		err = nil
	}
	return name, errors.Join(err, administer(server, "DROP DATABASE IF EXISTS "+draft))
})
