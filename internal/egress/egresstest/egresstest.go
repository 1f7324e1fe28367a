// Package egresstest has a resolver and a dialer with which no test can look a
// name up or send a packet off loopback, even if the guard is broken.
package egresstest

import (
	"context"
	"encoding/pem"
	"errors"
	"net"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
)

// Resolver answers from a table. The zero value knows no name.
type Resolver struct {
	mu    sync.Mutex
	names map[string][]netip.Addr
}

// Set replaces a name's addresses.
func (r *Resolver) Set(name string, addrs ...string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.names == nil {
		r.names = map[string][]netip.Addr{}
	}
	r.names[name] = nil
	for _, addr := range addrs {
		r.names[name] = append(r.names[name], netip.MustParseAddr(addr))
	}
}

func (r *Resolver) LookupNetIP(_ context.Context, _, name string) ([]netip.Addr, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	addrs, known := r.names[name]
	if !known {
		return nil, &net.DNSError{Err: "no such host", Name: name, IsNotFound: true}
	}
	return addrs, nil
}

// Dialer records every address it is asked for. The zero value connects to none.
type Dialer struct {
	// Loopback lets it connect to loopback addresses as they are.
	Loopback bool

	mu     sync.Mutex
	routes map[string]string
	dialed []string
}

// Route sends connections meant for address ("93.184.216.34:443") to a test server.
func (d *Dialer) Route(address string, server *httptest.Server) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.routes == nil {
		d.routes = map[string]string{}
	}
	d.routes[address] = server.Listener.Addr().String()
}

// Dialed lists the addresses asked for so far.
func (d *Dialer) Dialed() []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.dialed)
}

func (d *Dialer) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	d.mu.Lock()
	d.dialed = append(d.dialed, address)
	actual, routed := d.routes[address]
	d.mu.Unlock()
	if !routed {
		if to, err := netip.ParseAddrPort(address); err != nil || !d.Loopback || !to.Addr().IsLoopback() {
			return nil, errors.New("egresstest: no route to " + address)
		}
		actual = address
	}
	return new(net.Dialer).DialContext(ctx, network, actual)
}

// CAFile writes the certificate of a TLS test server to a file. It is valid for
// example.com, *.example.com, 127.0.0.1 and ::1.
func CAFile(t testing.TB, server *httptest.Server) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "ca.pem")
	block := &pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}
	if err := os.WriteFile(file, pem.EncodeToMemory(block), 0o600); err != nil {
		t.Fatal(err)
	}
	return file
}
