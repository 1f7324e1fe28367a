// Package repotest tells tests where the repository's files are.
package repotest

import (
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"github.com/wophost/wophost/internal/must"
)

// Asked of the go command, since a build with -trimpath does not know its own source folder.
var root = sync.OnceValue(func() string {
	return filepath.Dir(strings.TrimSpace(string(must.Get(exec.Command("go", "env", "GOMOD").Output()))))
})

// Path gives the absolute path of a file, named from the top folder of the repository.
func Path(elements ...string) string {
	return filepath.Join(append([]string{root()}, elements...)...)
}
