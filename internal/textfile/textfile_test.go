package textfile_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/wophost/wophost/internal/textfile"
)

func TestTextIsTheSameHoweverItWasSaved(t *testing.T) {
	for name, saved := range map[string]string{"UTF-8": "Zoë", "Notepad": "\ufeffZoë", "PowerShell": "\xff\xfeZ\x00o\x00\xeb\x00"} {
		path := filepath.Join(t.TempDir(), "file")
		if err := os.WriteFile(path, []byte(saved), 0o600); err != nil {
			t.Fatal(err)
		}
		if text, err := textfile.Read(path); string(text) != "Zoë" || err != nil {
			t.Errorf("%s: %q, %v", name, text, err)
		}
	}
}
