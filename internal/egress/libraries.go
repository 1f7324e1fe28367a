package egress

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
)

// RoundTrip is Do for a library that makes its own requests. A body that is cut is a *Failure.
func (c *Client) RoundTrip(use Use, r *http.Request) (*http.Response, error) {
	request := Request{Use: use, Method: r.Method, URL: r.URL.String(), Header: r.Header}
	if r.Body != nil {
		var err error
		request.Body, err = io.ReadAll(r.Body)
		if err = errors.Join(err, r.Body.Close()); err != nil {
			return nil, err
		}
	}
	response, err := c.Do(r.Context(), request)
	if err != nil {
		return nil, err
	}
	if response.Cut {
		return nil, &Failure{StageResponse, errors.New("the body broke off, or passed a limit")}
	}
	return &http.Response{StatusCode: response.Status, Header: response.Header, Body: io.NopCloser(bytes.NewReader(response.Body)), Request: r}, nil
}

// Dial judges a URL as Do does, and gives a connection to it for a WebSocket, with TLS if the URL is https.
func (c *Client) Dial(ctx context.Context, use Use, rawURL string) (net.Conn, error) {
	_, o, addresses, err := c.admit(ctx, use, rawURL)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, c.limits.Connect)
	defer cancel()
	conn, err := (&dial{checked: firstOfEachFamily(addresses), port: o.port}).open(ctx, c.dialer)
	if err != nil {
		return nil, &Failure{StageConnect, err}
	}
	if !o.secure {
		return conn, nil
	}
	name, _, _ := net.SplitHostPort(o.hostPort()) // it was joined by net.JoinHostPort
	secured := tls.Client(conn, &tls.Config{ServerName: name, RootCAs: c.transport.TLSClientConfig.RootCAs, MinVersion: tls.VersionTLS12})
	if err := secured.HandshakeContext(ctx); err != nil {
		conn.Close()
		return nil, &Failure{StageTLS, err}
	}
	return secured, nil
}
