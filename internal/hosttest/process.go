package hosttest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/gofrs/flock"

	"github.com/wophost/wophost/internal/host"
	"github.com/wophost/wophost/internal/repotest"
	"github.com/wophost/wophost/internal/store/storetest"
)

// BinaryVariable names the environment variable that puts another binary, such as a release, in this build's place.
const BinaryVariable = "WOPHOST_TEST_BINARY"

// Every test package shares one binary, which go build leaves alone when it is up to date.
var build = sync.OnceValues(func() (string, error) {
	if other := os.Getenv(BinaryVariable); other != "" {
		return other, nil
	}
	dir := repotest.Path("bin", "test")
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return "", err
	}
	building := flock.New(filepath.Join(dir, "build.lock"))
	if err := building.Lock(); err != nil {
		return "", err
	}
	defer building.Close()
	command := exec.Command("go", "build", "-buildvcs=false", "-o", dir, "./cmd/wophost")
	command.Dir = repotest.Path()
	if output, err := command.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build wophost: %w\n%s", err, output)
	}
	return exec.LookPath(filepath.Join(dir, "wophost"))
})

// Binary builds wophost and gives its path.
func Binary(tb testing.TB) string {
	tb.Helper()
	path, err := build()
	if err != nil {
		tb.Fatal(err)
	}
	return path
}

// Command prepares a wophost command that sees none of the developer's own
// settings, and is killed when the test ends.
func Command(tb testing.TB, args ...string) *exec.Cmd {
	tb.Helper()
	command := exec.CommandContext(tb.Context(), Binary(tb), args...)
	command.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "WOPHOST_") })
	return command
}

// Env gives the environment entries that point a command at the host's data.
func (in *Instance) Env() []string {
	return []string{
		"WOPHOST_DATA_DIR=" + in.Storage.DataDir,
		"WOPHOST_DATABASE_URL=" + in.Storage.DatabaseURL,
		"WOPHOST_MASTER_KEY=" + in.Storage.MasterKey,
	}
}

// Process is a real `wophost serve`. It has the system's resolver and dialer,
// so give it only loopback addresses to deliver to.
type Process struct {
	Instance
	// Args follow "serve". They may be changed before Restart.
	Args []string

	command *exec.Cmd
	exited  chan struct{}
}

// StartProcess serves from new storage until the test ends, with the default
// settings except for args and a free loopback port.
func StartProcess(tb testing.TB, args ...string) *Process {
	tb.Helper()
	return StartProcessOn(tb, storageOf(storetest.Options(tb)), args...)
}

// StartProcessOn is StartProcess on given storage, such as another host's.
func StartProcessOn(tb testing.TB, storage host.Storage, args ...string) *Process {
	tb.Helper()
	p := &Process{Instance: Instance{URL: "http://127.0.0.1:0", Storage: storage, tb: tb}, Args: args}
	p.showLogsOnFailure()
	tb.Cleanup(p.Kill)
	p.Restart()
	return p
}

var listening = regexp.MustCompile(`listening on (https?://\S+)\n`)

// Restart kills the process if it is running, and starts it on the same address and data.
func (p *Process) Restart() {
	p.tb.Helper()
	p.Kill()
	_, address, _ := strings.Cut(p.URL, "://")
	command := Command(p.tb, append([]string{"serve", "--listen", address}, p.Args...)...)
	command.Env = append(command.Env, p.Env()...)
	command.Stdout, command.Stderr = &p.output, &p.output
	earlier := len(p.Logs())
	if err := command.Start(); err != nil {
		p.tb.Fatal(err)
	}
	exited := make(chan struct{})
	p.command, p.exited = command, exited
	go func() {
		_ = command.Wait() // Stop reads the exit code
		close(exited)
	}()
	Eventually(p.tb, "wophost to listen", func() bool {
		select {
		case <-exited:
			p.tb.Fatalf("wophost serve ended: %v", command.ProcessState)
		default:
		}
		found := listening.FindStringSubmatch(p.Logs()[earlier:])
		if found != nil {
			p.URL = found[1]
		}
		return found != nil
	})
}

// PID gives the id of the latest process.
func (p *Process) PID() int { return p.command.Process.Pid }

// Signal sends a signal to the running process.
func (p *Process) Signal(signal os.Signal) {
	p.tb.Helper()
	if err := p.command.Process.Signal(signal); err != nil {
		p.tb.Error(err)
	}
}

// Kill is kill -9. It returns once the process is gone.
func (p *Process) Kill() {
	if p.command != nil {
		_ = p.command.Process.Kill() // it may have ended already
		<-p.exited
	}
}

// Stop sends SIGTERM and gives the exit code.
func (p *Process) Stop() int {
	p.tb.Helper()
	p.Signal(syscall.SIGTERM)
	<-p.exited
	return p.command.ProcessState.ExitCode()
}
