package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// patience bounds every wait for something that should happen.
const patience = 2 * time.Minute

// killAfter is how long a program has to obey SIGTERM.
const killAfter = 3 * time.Second

// process is a server that the benchmark started.
type process struct {
	name   string
	pid    int
	log    string
	cancel context.CancelFunc
	exited chan struct{}
}

// command leaves out the caller's variables for wophost and the peers, which would change the
// settings or point a client at another host.
func command(ctx context.Context, env []string, program string, args ...string) *exec.Cmd {
	c := exec.CommandContext(ctx, program, args...)
	c.Env = append(slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "WOPHOST_") || strings.HasPrefix(v, "DBOS_") || strings.HasPrefix(v, "TEMPORAL_") || strings.HasPrefix(v, "RESTATE_")
	}), env...)
	c.Cancel = func() error { return c.Process.Signal(syscall.SIGTERM) }
	c.WaitDelay = killAfter
	return c
}

func output(c *exec.Cmd) (string, error) {
	var complaint bytes.Buffer
	c.Stderr = &complaint
	text, err := c.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w: %.2000s", filepath.Base(c.Path), err, bytes.TrimSpace(complaint.Bytes()))
	}
	return strings.TrimSpace(string(text)), nil
}

// spawn starts a program that logs to a file in dir and ends with ctx.
func spawn(ctx context.Context, dir string, env []string, program string, args ...string) (*process, error) {
	file, err := os.CreateTemp(dir, "*.log")
	if err != nil {
		return nil, err
	}
	defer file.Close()
	ctx, cancel := context.WithCancel(ctx)
	c := command(ctx, env, program, args...)
	c.Stdout, c.Stderr = file, file
	if err := c.Start(); err != nil {
		cancel()
		return nil, err
	}
	p := &process{name: filepath.Base(program), pid: c.Process.Pid, log: file.Name(), cancel: cancel, exited: make(chan struct{})}
	go func() {
		_ = c.Wait() // an early exit shows in await, or as a failed request
		close(p.exited)
	}()
	return p, nil
}

func (p *process) stop() {
	p.cancel()
	<-p.exited
}

func (p *process) logged() string {
	text, _ := os.ReadFile(p.log) // spawn made it
	return string(text)
}

// await waits until ready says yes, and fails if the process ends first.
func (p *process) await(ctx context.Context, ready func() bool) error {
	return until(ctx, p.name+" to be ready", time.Millisecond, func() (bool, error) {
		select {
		case <-p.exited:
			return false, fmt.Errorf("%s exited: %.2000s", p.name, p.logged())
		default:
			return ready(), nil
		}
	})
}

func (p *process) awaitLog(ctx context.Context, text string) error {
	return p.await(ctx, func() bool { return strings.Contains(p.logged(), text) })
}

// until polls, for what another process gives no notice of.
func until(ctx context.Context, what string, gap time.Duration, done func() (bool, error)) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		if ok, err := done(); ok || err != nil {
			return err
		}
		if err := pause(ctx, gap); err != nil {
			return fmt.Errorf("waiting for %s: %w", what, err)
		}
	}
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}

func freeAddress() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}

// usage is a sum over processes. Sizes are in bytes.
type usage struct {
	rss uint64
	// peak is the highest RSS since the start.
	peak uint64
	// pss counts shared pages once, which PostgreSQL's many processes need.
	pss uint64
}

func usageOf(pids ...int) (sum usage, err error) {
	for _, pid := range pids {
		// A PostgreSQL backend may end at any moment.
		if err := sum.add(pid); err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ESRCH) {
			return sum, err
		}
	}
	return sum, nil
}

// cpuTime reads a process's CPU clock, which is finer than the ticks in /proc. It is 0 once the process has gone.
func cpuTime(pid int) time.Duration {
	const schedulerClock = 2 // as clock_getcpuclockid(3) spells it
	var spent unix.Timespec
	if unix.ClockGettime(int32(^pid<<3|schedulerClock), &spent) != nil {
		return 0
	}
	return time.Duration(spent.Nano())
}

// residentBytes is cheap enough to ask for often, which usageOf is not.
func residentBytes(pid int) (uint64, error) {
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return 0, err
	}
	status, err := proc.NewStatus()
	return status.VmRSS, err
}

func (u *usage) add(pid int) error {
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return err
	}
	status, statusErr := proc.NewStatus()
	maps, mapsErr := proc.ProcSMapsRollup()
	u.rss += status.VmRSS
	u.peak += status.VmHWM
	u.pss += maps.Pss
	return errors.Join(statusErr, mapsErr)
}
