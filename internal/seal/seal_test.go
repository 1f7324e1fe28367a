package seal_test

import (
	"bytes"
	"encoding/base64"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/seal"
	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/store/storetest"
)

func TestSealedValueOpensOnlyUnderItsKeyAndLabel(t *testing.T) {
	key, secret := seal.NewKey([32]byte{1}), []byte("correct horse")
	sealed := key.Seal("secret acme", secret)
	if plain, err := key.Open("secret acme", sealed); err != nil || !bytes.Equal(plain, secret) || bytes.Contains(sealed, secret) {
		t.Fatalf("got %q, %v", plain, err)
	}
	if _, err := key.Open("secret other", sealed); err == nil {
		t.Error("opened under another label")
	}
	if _, err := seal.NewKey([32]byte{2}).Open("secret acme", sealed); err == nil {
		t.Error("opened under another key")
	}
}

func TestCursorBelongsToOneList(t *testing.T) {
	key := seal.NewKey([32]byte{1})
	cursor := key.Cursor("runs acme", 42)
	if position, err := key.Position("runs acme", cursor); position != 42 || err != nil {
		t.Errorf("got %d, %v", position, err)
	}
	for _, bad := range []string{cursor, "made-up", "!"} {
		if _, err := key.Position("runs other", bad); !fault.Is(err, fault.Validation) {
			t.Errorf("%q: %v", bad, err)
		}
	}
}

func TestWrongOrMissingMasterKeyIsRefused(t *testing.T) {
	dir, ctx := t.TempDir(), t.Context()
	db := storetest.OpenWith(t, store.Options{DataDir: dir})
	first, err := seal.Load(ctx, db, seal.Source{DataDir: dir}, nil)
	if err != nil {
		t.Fatal(err)
	}
	if again, err := seal.Load(ctx, db, seal.Source{DataDir: dir}, nil); err != nil || !bytes.Equal(again.Derive("x"), first.Derive("x")) {
		t.Fatalf("the key changed: %v", err)
	}
	if err := os.Remove(filepath.Join(dir, seal.KeyFile)); err != nil {
		t.Fatal(err)
	}
	for given, want := range map[string]string{
		"":      "is missing",
		"short": "32 bytes",
		base64.StdEncoding.EncodeToString(make([]byte, 32)): "is not the master key",
	} {
		if _, err := seal.Load(ctx, db, seal.Source{DataDir: dir, Given: given}, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("key %q: %v", given, err)
		}
	}
}
