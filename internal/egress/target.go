package egress

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/idna"
)

// MaxURLLength is the longest URL accepted, in characters.
const MaxURLLength = 2048

var errBadHost = errors.New("the host is not a valid name or address")

// host is a normalised name or, when addr is valid, an address.
type host struct {
	name string // for an address, its canonical text
	addr netip.Addr
}

// origin is where a URL leads. Two spellings of one origin are equal.
type origin struct {
	host
	secure bool
	port   uint16
}

func (o origin) scheme() string {
	if o.secure {
		return "https"
	}
	return "http"
}

func (o origin) hostPort() string {
	return net.JoinHostPort(o.name, strconv.Itoa(int(o.port)))
}

// authority is the Host header: no port when it is the scheme's own.
func (o origin) authority() string {
	if o.secure {
		return strings.TrimSuffix(o.hostPort(), ":443")
	}
	return strings.TrimSuffix(o.hostPort(), ":80")
}

func (o origin) String() string { return o.scheme() + "://" + o.authority() }

// Origin gives the normalised scheme, host and port of a URL, which is the
// part that may be logged and compared. The error is a *Refusal.
func Origin(rawURL string) (string, error) {
	_, o, err := parseURL(rawURL)
	if err != nil {
		return "", malformed(err)
	}
	return o.String(), nil
}

// Hostname gives the normalised name or address that a URL leads to. The error
// is a *Refusal.
func Hostname(rawURL string) (string, error) {
	_, o, err := parseURL(rawURL)
	if err != nil {
		return "", malformed(err)
	}
	return o.name, nil
}

// parseURL never quotes rawURL in an error.
func parseURL(rawURL string) (*url.URL, origin, error) {
	if utf8.RuneCountInString(rawURL) > MaxURLLength {
		return nil, origin{}, fmt.Errorf("the URL is longer than %d characters", MaxURLLength)
	}
	// url.Parse lets a space in the query through to the request line.
	u, err := url.Parse(rawURL)
	if err != nil || strings.Contains(rawURL, " ") {
		return nil, origin{}, errors.New("the URL is malformed")
	}
	var o origin
	switch u.Scheme {
	case "https":
		o.secure, o.port = true, 443
	case "http":
		o.port = 80
	default:
		return nil, origin{}, errors.New(reasonScheme)
	}
	if text := u.Port(); text != "" {
		port, err := strconv.ParseUint(text, 10, 16)
		if err != nil || port == 0 {
			return nil, origin{}, errors.New("the port is not between 1 and 65535")
		}
		o.port = uint16(port)
	}
	if o.host, err = parseHost(u.Hostname()); err != nil {
		return nil, origin{}, err
	}
	return u, o, nil
}

// Underscores and any placing of hyphens occur in real names, so parseHost
// checks the characters itself.
var nameMapping = idna.New(idna.MapForLookup(), idna.BidiRule(), idna.StrictDomainName(false), idna.CheckHyphens(false))

func parseHost(text string) (host, error) {
	if text == "" {
		return host{}, errors.New("the URL has no host")
	}
	if addr, err := netip.ParseAddr(text); err == nil {
		if addr.Zone() != "" {
			return host{}, errors.New("the address has a zone")
		}
		return addressHost(addr), nil
	}
	name, err := nameMapping.ToASCII(text)
	name = strings.TrimSuffix(name, ".")
	if err != nil || len(name) > 253 {
		return host{}, errBadHost
	}
	labels := strings.Split(name, ".")
	for _, label := range labels {
		if label == "" || len(label) > 63 || !consistsOf(label, "abcdefghijklmnopqrstuvwxyz0123456789-_") {
			return host{}, errBadHost
		}
	}
	if !isNumber(labels[len(labels)-1]) {
		return host{name: name}, nil
	}
	addr, ok := parseIPv4(labels)
	if !ok {
		return host{}, errBadHost
	}
	return addressHost(addr), nil
}

func addressHost(addr netip.Addr) host {
	addr = addr.Unmap()
	return host{name: addr.String(), addr: addr}
}

func consistsOf(text, alphabet string) bool { return strings.Trim(text, alphabet) == "" }

func isNumber(label string) bool {
	if digits, hex := strings.CutPrefix(label, "0x"); hex {
		return consistsOf(digits, "0123456789abcdef")
	}
	return consistsOf(label, "0123456789")
}

// parseIPv4 reads the forms that C resolvers and browsers read: one to four
// decimal, octal or hex numbers, the last filling the bytes that remain.
func parseIPv4(labels []string) (netip.Addr, bool) {
	if len(labels) > 4 {
		return netip.Addr{}, false
	}
	var value uint64
	for i, label := range labels {
		bits := 8
		if i == len(labels)-1 {
			bits = 32 - 8*i
		}
		// Base 0 reads the 0x and 0 prefixes; isNumber has ruled out Go's other forms.
		part, err := strconv.ParseUint(label, 0, bits)
		if err != nil || !isNumber(label) {
			return netip.Addr{}, false
		}
		value = value<<bits | part
	}
	return netip.AddrFrom4([4]byte{byte(value >> 24), byte(value >> 16), byte(value >> 8), byte(value)}), true
}
