package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/wophost/wophost/bench/peers/front"
)

// receiver is the HTTPS server that deliveries and workflows' calls go to.
type receiver struct {
	origin string
	// certificate is the file that a sender must trust.
	certificate string
	// calls answers the steps of the three-calls workflow.
	calls *endpoint

	listener  net.Listener
	endpoints sync.Map
}

type endpoint struct {
	url      string
	secret   string
	handle   fasthttp.RequestHandler
	received atomic.Int64
}

func openReceiver(dir string) (*receiver, error) {
	r := &receiver{certificate: filepath.Join(dir, "receiver.pem")}
	certificate, err := selfSign(r.certificate)
	if err != nil {
		return nil, err
	}
	if r.listener, err = tls.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: []tls.Certificate{certificate}}); err != nil {
		return nil, err
	}
	r.origin = "https://" + r.listener.Addr().String()
	r.calls = r.open("", func(c *fasthttp.RequestCtx) { c.SuccessString("application/json", `{"ok":true}`) })
	// Its log would report each connection that a stopping system drops.
	server := &fasthttp.Server{Handler: r.serve, NoDefaultServerHeader: true, Logger: log.New(io.Discard, "", 0)}
	go server.Serve(r.listener) //nolint:errcheck // it returns when the listener is closed
	return r, nil
}

func (r *receiver) close() error { return r.listener.Close() }

// open adds an endpoint. With a secret, it refuses whatever that did not sign.
func (r *receiver) open(secret string, handle fasthttp.RequestHandler) *endpoint {
	path := "/" + rand.Text()
	e := &endpoint{url: r.origin + path, secret: secret, handle: handle}
	r.endpoints.Store(path, e)
	return e
}

func acknowledge(c *fasthttp.RequestCtx) { c.SetStatusCode(http.StatusNoContent) }

func (r *receiver) serve(c *fasthttp.RequestCtx) {
	name, _ := splitEndpoint(c)
	found, ok := r.endpoints.Load(name)
	if !ok {
		c.NotFound()
		return
	}
	e := found.(*endpoint)
	if e.secret != "" && !signedBy(e.secret, c) {
		c.SetStatusCode(http.StatusUnauthorized)
		return
	}
	e.received.Add(1)
	e.handle(c)
}

// splitEndpoint cuts a request's path after its first segment, which names the endpoint.
func splitEndpoint(c *fasthttp.RequestCtx) (name, rest string) {
	path := string(c.RequestURI())
	first, _, _ := strings.Cut(strings.TrimPrefix(path, "/"), "/")
	return "/" + first, strings.TrimPrefix(path, "/"+first)
}

func signedBy(secret string, c *fasthttp.RequestCtx) bool {
	header := &c.Request.Header
	return string(header.Peek("OpenWOP-Signature")) == front.Signature(secret, header.Peek("OpenWOP-Timestamp"), c.PostBody())
}

func selfSign(file string) (tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	template := &x509.Certificate{
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(0, 0, 7), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return tls.Certificate{}, err
	}
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key},
		os.WriteFile(file, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), 0o600)
}
