// Package mail sends email through the operator's SMTP relay.
package mail

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	netmail "net/mail"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	gomail "github.com/wneessen/go-mail"
	"golang.org/x/oauth2"

	"github.com/wophost/wophost/internal/clip"
)

const (
	sendTimeout     = 30 * time.Second
	maxSubjectRunes = 150
)

// ErrNoSuchRecipient means that the relay knows the address to be bad, so trying again is no use.
var ErrNoSuchRecipient = errors.New("the recipient does not exist")

// badRecipientCodes are those of RFC 3463 and 7505 that blame the recipient. The rest of 5.1 may blame the sender.
var badRecipientCodes = []string{"5.1.1", "5.1.2", "5.1.3", "5.1.6", "5.1.10"}

// Options say how to reach the relay.
type Options struct {
	// URL is smtps://user:password@host:465 for TLS from the first byte, or
	// smtp://user:password@host:587 for STARTTLS. STARTTLS is required, unless
	// the host is loopback or the URL ends in ?tls=off.
	URL string
	// From is an address, with or without a display name.
	From string
	// CAFile is a PEM file of root certificates that replace the system's.
	CAFile string
	OAuth  OAuth
	// PublicURL gives the name by which this host introduces itself to the relay.
	PublicURL string
}

// Sender is safe for concurrent use.
type Sender struct {
	relay relay
	from  *netmail.Address
	tls   *tls.Config
	helo  string
	// tokens is nil unless the login is by OAuth.
	tokens oauth2.TokenSource
}

// Message is one email to one person. Any text is safe in its name and subject.
type Message struct {
	To, ToName, Subject string
	Letter
}

// New checks the options without connecting. Its errors never repeat the URL, which may hold a password.
func New(options Options) (*Sender, error) {
	relay, err := parseRelay(options.URL)
	if err != nil {
		return nil, err
	}
	from, err := netmail.ParseAddress(options.From)
	plain := false
	if err == nil {
		from.Address, plain = asciiAddress(from.Address)
	}
	if !plain {
		return nil, fmt.Errorf("the sender %q must be an address such as approvals@example.com or \"Approvals <approvals@example.com>\"", options.From)
	}
	s := &Sender{
		relay: relay, from: from, helo: heloName(options.PublicURL, from.Address),
		tls: &tls.Config{ServerName: relay.host, MinVersion: tls.VersionTLS12},
	}
	if options.CAFile != "" {
		roots, err := os.ReadFile(options.CAFile)
		if s.tls.RootCAs = x509.NewCertPool(); !s.tls.RootCAs.AppendCertsFromPEM(roots) {
			return nil, errors.Join(fmt.Errorf("--smtp-ca: no PEM certificate in %s", options.CAFile), err)
		}
	}
	s.tokens, err = options.OAuth.tokens(relay)
	return s, err
}

// heloName is a full domain name, which relays insist on and a container's own name is not.
func heloName(publicURL, sender string) string {
	if public, err := url.Parse(publicURL); err == nil && strings.Contains(public.Hostname(), ".") && net.ParseIP(public.Hostname()) == nil && isASCII(public.Host) {
		return public.Hostname()
	}
	return domainOf(sender)
}

// Send makes one attempt on a connection of its own.
func (s *Sender) Send(ctx context.Context, message Message) error {
	composed, err := s.compose(message)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	login, err := s.loginOptions()
	if err != nil {
		return err
	}
	client, err := gomail.NewClient(s.relay.host, append(s.connectOptions(ctx), login...)...)
	if err != nil {
		return err
	}
	session, err := client.DialToSMTPClientWithContext(ctx)
	if err != nil {
		return fmt.Errorf("reach the SMTP relay: %w", err)
	}
	// Once the relay has taken the message, a failed goodbye must not cause a second copy.
	defer func() { _ = client.CloseWithSMTPClient(session) }()
	err = client.SendWithSMTPClient(session, composed)
	// Other permanent refusals, such as "relaying denied", last only until the operator mends a setting.
	if refusal, ok := errors.AsType[*gomail.SendError](err); ok &&
		refusal.Reason == gomail.ErrSMTPRcptTo && slices.Contains(badRecipientCodes, refusal.EnhancedStatusCode()) {
		return fmt.Errorf("%w: %w", ErrNoSuchRecipient, err)
	}
	if err != nil {
		return fmt.Errorf("send through the SMTP relay: %w", err)
	}
	return nil
}

func (s *Sender) connectOptions(attempt context.Context) []gomail.Option {
	options := []gomail.Option{
		gomail.WithPort(s.relay.port),
		gomail.WithHELO(s.helo),
		gomail.WithTLSConfig(s.tls),
		gomail.WithTLSPolicy(gomail.NoTLS),
		gomail.WithoutNoop(),
		gomail.WithoutRset(),
		// go-mail ignores the context once connected, and leaves the connection
		// open when the greeting, STARTTLS or the login fails.
		gomail.WithDialContextFunc(func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(ctx, network, address)
			if err != nil {
				return nil, err
			}
			context.AfterFunc(attempt, func() { conn.Close() })
			if s.relay.security == implicitTLS {
				return tls.Client(conn, s.tls), nil
			}
			return conn, nil
		}),
	}
	switch {
	case s.relay.security == startTLS:
		options = append(options, gomail.WithTLSPolicy(gomail.TLSMandatory))
	case s.relay.security == local && (s.relay.user != "" || s.tokens != nil):
		// A local submission port takes a login only after STARTTLS, and its certificate is seldom for "localhost".
		options = append(options, gomail.WithTLSPolicy(gomail.TLSOpportunistic), gomail.WithTLSConfig(&tls.Config{InsecureSkipVerify: true}))
	}
	return options
}

func (s *Sender) loginOptions() ([]gomail.Option, error) {
	switch {
	case s.tokens != nil:
		token, err := accessToken(s.tokens)
		return []gomail.Option{
			gomail.WithUsername(cmp.Or(s.relay.user, s.from.Address)), gomail.WithPassword(token), gomail.WithSMTPAuth(gomail.SMTPAuthXOAUTH2),
		}, err
	case s.relay.user != "":
		return []gomail.Option{
			gomail.WithUsername(s.relay.user), gomail.WithPassword(s.relay.password),
			gomail.WithOpportunisticSMTPAuth(gomail.SMTPAuthPlain, gomail.SMTPAuthLogin),
		}, nil
	}
	return nil, nil
}

func (s *Sender) compose(message Message) (*gomail.Msg, error) {
	to, plain := asciiAddress(message.To)
	if !plain {
		return nil, errors.New("the recipient is not a plain email address")
	}
	msg := gomail.NewMsg(gomail.WithNoDefaultUserAgent())
	msg.FromMailAddress(s.from)
	msg.ToMailAddress(&netmail.Address{Name: headerText(message.ToName), Address: to})
	msg.Subject(headerText(message.Subject))
	// The default id would give away this machine's name.
	msg.SetMessageIDWithValue(rand.Text() + "@" + domainOf(s.from.Address))
	// These keep out-of-office replies, which quote the link, from being sent. The second is Exchange's.
	msg.SetGenHeader("Auto-Submitted", "auto-generated")
	msg.SetGenHeader("X-Auto-Response-Suppress", "OOF, AutoReply")
	html, err := message.html(message.ToName)
	msg.SetBodyString(gomail.TypeTextPlain, message.text(message.ToName))
	msg.AddAlternativeString(gomail.TypeTextHTML, html)
	return msg, err
}

// headerText makes one short line of text that a mail client shows as it is.
func headerText(text string) string {
	// "=?" would open an encoded word, which the client decodes into other text.
	return clip.Runes(strings.ReplaceAll(oneLine(text), "=?", "= ?"), maxSubjectRunes)
}
