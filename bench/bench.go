package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/prometheus/procfs"
)

// repository is relative to bench/, where the command is run.
const repository = ".."

// bench is what the suites share.
type bench struct {
	*options
	dir      string
	wophost  string
	receiver *receiver
}

func openBench(ctx context.Context, o *options) (_ *bench, err error) {
	b := &bench{options: o, wophost: o.binary}
	if b.dir, err = os.MkdirTemp("", "wophost-bench-"); err != nil {
		return nil, err
	}
	if b.wophost == "" {
		b.wophost, err = b.build(ctx, repository, "./cmd/wophost")
	}
	if err == nil {
		b.receiver, err = openReceiver(b.dir)
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(b.dir))
	}
	return b, nil
}

func (b *bench) close() error { return errors.Join(b.receiver.close(), os.RemoveAll(b.dir)) }

// build compiles a command of the module in dir, once.
func (b *bench) build(ctx context.Context, dir, path string) (string, error) {
	binary := filepath.Join(b.dir, filepath.Base(path))
	if _, err := os.Stat(binary); err == nil {
		return binary, nil
	}
	log.Printf("building %s", path)
	_, err := output(exec.CommandContext(ctx, "go", "build", "-C", dir, "-o", binary, path))
	return binary, err
}

// describe prints the command and the hardware.
func (b *bench) describe(ctx context.Context) error {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return err
	}
	processors, cpuErr := proc.CPUInfo()
	memory, memoryErr := proc.Meminfo()
	load, loadErr := proc.LoadAvg()
	version, err := output(exec.CommandContext(ctx, b.wophost, "version"))
	if err := errors.Join(cpuErr, memoryErr, loadErr, err); err != nil {
		return err
	}
	fmt.Printf("`%s` on %s: %d cores (%s), %.0f GiB, load average %.1f at the start; %s.\n\n",
		strings.Join(append([]string{"go run ."}, os.Args[1:]...), " "), time.Now().Format(time.DateOnly),
		runtime.NumCPU(), processors[0].ModelName, float64(*memory.MemTotal)/(1<<20), load.Load1, version)
	return nil
}
