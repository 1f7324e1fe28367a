// Package mailtest is an SMTP server on loopback that keeps what it is sent.
package mailtest

import (
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"mime"
	"mime/quotedprintable"
	"net"
	"net/mail"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"
)

// Options make the server stricter. The zero value takes any mail in the clear.
type Options struct {
	// TLS turns on STARTTLS or, with Implicit, TLS from the first byte.
	TLS      *tls.Config
	Implicit bool
	// Login, when set, is demanded.
	Login *url.Userinfo
}

// Server is a running SMTP server. It knows no address that ends in .invalid.
type Server struct {
	// URL is the value for --smtp-url.
	URL string

	login *url.Userinfo

	mu       sync.Mutex
	unread   []Message
	refusals int
	// arrived is closed and replaced with each message.
	arrived chan struct{}
}

// Message is an email as its reader would see it.
type Message struct {
	// From and To are the envelope's.
	From          string
	To            []string
	Header        mail.Header
	Subject, Body string
	OverTLS       bool
}

var approvalLink = regexp.MustCompile(`https?://\S+/approve/(\S+)`)

// Link returns the first approval link in the body, and its token.
func (m Message) Link() (link, token string) {
	if found := approvalLink.FindStringSubmatch(m.Body); found != nil {
		return found[0], found[1]
	}
	return "", ""
}

// Start runs a server that takes any mail until the test ends.
func Start(tb testing.TB) *Server {
	tb.Helper()
	return StartWith(tb, Options{})
}

// StartWith runs a server until the test ends.
func StartWith(tb testing.TB, options Options) *Server {
	tb.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		tb.Fatal(err)
	}
	address := url.URL{Scheme: "smtp", User: options.Login, Host: listener.Addr().String()}
	if options.Implicit {
		address.Scheme, listener = "smtps", tls.NewListener(listener, options.TLS)
	}
	s := &Server{URL: address.String(), login: options.Login, arrived: make(chan struct{})}
	server := smtp.NewServer(smtp.BackendFunc(func(conn *smtp.Conn) (smtp.Session, error) {
		_, overTLS := conn.TLSConnectionState()
		return &session{server: s, overTLS: overTLS}, nil
	}))
	server.TLSConfig, server.AllowInsecureAuth, server.ErrorLog = options.TLS, true, log.New(io.Discard, "", 0)
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(listener) })
	tb.Cleanup(func() {
		// The server does not know of the listener until Serve has begun.
		listener.Close()
		serving.Wait()
		server.Close()
	})
	return s
}

// Next waits for the oldest unread message to the address, and marks it read.
func (s *Server) Next(tb testing.TB, to string) Message {
	tb.Helper()
	timeout := time.After(30 * time.Second)
	for {
		s.mu.Lock()
		at := slices.IndexFunc(s.unread, func(m Message) bool { return slices.Contains(m.To, to) })
		if at >= 0 {
			defer s.mu.Unlock()
			message := s.unread[at]
			s.unread = slices.Delete(s.unread, at, at+1)
			return message
		}
		arrived := s.arrived
		s.mu.Unlock()
		select {
		case <-arrived:
		case <-timeout:
			tb.Fatalf("no mail arrived for %s", to)
		}
	}
}

// Unread returns the messages that Next has not.
func (s *Server) Unread() []Message {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.unread)
}

// Refuse answers the next n messages with a temporary failure.
func (s *Server) Refuse(n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refusals = n
}

func (s *Server) take(message Message) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.refusals > 0 {
		s.refusals--
		return &smtp.SMTPError{Code: 451, Message: "try again later"}
	}
	s.unread = append(s.unread, message)
	close(s.arrived)
	s.arrived = make(chan struct{})
	return nil
}

type session struct {
	server   *Server
	overTLS  bool
	loggedIn bool
	message  Message
}

func (s *session) AuthMechanisms() []string { return []string{sasl.Plain} }

func (s *session) Auth(string) (sasl.Server, error) {
	return sasl.NewPlainServer(func(_, user, password string) error {
		if s.loggedIn = url.UserPassword(user, password).String() == s.server.login.String(); !s.loggedIn {
			return errors.New("wrong login")
		}
		return nil
	}), nil
}

func (s *session) Mail(from string, _ *smtp.MailOptions) error {
	if s.server.login != nil && !s.loggedIn {
		return smtp.ErrAuthRequired
	}
	s.message = Message{From: from, OverTLS: s.overTLS}
	return nil
}

func (s *session) Rcpt(to string, _ *smtp.RcptOptions) error {
	if strings.HasSuffix(to, ".invalid") {
		return &smtp.SMTPError{Code: 550, EnhancedCode: smtp.EnhancedCode{5, 1, 1}, Message: "no such user"}
	}
	s.message.To = append(s.message.To, to)
	return nil
}

func (s *session) Data(r io.Reader) error {
	parsed, err := mail.ReadMessage(r)
	if err != nil {
		return err
	}
	body, err := io.ReadAll(quotedprintable.NewReader(parsed.Body))
	if err != nil {
		return err
	}
	s.message.Header, s.message.Body = parsed.Header, string(bytes.ReplaceAll(body, []byte("\r\n"), []byte("\n")))
	if s.message.Subject, err = new(mime.WordDecoder).DecodeHeader(parsed.Header.Get("Subject")); err != nil {
		return err
	}
	return s.server.take(s.message)
}

func (s *session) Reset() {}

func (s *session) Logout() error { return nil }
