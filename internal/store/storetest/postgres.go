package storetest

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// ErrNoPostgres means that the server's programs are not installed.
var ErrNoPostgres = errors.New("PostgreSQL's initdb and pg_ctl are neither on PATH nor under /usr/lib/postgresql")

// Postgres is a throwaway server on loopback.
type Postgres struct {
	URL string

	programs string
	dir      string
	settings string
}

// RequirePostgres starts a server for a test that stops or restarts it. Without
// the programs it skips the test, or fails it in CI.
func RequirePostgres(tb testing.TB, settings ...string) *Postgres {
	tb.Helper()
	server, err := StartPostgres(settings...)
	if errors.Is(err, ErrNoPostgres) && os.Getenv("CI") == "" {
		tb.Skip(err)
	}
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() {
		if err := server.Remove(); err != nil {
			tb.Error(err)
		}
	})
	return server
}

// StartPostgres creates and starts a server with settings such as "fsync=off".
func StartPostgres(settings ...string) (*Postgres, error) {
	programs, err := findPrograms()
	if err != nil {
		return nil, err
	}
	port, err := freePort()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "wophost-postgres-")
	if err != nil {
		return nil, err
	}
	settings = append([]string{
		"port=" + port, "listen_addresses=127.0.0.1", "unix_socket_directories=''", "max_connections=400",
	}, settings...)
	p := &Postgres{
		URL:      "postgres://wophost@127.0.0.1:" + port + "/postgres?sslmode=disable",
		programs: programs,
		dir:      dir,
		settings: "-c " + strings.Join(settings, " -c "),
	}
	if err := p.create(); err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	return p, nil
}

func (p *Postgres) create() error {
	if os.Geteuid() == 0 {
		owner, err := user.Lookup(unprivilegedUser)
		if err != nil {
			return err
		}
		uid, err := strconv.Atoi(owner.Uid)
		if err != nil {
			return err
		}
		if err := os.Chown(p.dir, uid, -1); err != nil {
			return err
		}
	}
	if err := p.run("initdb", "--username=wophost", "--auth=trust", "--no-sync", "--encoding=UTF8", "--locale=C"); err != nil {
		return err
	}
	return p.Start()
}

// Start starts a stopped server and waits until it answers.
func (p *Postgres) Start() error {
	return p.run("pg_ctl", "start", "--wait", "--log", filepath.Join(p.dir, "server.log"), "--options", p.settings)
}

// Crash stops the server without a checkpoint, as a power cut would.
func (p *Postgres) Crash() error {
	return p.run("pg_ctl", "stop", "--wait", "--mode=immediate")
}

// Remove stops the server and deletes its data.
func (p *Postgres) Remove() error {
	var err error
	if p.run("pg_ctl", "status") == nil {
		err = p.Crash()
	}
	return errors.Join(err, os.RemoveAll(p.dir))
}

// PostgreSQL refuses to run as root.
const unprivilegedUser = "nobody"

func (p *Postgres) run(program string, args ...string) error {
	line := append([]string{filepath.Join(p.programs, program), "--pgdata", filepath.Join(p.dir, "data")}, args...)
	if os.Geteuid() == 0 {
		line = append([]string{"runuser", "--user", unprivilegedUser, "--"}, line...)
	}
	command := exec.Command(line[0], line[1:]...)
	command.Dir = p.dir
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", program, err, output)
	}
	return nil
}

func findPrograms() (string, error) {
	if initdb, err := exec.LookPath("initdb"); err == nil {
		initdb, err = filepath.EvalSymlinks(initdb)
		return filepath.Dir(initdb), err
	}
	// Debian keeps the server's programs off PATH.
	installed, err := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	if err != nil || len(installed) == 0 {
		return "", ErrNoPostgres
	}
	return filepath.Dir(installed[len(installed)-1]), nil
}

func freePort() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	_, port, err := net.SplitHostPort(listener.Addr().String())
	return port, errors.Join(err, listener.Close())
}
