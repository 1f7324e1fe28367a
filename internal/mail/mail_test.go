package mail

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/wophost/wophost/internal/mail/mailtest"
	"github.com/wophost/wophost/internal/must"
)

var hello = Message{To: "ana@example.com", Subject: "Hello", Letter: Letter{Opening: "It works."}}

func sender(t *testing.T, relayURL string, roots *x509.CertPool) *Sender {
	t.Helper()
	s, err := New(Options{URL: relayURL, From: "Approvals <approvals@example.com>"})
	if err != nil {
		t.Fatal(err)
	}
	s.tls.RootCAs = roots
	return s
}

// certificate borrows the loopback certificate of net/http/httptest.
func certificate() (*tls.Config, *x509.CertPool) {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	roots := x509.NewCertPool()
	roots.AddCert(server.Certificate())
	return &tls.Config{Certificates: server.TLS.Certificates}, roots
}

func TestTextStaysText(t *testing.T) {
	server := mailtest.Start(t)
	body := "Grüße\n.\u2028MAIL FROM:<eve@example.com>\n" + strings.Repeat("long ", 500) + "end"
	err := sender(t, server.URL, nil).Send(t.Context(), Message{
		To:      "ana@example.com",
		ToName:  "Ana\" <eve@example.com>,\r\nCc: \"",
		Subject: "Refund €5\r\nBcc: eve@example.com\x00 =?utf-8?q?x?=\u202e",
		Letter: Letter{
			Opening: "It waits.", Title: `<a href="https://evil.example">Pay</a>`, Quotes: []Quote{{Text: body}},
			Facts: []Fact{{"From", "Eve\nDecide by: now"}}, Button: "Review", Link: "https://host.example/approve/x",
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	got := server.Next(t, "ana@example.com")
	if want := "Refund €5 Bcc: eve@example.com = ?utf-8?q?x?="; got.Subject != want {
		t.Errorf("subject %q, want %q", got.Subject, want)
	}
	to, err := got.Header.AddressList("To")
	if err != nil || len(to) != 1 || to[0].Address != "ana@example.com" || !slices.Equal(got.To, []string{"ana@example.com"}) {
		t.Errorf("recipients %v and %v, %v", got.To, to, err)
	}
	if got.Header.Get("Bcc")+got.Header.Get("Cc") != "" || !strings.Contains(got.Body, "\n> Grüße\n> .\n> MAIL FROM:<eve@example.com>\n> long long") ||
		!strings.Contains(got.Body, "\nFrom: Eve Decide by: now\n") {
		t.Errorf("headers %v, body %q", got.Header, got.Body)
	}
	if strings.Count(got.HTML, "<a ") != 1 || !strings.Contains(got.HTML, `<a href="https://host.example/approve/x"`) || !strings.Contains(got.HTML, "Grüße<br>.<br>") {
		t.Errorf("HTML %s", got.HTML)
	}
	if !strings.HasSuffix(got.Header.Get("Message-Id"), "@example.com>") {
		t.Errorf("message id %s", got.Header.Get("Message-Id"))
	}
}

func TestTLS(t *testing.T) {
	config, roots := certificate()
	login := url.UserPassword("relay", "p@ss/word")
	for name, test := range map[string]struct {
		server   mailtest.Options
		security security
		roots    *x509.CertPool
		sent     bool
	}{
		"Implicit":            {mailtest.Options{TLS: config, Implicit: true, Login: login}, implicitTLS, roots, true},
		"StartTLS":            {mailtest.Options{TLS: config, Login: login}, startTLS, roots, true},
		"LocalSubmissionPort": {mailtest.Options{TLS: config, Login: login}, local, x509.NewCertPool(), true},
		"ImplicitUntrusted":   {mailtest.Options{TLS: config, Implicit: true}, implicitTLS, x509.NewCertPool(), false},
		"StartTLSUntrusted":   {mailtest.Options{TLS: config}, startTLS, x509.NewCertPool(), false},
		"StartTLSNotOffered":  {mailtest.Options{}, startTLS, roots, false},
	} {
		t.Run(name, func(t *testing.T) {
			server := mailtest.StartWith(t, test.server)
			s := sender(t, server.URL, test.roots)
			s.relay.security = test.security // loopback alone would get plaintext
			if err := s.Send(t.Context(), hello); (err == nil) != test.sent {
				t.Fatalf("Send: %v", err)
			}
			if got := server.Unread(); (len(got) == 1 && got[0].OverTLS) != test.sent {
				t.Errorf("received %+v", got)
			}
		})
	}
}

func TestFailuresAreErrorsWithoutThePassword(t *testing.T) {
	server := mailtest.StartWith(t, mailtest.Options{Login: url.UserPassword("relay", "right")})
	err := sender(t, strings.Replace(server.URL, "right", "hunter2", 1), nil).Send(t.Context(), hello)
	if err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("wrong login: %v", err)
	}
	server.Refuse(1)
	s := sender(t, server.URL, nil)
	if err := s.Send(t.Context(), hello); err == nil || errors.Is(err, ErrNoSuchRecipient) {
		t.Errorf("a 451: %v", err)
	}
	if err := s.Send(t.Context(), Message{To: "ana@example.invalid"}); !errors.Is(err, ErrNoSuchRecipient) {
		t.Errorf("an unknown recipient: %v", err)
	}
	if err := s.Send(t.Context(), Message{To: "ana@example.com\r\nRCPT TO:<eve@example.com>"}); err == nil {
		t.Error("a recipient with a line break was accepted")
	}
	if err := s.Send(t.Context(), hello); err != nil || len(server.Unread()) != 1 {
		t.Errorf("Send: %v, received %v", err, server.Unread())
	}
}

func TestSilentRelayIsLeftWhenTheContextEnds(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	s := sender(t, "smtp://"+listener.Addr().String(), nil)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	result := make(chan error, 1)
	go func() { result <- s.Send(ctx, hello) }()
	conn, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	cancel()
	_ = conn.SetDeadline(time.Now().Add(10 * time.Second))
	if _, err := io.ReadAll(conn); err != nil {
		t.Errorf("the connection stayed open: %v", err)
	}
	if <-result == nil {
		t.Error("Send succeeded")
	}
}

func TestRelayURL(t *testing.T) {
	for text, want := range map[string]relay{
		"smtp://mail.example.com":            {host: "mail.example.com", port: 587, security: startTLS},
		"smtps://u:p%40@mail.example.com":    {host: "mail.example.com", port: 465, user: "u", password: "p@", security: implicitTLS},
		"smtp://mail.example.com:25?tls=off": {host: "mail.example.com", port: 25, security: plaintext},
		"smtp://[::1]:1025":                  {host: "::1", port: 1025, security: local},
	} {
		if got, err := parseRelay(text); err != nil || got != want {
			t.Errorf("%s: %+v, %v", text, got, err)
		}
	}
	for _, text := range []string{
		"", "mail.example.com:25", "http://u:hunter2@h", "smtp://u:hunter2%zz@h", "smtp://u:hunter2@h:70000",
		"smtp://u:hunter2@h?tls=off", "smtps://h?tls=off", "smtp://h?insecure=1", "smtp://u:1/hunter2@h",
	} {
		if _, err := parseRelay(text); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: %v", text, err)
		}
	}
	if _, err := New(Options{URL: "smtp://mail.example.com", From: "nobody"}); err == nil {
		t.Error("a sender that is no address was accepted")
	}
}

func TestRefusedSenderIsNotABadRecipient(t *testing.T) {
	s := must.Get(New(Options{URL: mailtest.Start(t).URL, From: "approvals@example.invalid"}))
	if err := s.Send(t.Context(), hello); err == nil || errors.Is(err, ErrNoSuchRecipient) {
		t.Errorf("got %v", err)
	}
}

func TestHostGreetsWithAFullNameAndSpellsDomainsInASCII(t *testing.T) {
	server := mailtest.Start(t)
	for publicURL, want := range map[string]string{"https://wop.example.org/x": "wop.example.org", "http://127.0.0.1:8080": "example.com", "": "example.com"} {
		must.Do(must.Get(New(Options{URL: server.URL, From: "a@example.com", PublicURL: publicURL})).Send(t.Context(), Message{To: "ana@bücher.example"}))
		if got := server.Next(t, "ana@xn--bcher-kva.example"); got.Helo != want {
			t.Errorf("at %q it greets as %q", publicURL, got.Helo)
		}
	}
}

func TestPrivateAuthority(t *testing.T) {
	config, _ := certificate()
	file := filepath.Join(t.TempDir(), "ca.pem")
	options := Options{URL: mailtest.StartWith(t, mailtest.Options{TLS: config, Implicit: true}).URL, From: "a@example.com", CAFile: file}
	if _, err := New(options); err == nil {
		t.Error("a missing file was accepted")
	}
	must.Do(os.WriteFile(file, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: config.Certificates[0].Certificate[0]}), 0o600))
	must.Do(must.Get(New(options)).Send(t.Context(), hello))
}

func TestOAuthLogin(t *testing.T) {
	var issued atomic.Int32
	tokens := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if _, secret, _ := r.BasicAuth(); secret != "right" || r.FormValue("scope") != exchangeScope {
			w.WriteHeader(http.StatusUnauthorized)
			_, _ = io.WriteString(w, `{"error":"invalid_client","error_description":"hunter2 is wrong"}`)
			return
		}
		issued.Add(1)
		_, _ = io.WriteString(w, `{"access_token":"granted","token_type":"Bearer","expires_in":3599}`)
	}))
	defer tokens.Close()
	server := mailtest.StartWith(t, mailtest.Options{Login: url.UserPassword("approvals@example.com", "granted"), OAuth: true})
	options := Options{
		URL: "smtp://" + must.Get(url.Parse(server.URL)).Host, From: "approvals@example.com",
		OAuth: OAuth{TokenURL: tokens.URL, ClientID: "app", ClientSecret: "right"},
	}
	s := must.Get(New(options))
	if err := errors.Join(s.Send(t.Context(), hello), s.Send(t.Context(), hello)); err != nil || issued.Load() != 1 {
		t.Errorf("%v, with %d tokens", err, issued.Load())
	}
	options.OAuth.ClientSecret = "hunter2"
	if err := must.Get(New(options)).Send(t.Context(), hello); err == nil || !strings.Contains(err.Error(), "invalid_client") || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("a wrong secret: %v", err)
	}
}
