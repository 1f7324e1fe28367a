package storetest

import (
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

// PgBouncer puts the real pooler, with its default pool size, in front of a
// database until the test ends, and returns the URL that leads through it.
// Without the program it skips the test, or fails it in CI.
func PgBouncer(tb testing.TB, databaseURL, poolMode string) string {
	tb.Helper()
	check := func(err error) {
		tb.Helper()
		if err != nil {
			tb.Fatal(err)
		}
	}
	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		// Debian keeps it off an ordinary user's PATH.
		program, err = exec.LookPath("/usr/sbin/pgbouncer")
	}
	if err != nil && os.Getenv("CI") == "" {
		tb.Skip(err)
	}
	check(err)
	address, err := url.Parse(databaseURL)
	check(err)
	port, err := freePort()
	check(err)
	settings := filepath.Join(tb.TempDir(), "pgbouncer.ini")
	check(os.WriteFile(settings, fmt.Appendf(nil, `[databases]
* = host=%s port=%s user=%s
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %s
unix_socket_dir =
auth_type = any
pool_mode = %s
`, address.Hostname(), address.Port(), address.User.Username(), port, poolMode), 0o600))

	args := []string{settings}
	if os.Geteuid() == 0 {
		args = append(args, "--user", unprivilegedUser)
	}
	command := exec.CommandContext(tb.Context(), program, args...)
	check(command.Start())
	tb.Cleanup(func() { _ = command.Wait() }) // the test's end has killed it

	address.Host = "127.0.0.1:" + port
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(5 * time.Millisecond) {
		conn, err := net.Dial("tcp", address.Host)
		if err == nil {
			check(conn.Close())
			return address.String()
		}
		if time.Now().After(deadline) {
			check(err)
		}
	}
}
