// Package mail sends plain-text email through the operator's SMTP relay.
package mail

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	netmail "net/mail"
	"strings"
	"time"
	"unicode"

	gomail "github.com/wneessen/go-mail"

	"github.com/wophost/wophost/internal/clip"
)

const (
	sendTimeout     = 30 * time.Second
	maxSubjectRunes = 150
)

// ErrNoSuchRecipient means that the relay knows the address to be bad, so trying again is no use.
var ErrNoSuchRecipient = errors.New("the recipient does not exist")

// Options say how to reach the relay.
type Options struct {
	// URL is smtps://user:password@host:465 for TLS from the first byte, or
	// smtp://user:password@host:587 for STARTTLS. STARTTLS is required, unless
	// the host is loopback or the URL ends in ?tls=off.
	URL string
	// From is an address, with or without a display name.
	From string
	// Roots replaces the system's root certificates.
	Roots *x509.CertPool
}

// Sender is safe for concurrent use.
type Sender struct {
	relay relay
	from  *netmail.Address
	tls   *tls.Config
}

// Message is one email to one person. Any text is safe in any field but To.
type Message struct {
	To, ToName, Subject, Body string
}

// New checks the options without connecting. Its errors never repeat the URL, which may hold a password.
func New(options Options) (*Sender, error) {
	relay, err := parseRelay(options.URL)
	if err != nil {
		return nil, err
	}
	from, err := netmail.ParseAddress(options.From)
	if err != nil {
		return nil, fmt.Errorf("the sender %q must be an address such as approvals@example.com or \"Approvals <approvals@example.com>\"", options.From)
	}
	return &Sender{
		relay: relay,
		from:  from,
		tls:   &tls.Config{ServerName: relay.host, RootCAs: options.Roots, MinVersion: tls.VersionTLS12},
	}, nil
}

// Send makes one attempt on a connection of its own.
func (s *Sender) Send(ctx context.Context, message Message) error {
	if !IsAddress(message.To) {
		return errors.New("the recipient is not a plain email address")
	}
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	client, err := gomail.NewClient(s.relay.host, s.clientOptions(ctx)...)
	if err != nil {
		return err
	}
	session, err := client.DialToSMTPClientWithContext(ctx)
	if err != nil {
		return fmt.Errorf("reach the SMTP relay: %w", err)
	}
	// Once the relay has taken the message, a failed goodbye must not cause a second copy.
	defer func() { _ = client.CloseWithSMTPClient(session) }()
	err = client.SendWithSMTPClient(session, s.compose(message))
	// Other permanent refusals, such as "relaying denied", last only until the operator mends a setting.
	if refusal, ok := errors.AsType[*gomail.SendError](err); ok &&
		refusal.Reason == gomail.ErrSMTPRcptTo && strings.HasPrefix(refusal.EnhancedStatusCode(), "5.1.") {
		return fmt.Errorf("%w: %w", ErrNoSuchRecipient, err)
	}
	if err != nil {
		return fmt.Errorf("send through the SMTP relay: %w", err)
	}
	return nil
}

func (s *Sender) clientOptions(attempt context.Context) []gomail.Option {
	options := []gomail.Option{
		gomail.WithPort(s.relay.port),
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
	if s.relay.security == startTLS {
		options = append(options, gomail.WithTLSPolicy(gomail.TLSMandatory))
	}
	if s.relay.user != "" {
		options = append(options, gomail.WithUsername(s.relay.user), gomail.WithPassword(s.relay.password),
			gomail.WithOpportunisticSMTPAuth(gomail.SMTPAuthPlain, gomail.SMTPAuthLogin))
	}
	return options
}

func (s *Sender) compose(message Message) *gomail.Msg {
	msg := gomail.NewMsg(gomail.WithNoDefaultUserAgent())
	msg.FromMailAddress(s.from)
	msg.ToMailAddress(&netmail.Address{Name: headerText(message.ToName), Address: message.To})
	msg.Subject(headerText(message.Subject))
	// The default id would give away this machine's name.
	msg.SetMessageIDWithValue(rand.Text() + s.from.Address[strings.LastIndex(s.from.Address, "@"):])
	// This keeps out-of-office replies, which quote the link, from being sent.
	msg.SetGenHeader("Auto-Submitted", "auto-generated")
	msg.SetBodyString(gomail.TypeTextPlain, message.Body)
	return msg
}

// headerText makes one short line of text that a mail client shows as it is.
func headerText(text string) string {
	words := strings.FieldsFunc(text, func(r rune) bool {
		return unicode.IsSpace(r) || unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)
	})
	// "=?" would open an encoded word, which the client decodes into other text.
	line := strings.ReplaceAll(strings.Join(words, " "), "=?", "= ?")
	return clip.Runes(strings.ToValidUTF8(line, "\uFFFD"), maxSubjectRunes)
}

// IsAddress reports whether text is one bare ASCII address, such as ana@example.com.
func IsAddress(text string) bool {
	const maxBytes = 254
	if len(text) > maxBytes || strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII }) {
		return false
	}
	address, err := netmail.ParseAddress(text)
	return err == nil && address.Address == text
}
