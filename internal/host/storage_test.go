package host

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wophost/wophost/internal/store"
)

func TestAnEmptiedDatabaseIsNotTakenForANewOne(t *testing.T) {
	storage := Storage{DataDir: t.TempDir()}
	data, err := storage.Open(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if err := data.DB.Close(); err != nil {
		t.Fatal(err)
	}
	if err := os.Truncate(filepath.Join(storage.DataDir, store.SQLiteFile), 0); err != nil {
		t.Fatal(err)
	}
	// The second try would succeed if the first had written to the file.
	for range 2 {
		if _, err := storage.Open(t.Context()); err == nil || !strings.Contains(err.Error(), "restore it from a backup") {
			t.Fatalf("got %v", err)
		}
	}
}
