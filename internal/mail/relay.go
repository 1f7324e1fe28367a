package mail

import (
	"errors"
	"net/netip"
	"net/url"
	"strconv"
)

type security int

const (
	startTLS security = iota
	implicitTLS
	plaintext
	// local is loopback, where nobody else can listen in.
	local
)

// relay is a parsed SMTP URL.
type relay struct {
	host           string
	port           int
	user, password string
	security       security
}

func parseRelay(rawURL string) (relay, error) {
	u, err := url.Parse(rawURL)
	if err != nil || u.Scheme != "smtp" && u.Scheme != "smtps" || u.Hostname() == "" || len(u.Path) > 1 || u.Fragment != "" {
		return relay{}, errors.New("the SMTP URL must look like smtp://user:password@host:587 or smtps://user:password@host:465, with special characters in the password percent-encoded")
	}
	r := relay{host: u.Hostname(), port: 587, user: u.User.Username()}
	r.password, _ = u.User.Password()
	optsOut := u.Scheme == "smtp" && u.RawQuery == "tls=off"
	switch {
	case u.RawQuery != "" && !optsOut:
		return relay{}, errors.New("the only option of the SMTP URL is ?tls=off, and only for smtp://")
	case u.Scheme == "smtps":
		r.port, r.security = 465, implicitTLS
	case isLoopback(r.host):
		r.security = local
	case optsOut && r.user != "":
		return relay{}, errors.New("the SMTP URL has both a login and ?tls=off, which would send the password in the clear")
	case optsOut:
		r.security = plaintext
	}
	if u.Port() != "" {
		port, err := strconv.ParseUint(u.Port(), 10, 16)
		if err != nil || port == 0 {
			return relay{}, errors.New("the port of the SMTP URL must be from 1 to 65535")
		}
		r.port = int(port)
	}
	return r, nil
}

func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && address.IsLoopback()
}
