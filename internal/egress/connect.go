package egress

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"time"

	"github.com/wophost/wophost/internal/textfile"
)

// maxDials bounds the addresses of each family tried in one attempt, and the
// shares that the connect timeout is cut into.
const maxDials = 4

// A tenant's calls may need hundreds of connections at once, whose handshakes would fill every
// processor. So a few begin at a time. One that takes longer than handshakeTurn is waiting for the network.
const (
	tenantHandshakes = 4
	handshakeTurn    = 4 * time.Millisecond
)

// dial tells the transport's dialer where it may connect, and learns where it did.
type dial struct {
	checked []Judged
	port    uint16
	reached netip.Addr
}

type dialKey struct{}

// newTransport makes a transport that is used only to open connections.
// Its RoundTrip would pool by name, and would silently resend a GET, or any
// request with an Idempotency-Key, when a reused connection broke.
func newTransport(dialer Dialer, roots *x509.CertPool) *http.Transport {
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	protocols.SetHTTP2(true)
	return &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return ctx.Value(dialKey{}).(*dial).open(ctx, dialer)
		},
		TLSClientConfig: &tls.Config{
			RootCAs:            roots,
			MinVersion:         tls.VersionTLS12,
			ClientSessionCache: tls.NewLRUClientSessionCache(maxIdle),
		},
		Protocols:              &protocols,
		DisableCompression:     true,
		MaxResponseHeaderBytes: maxHeaderBytes,
		// A request of a usual size, such as a notice with its artifact, then leaves in one write.
		WriteBufferSize: 8 << 10,
	}
}

// loadRoots gives nil without files, which leaves the system's roots to be
// loaded on first use.
func loadRoots(files []string) (*x509.CertPool, error) {
	if len(files) == 0 {
		return nil, nil
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		return nil, fmt.Errorf("egress: load the system's root certificates: %w", err)
	}
	for _, file := range files {
		pem, err := textfile.Read(file)
		if err != nil {
			return nil, fmt.Errorf("egress CA file: %w", err)
		}
		if !roots.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("egress CA file %s holds no PEM certificate", file)
		}
	}
	return roots, nil
}

// connect gives a connection to one of the addresses just checked.
func (c *Client) connect(ctx context.Context, tenant string, o origin, checked []Judged, timeout time.Duration) (*conn, error) {
	for _, j := range checked {
		if idle := c.pool.take(route{o, j.Addr}); idle != nil {
			return idle, nil
		}
	}
	if err := c.connecting.Acquire(ctx, tenant, 1); err != nil {
		return nil, &Failure{StageConnect, err}
	}
	endTurn := sync.OnceFunc(func() { c.connecting.Release(tenant, 1) })
	time.AfterFunc(handshakeTurn, endTurn)
	defer endTurn()
	d := &dial{checked: firstOfEachFamily(checked), port: o.port}
	ctx, cancel := context.WithTimeout(context.WithValue(ctx, dialKey{}, d), timeout)
	defer cancel()
	// The transport takes the name for SNI and the certificate from this address.
	opened, err := c.transport.NewClientConn(ctx, o.scheme(), o.hostPort())
	switch {
	case err == nil:
		return &conn{ClientConn: opened, route: route{o, d.reached}}, nil
	case d.reached.IsValid():
		return nil, &Failure{StageTLS, err}
	}
	return nil, &Failure{StageConnect, err}
}

// firstOfEachFamily keeps IPv6 in reach of a machine without IPv4, however many
// IPv4 addresses come before it.
func firstOfEachFamily(checked []Judged) (kept []Judged) {
	counts := map[bool]int{}
	for _, j := range checked {
		if counts[j.Addr.Is4()]++; counts[j.Addr.Is4()] <= maxDials {
			kept = append(kept, j)
		}
	}
	return kept
}

// open tries the addresses in order, each with a share of the time left.
func (d *dial) open(ctx context.Context, dialer Dialer) (net.Conn, error) {
	deadline, _ := ctx.Deadline()
	var failures error
	for i, j := range d.checked {
		share, cancel := context.WithTimeout(ctx, time.Until(deadline)/time.Duration(min(len(d.checked)-i, maxDials)))
		opened, err := dialer.DialContext(share, "tcp", netip.AddrPortFrom(j.Addr, d.port).String())
		cancel()
		if err == nil {
			d.reached = j.Addr
			return opened, nil
		}
		failures = errors.Join(failures, err)
	}
	return nil, failures
}
