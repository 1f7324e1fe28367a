package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/wophost/wophost/internal/hosttest"
)

// terminal runs the real binary with some environment entries.
type terminal struct {
	t     *testing.T
	env   []string
	stdin string
}

func terminalOf(t *testing.T, c *hosttest.Client) terminal {
	return terminal{t: t, env: []string{"WOPHOST_URL=" + c.URL, "WOPHOST_KEY=" + c.Key}}
}

// job is a command that has started.
type job struct {
	*exec.Cmd
	t              *testing.T
	stdout, stderr hosttest.Output
	exited         chan struct{}
}

func (term terminal) start(args ...string) *job {
	term.t.Helper()
	command := hosttest.Command(term.t, args...)
	command.Env, command.Dir = append(command.Env, term.env...), term.t.TempDir()
	command.Stdin = strings.NewReader(term.stdin)
	return startJob(term.t, command)
}

func startJob(t *testing.T, command *exec.Cmd) *job {
	t.Helper()
	j := &job{Cmd: command, t: t, exited: make(chan struct{})}
	j.Stdout, j.Stderr = &j.stdout, &j.stderr
	if err := j.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		_ = j.Wait() // wantExit reads the code
		close(j.exited)
	}()
	t.Cleanup(func() { <-j.exited })
	return j
}

// ok gives what a command that must succeed prints on stdout.
func (term terminal) ok(args ...string) string {
	term.t.Helper()
	return strings.TrimSpace(term.start(args...).wantExit(0).stdout.String())
}

func (term terminal) json(args ...string) hosttest.JSON {
	term.t.Helper()
	return hosttest.JSON(term.ok(append(args, "--json")...))
}

func (j *job) output() string { return j.stdout.String() + j.stderr.String() }

func (j *job) wantExit(code int, texts ...string) *job {
	j.t.Helper()
	select {
	case <-j.exited:
	case <-time.After(2 * hosttest.Patience):
		j.t.Fatalf("%v is still running:\n%s", j.Args[1:], j.output())
	}
	if got := j.ProcessState.ExitCode(); got != code {
		j.t.Fatalf("%v exited %d, want %d:\n%s", j.Args[1:], got, code, j.output())
	}
	wantHolds(j.t, j.output(), texts...)
	return j
}

// await waits for output that matches, and gives the last group.
func (j *job) await(pattern string) string {
	j.t.Helper()
	var found []string
	hosttest.Eventually(j.t, "output that matches "+pattern, func() bool {
		found = regexp.MustCompile(pattern).FindStringSubmatch(j.output())
		return found != nil
	})
	return found[len(found)-1]
}

func wantHolds(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("want %q in:\n%s", part, text)
		}
	}
}

func wantLacks(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("do not want %q in:\n%s", part, text)
		}
	}
}

// shell runs a script as a reader of the manual would, with wophost on PATH.
func shell(t *testing.T, script string) *job {
	t.Helper()
	for _, program := range []string{"bash", "curl", "openssl"} {
		if _, err := exec.LookPath(program); err != nil && os.Getenv("CI") == "" {
			t.Skip(err)
		}
	}
	wophost := hosttest.Command(t)
	command := exec.CommandContext(t.Context(), "bash", "-euo", "pipefail", "-c", script)
	command.Env = append(wophost.Env, "no_proxy=*", "PATH="+filepath.Dir(wophost.Path)+string(os.PathListSeparator)+os.Getenv("PATH"))
	command.Dir = t.TempDir()
	// A script that is cut short gets to run its traps.
	command.Cancel = func() error { return command.Process.Signal(syscall.SIGTERM) }
	command.WaitDelay = hosttest.Patience
	return startJob(t, command)
}

func readText(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}
