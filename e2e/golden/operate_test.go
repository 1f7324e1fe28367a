package golden

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wophost/wophost/internal/host"
	"github.com/wophost/wophost/internal/hosttest"
	"github.com/wophost/wophost/internal/seal"
	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/store/storetest"
)

const newMasterKey = "YSBuZXcga2V5LCB3aGljaCBpcyBhbHNvIGEgdGVzdCE="

// command runs wophost on a store, and gives all that it printed.
func command(t *testing.T, storage host.Storage, env []string, args ...string) (string, error) {
	run := hosttest.Command(t, args...)
	run.Env = append(append(run.Env, (&hosttest.Instance{Storage: storage}).Env()...), env...)
	printed, err := run.CombinedOutput()
	return string(printed), err
}

func wantRefusal(t *testing.T, storage host.Storage, want string, args ...string) {
	t.Helper()
	if printed, err := command(t, storage, []string{"WOPHOST_NEW_MASTER_KEY=" + newMasterKey}, args...); err == nil || !strings.Contains(printed, want) {
		t.Errorf("%s printed %q, want a refusal with %q", args[0], printed, want)
	}
}

// The store holds what the release wrote and what this build added, so whatever
// either of them keeps, in any table, must arrive.
func TestAStoreGoesOnAfterAMoveToPostgres(t *testing.T) {
	if !storetest.OnPostgres() {
		t.Skip("needs PostgreSQL")
	}
	eachRelease(t, func(t *testing.T, release string) {
		source, m := restore(t, release, "sqlite")
		target := host.Storage{DatabaseURL: storetest.Options(t).DatabaseURL, MasterKey: m.MasterKey}
		goOn(t, source, m, func(server *hosttest.Server) {
			wantRefusal(t, source, "stop it first", "move", "--to", target.DatabaseURL)
			server.Stop()

			ctx, interrupt := context.WithCancel(t.Context())
			defer interrupt()
			if err := source.Move(ctx, target.DatabaseURL, func(moved store.Moved) {
				if moved.Table == "run_log" {
					interrupt()
				}
			}); err == nil {
				t.Fatal("the move was not interrupted")
			}
			if printed, err := command(t, source, nil, "move", "--to", target.DatabaseURL); err != nil || !strings.Contains(printed, "run_log: ") {
				t.Fatalf("%v: %s", err, printed)
			}
			wantRefusal(t, source, "already holds a wophost store", "move", "--to", target.DatabaseURL)
			wantRefusal(t, source, "was moved to PostgreSQL", "keys", "list", "--tenant", "acme")
			server.Config.Storage = target
		})
	})
}

// A host logs an error, which fails goOn, if it meets a value that is still sealed under the old key.
func TestAStoreGoesOnUnderANewMasterKey(t *testing.T) {
	eachRelease(t, func(t *testing.T, release string) {
		storage, m := restore(t, release, engineUnderTest())
		t.Run("straight after the upgrade", func(t *testing.T) {
			t.Parallel()
			goOn(t, rotateAfterBeingKilled(t, storage, m), m, nil)
		})
		t.Run("with what this build has sealed", func(t *testing.T) {
			t.Parallel()
			storage, m := restore(t, release, engineUnderTest())
			goOn(t, storage, m, func(server *hosttest.Server) {
				wantRefusal(t, storage, "first", "rotate-master-key")
				server.Stop()
				server.Config.Storage = rotateAfterBeingKilled(t, storage, m)
			})
		})
	})
}

func rotateAfterBeingKilled(t *testing.T, storage host.Storage, m *manifest) host.Storage {
	next := ""
	if storage.MasterKey != "" {
		next = newMasterKey
	}
	// PostgreSQL takes a moment to notice that a host has gone.
	hosttest.Eventually(t, "a rotation to be cut short", func() bool {
		ctx, kill := context.WithCancel(t.Context())
		defer kill()
		_, err := storage.RotateMasterKey(ctx, next, func(table string, _ int) {
			if table == "webhooks" {
				kill()
			}
		})
		// Only the first release's stores have anything to seal again.
		if err == nil || errors.Is(err, context.Canceled) {
			return true
		}
		if !strings.Contains(err.Error(), "stop them first") {
			t.Fatal(err)
		}
		return false
	})
	if next == "" {
		// This is the folder of a rotation that was killed between its commit and its rename.
		file := filepath.Join(storage.DataDir, seal.KeyFile)
		check(t, os.Rename(file, filepath.Join(storage.DataDir, seal.NextKeyFile)))
		check(t, os.WriteFile(file, []byte(m.MasterKey), 0o600))
	}
	if printed, err := command(t, storage, []string{"WOPHOST_NEW_MASTER_KEY=" + next}, "rotate-master-key"); err != nil {
		t.Fatalf("%v: %s", err, printed)
	}
	old := storage
	old.MasterKey, storage.MasterKey = m.MasterKey, next
	if _, err := old.Open(t.Context()); !errors.Is(err, seal.ErrWrongKey) {
		t.Fatalf("the old key got: %v", err)
	}
	return storage
}
