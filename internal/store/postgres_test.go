package store_test

import (
	"crypto/rand"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/store/storetest"
)

// postgresWith gives a new database in which the statements have been run. In them THIS is its name.
func postgresWith(t *testing.T, statements string) store.Options {
	if !storetest.OnPostgres() {
		t.Skip("needs PostgreSQL")
	}
	options := storetest.Options(t)
	conn, err := pgx.Connect(t.Context(), options.DatabaseURL)
	check(t, err)
	defer conn.Close(t.Context())
	_, err = conn.Exec(t.Context(), strings.ReplaceAll(statements, "THIS", conn.Config().Database))
	check(t, err)
	return options
}

func wantOpenError(t *testing.T, options store.Options, want string) {
	t.Helper()
	db, err := store.Open(t.Context(), options)
	if err == nil {
		check(t, db.Close())
	}
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

// useEveryConnection keeps a host as busy as it can be for a moment.
func useEveryConnection(t *testing.T, db *store.DB) {
	var readers sync.WaitGroup
	for _, tenant := range strings.Split("abcdefghijkl", "") {
		readers.Go(func() {
			if err := db.Query(store.ForTenant(t.Context(), tenant), func(store.Row) error { return nil }, `SELECT pg_sleep(0.02)`); err != nil {
				t.Error(err)
			}
		})
	}
	readers.Wait()
}

func TestThreeHostsAndACommandFitBehindPgBouncer(t *testing.T) {
	options := postgresWith(t, `CREATE SCHEMA wophost`)
	options.DatabaseURL = storetest.PgBouncer(t, options.DatabaseURL, "session") + "&search_path=wophost"
	var hosts []*store.DB
	for range 3 {
		hosts = append(hosts, storetest.OpenWith(t, options))
		useEveryConnection(t, hosts[len(hosts)-1])
	}
	watch := hosts[0].Watch("news")
	defer watch.Close()
	options.Serve = false
	command := storetest.OpenWith(t, options)
	check(t, command.Exec(t.Context(), `INSERT INTO wophost.counters (name, value) VALUES ('in its own schema', 1)`))
	hosts[1].Signal("news")
	select {
	case <-watch.C:
	case <-time.After(30 * time.Second):
		t.Error("no wake-up came through the pooler")
	}
}

func TestAPoolerInTransactionModeIsRefused(t *testing.T) {
	options := postgresWith(t, `SELECT 1`)
	options.DatabaseURL = storetest.PgBouncer(t, options.DatabaseURL, "transaction")
	for range 2 {
		wantOpenError(t, options, "pool_mode = session")
	}
}

func TestTheURLSetsThePoolSizeAndNotTheIsolation(t *testing.T) {
	options := postgresWith(t, `ALTER DATABASE THIS SET default_transaction_isolation = serializable`)
	options.DatabaseURL += "&pool_max_conns=1"
	db := storetest.OpenWith(t, options)
	useEveryConnection(t, db)
	sessions, err := store.Column[int](db.QueryRow(t.Context(), `SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'wophost'`))
	if check(t, err); sessions > 3 {
		t.Errorf("the host has %d connections", sessions)
	}
	check(t, db.Exec(t.Context(), `INSERT INTO counters (name, value) VALUES (current_setting('transaction_isolation'), 7)`))
	isolation, err := store.Column[string](db.QueryRow(t.Context(), `SELECT name FROM counters WHERE value = 7`))
	if check(t, err); isolation != "read committed" {
		t.Errorf("writes are %s", isolation)
	}
}

func TestADatabaseThatCannotTakeTheTablesSaysWhatToDo(t *testing.T) {
	t.Run("a name is taken", func(t *testing.T) {
		options := postgresWith(t, `CREATE TABLE settings (theme TEXT); CREATE SCHEMA its_own`) // one named for the user would be on the path already
		wantOpenError(t, options, "search_path=wophost")
		options.DatabaseURL += "&search_path=its_own"
		storetest.OpenWith(t, options)
	})
	t.Run("no privilege", func(t *testing.T) {
		role := "guest_" + strings.ToLower(rand.Text())
		options := postgresWith(t, `REVOKE CREATE ON SCHEMA public FROM PUBLIC; CREATE ROLE `+role+` LOGIN`)
		address, err := url.Parse(options.DatabaseURL)
		check(t, err)
		address.User = url.User(role)
		options.DatabaseURL = address.String()
		wantOpenError(t, options, `GRANT CREATE ON SCHEMA public TO "`+role+`"`)
	})
}
