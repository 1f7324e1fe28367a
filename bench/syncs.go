package main

import (
	"context"
	"os/exec"
	"regexp"
	"strconv"
)

var straceTotal = regexp.MustCompile(`(?m)^\s*(\d+) total$`)

func hasProgram(name string) bool {
	_, err := exec.LookPath(name)
	return err == nil
}

// syncsPerRun counts fsync and fdatasync in a system and its database while one
// client does a few runs. Tracing is slow, so nothing is timed meanwhile.
func (b *bench) syncsPerRun(ctx context.Context, t *target, w workload) (float64, error) {
	s := t.system
	pids, err := s.database.pids()
	if err != nil {
		return 0, err
	}
	pids = append(pids, s.pids()...)
	args := []string{"-f", "-c", "-U", "calls,name", "-e", "trace=fsync,fdatasync"}
	for _, pid := range pids {
		args = append(args, "-p", strconv.Itoa(pid))
	}
	tracer, err := spawn(ctx, s.dir, nil, "strace", args...)
	if err != nil {
		return 0, err
	}
	defer tracer.stop()
	// The system's own processes are attached last.
	attached := "Process " + strconv.Itoa(s.newest().pid) + " attached"
	if err := tracer.awaitLog(ctx, attached); err != nil {
		return 0, err
	}
	var count tally
	_, err = b.apply(ctx, t, &count, func(ctx context.Context) error {
		_, err := count.window(ctx, 0, 20)
		return err
	}, load{w, 1})
	if err != nil {
		return 0, err
	}
	tracer.stop()
	total := straceTotal.FindStringSubmatch(tracer.logged())
	if total == nil {
		return 0, nil // strace prints no table when it counted nothing
	}
	syncs, err := strconv.ParseFloat(total[1], 64)
	return syncs / float64(count.finished.Load()), err
}
