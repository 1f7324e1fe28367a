package egress

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
)

// proxy is a Dialer that tunnels through an HTTP proxy. The CONNECT names the
// address that the guard judged, so the proxy never looks a tenant's name up.
// net/http's own proxy support would hand it the name.
type proxy struct {
	dialer        Dialer
	address       string
	tls           *tls.Config
	authorization string
	onFailure     func(error)
}

func newProxy(o Options, roots *x509.CertPool) (*proxy, error) {
	// The URL may hold a password, so no error quotes it.
	u, err := url.Parse(o.Proxy)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.Path != "" && u.Path != "/" || u.RawQuery != "" {
		return nil, errors.New("the egress proxy must be a URL such as http://proxy.corp.example:3128 or https://user:password@proxy.corp.example")
	}
	p, port := &proxy{dialer: o.Dialer, onFailure: o.OnProxyFailure}, "80"
	if u.Scheme == "https" {
		p.tls, port = &tls.Config{ServerName: u.Hostname(), RootCAs: roots, MinVersion: tls.VersionTLS12}, "443"
	}
	p.address = net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), port))
	if u.User != nil {
		password, _ := u.User.Password()
		p.authorization = "Basic " + base64.StdEncoding.EncodeToString([]byte(u.User.Username()+":"+password))
	}
	return p, nil
}

func (p *proxy) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := p.dialer.DialContext(ctx, network, p.address)
	if err == nil {
		conn, err = p.tunnel(ctx, conn, address)
	}
	if err == nil {
		return conn, nil
	}
	err = fmt.Errorf("connect to %s through the proxy %s: %w", address, p.address, err)
	if p.onFailure != nil && !errors.Is(ctx.Err(), context.Canceled) {
		p.onFailure(err)
	}
	return nil, err
}

// tunnel closes raw if it fails.
func (p *proxy) tunnel(ctx context.Context, raw net.Conn, address string) (net.Conn, error) {
	conn := raw
	if p.tls != nil {
		conn = tls.Client(raw, p.tls)
	}
	keepOpen := context.AfterFunc(ctx, func() { raw.Close() })
	err := p.connect(conn, address)
	if !keepOpen() {
		return nil, ctx.Err()
	}
	if err != nil {
		raw.Close()
		return nil, err
	}
	// net/http would take a *tls.Conn for the receiver's own TLS.
	return struct{ net.Conn }{conn}, nil
}

func (p *proxy) connect(conn net.Conn, address string) error {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: address}, Host: address, Header: http.Header{"User-Agent": {userAgent}}}
	if p.authorization != "" {
		request.Header.Set("Proxy-Authorization", p.authorization)
	}
	if err := request.Write(conn); err != nil {
		return err
	}
	// Nothing is lost to the buffer: neither TLS nor HTTP has the receiver speak first.
	response, err := http.ReadResponse(bufio.NewReader(io.LimitReader(conn, maxHeaderBytes)), request) //nolint:bodyclose // the body is the tunnel
	if err == nil && response.StatusCode/100 != 2 {
		err = fmt.Errorf("the proxy answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	return err
}
