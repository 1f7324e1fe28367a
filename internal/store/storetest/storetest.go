// Package storetest gives tests a real, empty database: SQLite, or PostgreSQL
// when they run under the withpostgres command.
package storetest

import (
	"context"
	"crypto/rand"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/wophost/wophost/internal/store"
)

// ServerVariable names the environment variable that holds the server's URL.
const ServerVariable = "WOPHOST_TEST_POSTGRES"

// OnPostgres reports whether this test run uses PostgreSQL.
func OnPostgres() bool { return os.Getenv(ServerVariable) != "" }

// Options names a new, empty database on the engine under test. Unless the test is of a first start, use Migrated.
func Options(tb testing.TB) store.Options {
	tb.Helper()
	options := store.Options{DataDir: tb.TempDir(), Serve: true}
	if OnPostgres() {
		options.DatabaseURL = NewDatabase(tb, os.Getenv(ServerVariable))
	}
	return options
}

// Open returns a new, empty store that closes when the test ends.
func Open(tb testing.TB) *store.DB {
	tb.Helper()
	return OpenWith(tb, Migrated(tb))
}

// OpenWith opens a store that closes when the test ends.
func OpenWith(tb testing.TB, options store.Options) *store.DB {
	tb.Helper()
	db, err := store.Open(tb.Context(), options)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() {
		if err := db.Close(); err != nil {
			tb.Error(err)
		}
	})
	return db
}

// NewDatabase creates a database on a PostgreSQL server and returns its URL.
func NewDatabase(tb testing.TB, serverURL string) string {
	tb.Helper()
	return copyDatabase(tb, serverURL, "template1")
}

func copyDatabase(tb testing.TB, serverURL, template string) string {
	tb.Helper()
	name := "test_" + strings.ToLower(rand.Text())
	if err := administer(serverURL, "CREATE DATABASE "+name+" TEMPLATE "+template); err != nil {
		tb.Fatal(err)
	}
	// This only saves space, and the server may be gone already.
	tb.Cleanup(func() { _ = administer(serverURL, "DROP DATABASE "+name+" WITH (FORCE)") })
	address, err := databaseURL(serverURL, name)
	if err != nil {
		tb.Fatal(err)
	}
	return address
}

func databaseURL(serverURL, name string) (string, error) {
	address, err := url.Parse(serverURL)
	if err != nil {
		return "", err
	}
	address.Path = "/" + name
	return address.String(), nil
}

func administer(serverURL, statement string) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	conn, err := pgx.Connect(ctx, serverURL)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, statement)
	return err
}

// Clock is real time that a test can push forward. Its Now fits store.Options.Clock.
type Clock struct {
	ahead atomic.Int64
}

// Now returns the real time plus every advance.
func (c *Clock) Now() time.Time { return time.Now().Add(time.Duration(c.ahead.Load())) }

// Advance moves the clock forward.
func (c *Clock) Advance(d time.Duration) { c.ahead.Add(int64(d)) }

// Contend makes db.Contended true for the next two seconds.
func Contend(tb testing.TB, db *store.DB) {
	tb.Helper()
	for _, tenant := range []string{"one", "another"} {
		if err := db.Exec(store.ForTenant(tb.Context(), tenant), `DELETE FROM settings WHERE name = 'absent'`); err != nil {
			tb.Fatal(err)
		}
	}
}

// OccupyReads holds every connection that the tenant may have, until the test ends.
func OccupyReads(tb testing.TB, db *store.DB, tenant string) {
	for full := false; !full; {
		waiting, cancel := context.WithTimeout(store.ForTenant(tb.Context(), tenant), 100*time.Millisecond)
		refused := make(chan bool, 2)
		go func() {
			refused <- db.InOneTurn(waiting, func(store.Querier) error {
				refused <- false
				<-tb.Context().Done()
				return nil
			}) != nil
		}()
		full = <-refused
		cancel()
	}
}
