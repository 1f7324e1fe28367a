// Package mailtest is an SMTP server on loopback that keeps what it is sent.
package mailtest

import (
	"crypto/tls"
	"errors"
	"io"
	"log"
	"mime"
	"mime/multipart"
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
	// OAuth demands the login by XOAUTH2, with its password as the token.
	OAuth bool
}

// Server is a running SMTP server. It knows no address that ends in .invalid.
type Server struct {
	// URL is the value for --smtp-url.
	URL string

	options Options

	mu       sync.Mutex
	unread   []Message
	refusals int
	// arrived is closed and replaced with each message.
	arrived chan struct{}
}

// Message is an email as its reader would see it.
type Message struct {
	// From and To are the envelope's.
	From   string
	To     []string
	Header mail.Header
	// Body is the text part.
	Subject, Body, HTML string
	// Helo is the name that the sender gave itself.
	Helo    string
	OverTLS bool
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
	s := &Server{URL: address.String(), options: options, arrived: make(chan struct{})}
	server := smtp.NewServer(smtp.BackendFunc(func(conn *smtp.Conn) (smtp.Session, error) {
		_, overTLS := conn.TLSConnectionState()
		return &session{server: s, overTLS: overTLS, helo: conn.Hostname()}, nil
	}))
	server.TLSConfig, server.AllowInsecureAuth, server.ErrorLog = options.TLS, options.TLS == nil, log.New(io.Discard, "", 0)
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
	helo     string
	loggedIn bool
	message  Message
}

func (s *session) AuthMechanisms() []string {
	if s.server.options.OAuth {
		return []string{"XOAUTH2"}
	}
	return []string{sasl.Plain}
}

func (s *session) Auth(mechanism string) (sasl.Server, error) {
	switch {
	case !slices.Contains(s.AuthMechanisms(), mechanism):
		return nil, smtp.ErrAuthUnknownMechanism
	case mechanism == sasl.Plain:
		return sasl.NewPlainServer(func(_, user, password string) error { return s.logIn(user, password) }), nil
	}
	return xoauth2(s.logIn), nil
}

func (s *session) logIn(user, password string) error {
	if s.loggedIn = url.UserPassword(user, password).String() == s.server.options.Login.String(); !s.loggedIn {
		return errors.New("wrong login")
	}
	return nil
}

// xoauth2 reads the one response that Google and Microsoft document.
type xoauth2 func(user, token string) error

var xoauth2Response = regexp.MustCompile("^user=(.+)\x01auth=Bearer (.+)\x01\x01$")

func (logIn xoauth2) Next(response []byte) (challenge []byte, done bool, err error) {
	parts := xoauth2Response.FindStringSubmatch(string(response))
	if parts == nil {
		return nil, true, errors.New("not an XOAUTH2 response")
	}
	return nil, true, logIn(parts[1], parts[2])
}

func (s *session) Mail(from string, _ *smtp.MailOptions) error {
	if s.server.options.Login != nil && !s.loggedIn {
		return smtp.ErrAuthRequired
	}
	s.message = Message{From: from, OverTLS: s.overTLS, Helo: s.helo}
	return nil
}

func (s *session) Rcpt(to string, _ *smtp.RcptOptions) error {
	// Postfix, too, waits until now to refuse a sender.
	if strings.HasSuffix(s.message.From, ".invalid") {
		return &smtp.SMTPError{Code: 550, EnhancedCode: smtp.EnhancedCode{5, 1, 0}, Message: "sender address rejected"}
	}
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
	_, parameters, err := mime.ParseMediaType(parsed.Header.Get("Content-Type"))
	if err != nil {
		return err
	}
	parts := multipart.NewReader(parsed.Body, parameters["boundary"])
	for _, into := range []*string{&s.message.Body, &s.message.HTML} {
		part, err := parts.NextPart()
		if err != nil {
			return err
		}
		content, err := io.ReadAll(part)
		if err != nil {
			return err
		}
		*into = strings.ReplaceAll(string(content), "\r\n", "\n")
	}
	s.message.Header = parsed.Header
	if s.message.Subject, err = new(mime.WordDecoder).DecodeHeader(parsed.Header.Get("Subject")); err != nil {
		return err
	}
	return s.server.take(s.message)
}

func (s *session) Reset() {}

func (s *session) Logout() error { return nil }
