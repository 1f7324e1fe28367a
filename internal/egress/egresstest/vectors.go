package egresstest

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

// Vector is a URL and its verdict at registration under the default settings.
// Many are real addresses: judge them, never connect to them.
type Vector struct {
	URL    string
	Accept bool
}

// Vectors reads the set kept beside the repository, and skips the test without it.
func Vectors(t testing.TB) []Vector {
	t.Helper()
	_, here, _, _ := runtime.Caller(0)
	text, err := os.ReadFile(filepath.Join(filepath.Dir(here), "../../../../shared/egress/vectors.tsv"))
	if errors.Is(err, fs.ErrNotExist) {
		t.Skip("the URL vectors are not beside the repository")
	}
	if err != nil {
		t.Fatal(err)
	}
	var vectors []Vector
	for _, line := range strings.Split(strings.TrimSpace(string(text)), "\n")[1:] {
		fields := strings.Split(line, "\t")
		vectors = append(vectors, Vector{URL: fields[0], Accept: fields[1] == "accept"})
	}
	if len(vectors) == 0 {
		t.Fatal("the file of URL vectors is empty")
	}
	return vectors
}
