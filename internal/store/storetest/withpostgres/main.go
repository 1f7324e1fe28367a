// Command withpostgres runs a command, usually go test, against a throwaway
// PostgreSQL server. Without PostgreSQL it says what it skipped, or fails in CI.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"

	"github.com/wophost/wophost/internal/store/storetest"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "withpostgres:", err)
		os.Exit(1)
	}
}

func run(line []string) error {
	if len(line) == 0 {
		return errors.New("usage: withpostgres COMMAND [ARGUMENT...]")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// These tests never cut the server's power, so its own syncs only cost time.
	server, err := storetest.StartPostgres("fsync=off", "full_page_writes=off", "wal_level=minimal", "max_wal_senders=0")
	if errors.Is(err, storetest.ErrNoPostgres) && os.Getenv("CI") == "" {
		fmt.Printf("SKIPPED on PostgreSQL: %s\n  %v\n", strings.Join(line, " "), err)
		return nil
	}
	if err != nil {
		return err
	}
	command := exec.CommandContext(ctx, line[0], line[1:]...)
	command.Env = append(os.Environ(), storetest.ServerVariable+"="+server.URL)
	command.Stdout, command.Stderr = os.Stdout, os.Stderr
	return errors.Join(command.Run(), server.Remove())
}
