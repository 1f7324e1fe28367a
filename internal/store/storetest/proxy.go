package storetest

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/url"
	"sync"
	"testing"
)

// Proxy stands between hosts and PostgreSQL, as a network that a test can break.
type Proxy struct {
	// URL is the database's URL by way of the proxy.
	URL string

	server string

	mu sync.Mutex
	// current holds the faults of the connections made since the last Cut.
	current *faultSet
}

// faultSet is what goes wrong between one Cut and the next.
type faultSet struct {
	over context.Context
	end  context.CancelFunc

	dropsAnswers bool
	marker       []byte
	stalled      chan struct{}
	resumed      chan struct{}
}

// NewProxy relays connections to a database until the test ends.
func NewProxy(tb testing.TB, databaseURL string) *Proxy {
	tb.Helper()
	address, err := url.Parse(databaseURL)
	if err != nil {
		tb.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		tb.Fatal(err)
	}
	p := &Proxy{server: address.Host, current: newFaultSet()}
	address.Host = listener.Addr().String()
	p.URL = address.String()
	tb.Cleanup(func() {
		listener.Close()
		p.Cut()
	})
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.relay(client)
		}
	}()
	return p
}

func newFaultSet() *faultSet {
	over, end := context.WithCancel(context.Background())
	return &faultSet{over: over, end: end}
}

// Cut closes every connection. Those made afterwards work.
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.current.end()
	p.current = newFaultSet()
}

// LoseAnswers drops all that the server says until the next Cut. Statements
// still reach it, so a host cannot tell whether they committed.
func (p *Proxy) LoseAnswers() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.current.dropsAnswers = true
}

// StallCommit stops the next pipeline that holds marker just short of its
// commit, as if the host had been frozen there. stalled closes when it has.
func (p *Proxy) StallCommit(marker string) (stalled <-chan struct{}, resume func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	e := p.current
	e.marker, e.stalled, e.resumed = []byte(marker), make(chan struct{}), make(chan struct{})
	return e.stalled, func() { close(e.resumed) }
}

func (p *Proxy) relay(client net.Conn) {
	defer client.Close()
	server, err := net.Dial("tcp", p.server)
	if err != nil {
		return
	}
	defer server.Close()
	e, _ := p.faults(nil)
	open, closeBoth := context.WithCancel(e.over)
	pump := func(from net.Conn, to writerFunc) {
		_, _ = io.Copy(to, from) // however one side ends, so does the other
		closeBoth()
	}
	go pump(client, func(data []byte) (int, error) {
		e, stalls := p.faults(data)
		if !stalls {
			return server.Write(data)
		}
		const syncMessageBytes = 5
		sent, _ := server.Write(data[:len(data)-syncMessageBytes]) // the next write fails too
		close(e.stalled)
		select {
		case <-e.resumed:
		case <-open.Done():
		}
		rest, err := server.Write(data[sent:])
		return sent + rest, err
	})
	go pump(server, func(data []byte) (int, error) {
		if e, _ := p.faults(nil); e.dropsAnswers {
			return len(data), nil
		}
		return client.Write(data)
	})
	<-open.Done()
}

// faults gives those now in force, and whether sent is the pipeline to stall.
func (p *Proxy) faults(sent []byte) (e faultSet, stalls bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if stalls = p.current.marker != nil && bytes.Contains(sent, p.current.marker); stalls {
		p.current.marker = nil
	}
	return *p.current, stalls
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(data []byte) (int, error) { return f(data) }
