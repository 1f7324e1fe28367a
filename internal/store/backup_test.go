package store_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/store/storetest"
)

func TestBackupIsOneMomentOfALiveStore(t *testing.T) {
	ctx, source, dest := t.Context(), t.TempDir(), filepath.Join(t.TempDir(), "odd ?#%name")
	if err := os.Mkdir(dest, 0o700); err != nil {
		t.Fatal(err)
	}
	db := storetest.OpenWith(t, store.Options{DataDir: source, Serve: true})
	if _, err := db.Setting(ctx, "before", make([]byte, 10<<20)); err != nil {
		t.Fatal(err)
	}

	steps, last := 0, 0
	err := store.Backup(ctx, source, dest, func(copied, _ int) {
		if copied <= last {
			t.Fatalf("the copy went back from page %d to %d", last, copied)
		}
		steps, last = steps+1, copied
		if _, err := db.Setting(ctx, fmt.Sprint("during", steps), []byte("x")); err != nil {
			t.Error(err)
		}
	})
	if err != nil || steps < 2 {
		t.Fatalf("%d steps: %v", steps, err)
	}

	restored := storetest.OpenWith(t, store.Options{DataDir: dest})
	name, err := store.Collect(ctx, restored, store.Column[string], `SELECT name FROM settings WHERE name = 'before' OR name LIKE 'during%'`)
	if err != nil || fmt.Sprint(name) != "[before]" {
		t.Errorf("the copy holds %v: %v", name, err)
	}

	t.Run("InterruptedLeavesNothing", func(t *testing.T) {
		dest := t.TempDir()
		ctx, interrupt := context.WithCancel(ctx)
		defer interrupt()
		err := store.Backup(ctx, source, dest, func(int, int) { interrupt() })
		if left, _ := os.ReadDir(dest); !errors.Is(err, context.Canceled) || len(left) > 0 {
			t.Errorf("got %v, leaving %v", err, left)
		}
	})
}
