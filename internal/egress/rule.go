package egress

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

// Purpose is why a request is made.
type Purpose string

const (
	Callback Purpose = "callback"
	Webhook  Purpose = "webhook"
	Fetch    Purpose = "fetch"
	Slack    Purpose = "slack"
)

// ParsePurpose reads the name of a purpose.
func ParsePurpose(text string) (Purpose, error) {
	switch p := Purpose(text); p {
	case Callback, Webhook, Fetch, Slack:
		return p, nil
	}
	return "", fmt.Errorf("%q is not callback, webhook, fetch or slack", text)
}

// Use says for whom and why a request is made; rules may be narrowed by either.
type Use struct {
	Tenant  string
	Purpose Purpose
}

// rule is one entry of the allow or deny list. It has a name, a suffix or a prefix.
type rule struct {
	text   string
	name   string
	suffix string // with its leading dot
	prefix netip.Prefix
	// port is zero unless the entry is an origin.
	port     uint16
	secure   bool
	tenants  []string
	purposes []Purpose
}

// parseRules reads values that each hold one entry, or several with commas.
func parseRules(list string, values []string) (rules []rule, err error) {
	for _, value := range values {
		entries := strings.Split(value, ",")
		for i, entry := range entries {
			text, closed := strings.CutSuffix(strings.TrimSpace(entry), ";")
			// In "x;tenant=a,b", b looks like a second tenant and would be a host open to all.
			if i < len(entries)-1 && !closed && strings.Contains(text, ";") {
				return nil, fmt.Errorf("egress %s entry %q: %w", list, value, errAmbiguousComma)
			}
			r, err := parseRule(text)
			if err != nil {
				return nil, fmt.Errorf("egress %s entry %q: %w", list, entry, err)
			}
			rules = append(rules, r)
		}
	}
	return rules, nil
}

var errAmbiguousComma = errors.New("a comma after tenant= or for= is ambiguous; " +
	"for several values write 'x;tenant=a;tenant=b', and to start another entry write 'x;tenant=a;,y'")

func parseRule(text string) (rule, error) {
	r := rule{text: text}
	parts := strings.Split(text, ";")
	for _, qualifier := range parts[1:] {
		switch key, value, _ := strings.Cut(strings.TrimSpace(qualifier), "="); {
		case key == "tenant" && value != "":
			r.tenants = append(r.tenants, value)
		case key == "for":
			purpose, err := ParsePurpose(value)
			if err != nil {
				return r, err
			}
			r.purposes = append(r.purposes, purpose)
		default:
			return r, fmt.Errorf("%q is neither tenant=NAME nor for=PURPOSE", qualifier)
		}
	}
	err := r.setPlace(strings.TrimSpace(parts[0]))
	return r, err
}

var errNotAPlace = errors.New("want a host, *.suffix, IP address, CIDR range, or origin such as http://127.0.0.1:9000")

func (r *rule) setPlace(text string) error {
	switch {
	case strings.Contains(text, "://"):
		u, o, err := parseURL(text)
		if err != nil {
			return err
		}
		if u.User != nil || strings.Trim(u.Path, "/") != "" || u.RawQuery != "" || u.Fragment != "" {
			return errors.New("an origin has only a scheme, a host and a port")
		}
		r.port, r.secure = o.port, o.secure
		r.setHost(o.host)
	case strings.Contains(text, "/"):
		prefix, err := netip.ParsePrefix(text)
		if err != nil {
			return errNotAPlace
		}
		if prefix.Addr().Is4In6() {
			return errors.New("write an IPv4 range in its IPv4 form")
		}
		r.prefix = prefix.Masked()
	default:
		name, wildcard := strings.CutPrefix(text, "*.")
		h, err := parseHost(name)
		if err != nil || wildcard && h.addr.IsValid() {
			return errNotAPlace
		}
		if wildcard {
			r.suffix = "." + h.name
		} else {
			r.setHost(h)
		}
	}
	return nil
}

func (r *rule) setHost(h host) {
	if h.addr.IsValid() {
		r.prefix = netip.PrefixFrom(h.addr, h.addr.BitLen())
	} else {
		r.name = h.name
	}
}

func (r *rule) isOrigin() bool { return r.port != 0 }

// applies reports whether the rule covers this use, scheme and port.
func (r *rule) applies(use Use, o origin) bool {
	return (!r.isOrigin() || r.port == o.port && r.secure == o.secure) &&
		(r.tenants == nil || slices.Contains(r.tenants, use.Tenant)) &&
		(r.purposes == nil || slices.Contains(r.purposes, use.Purpose))
}

func (r *rule) hasName(name string) bool {
	return r.name == name || r.suffix != "" && strings.HasSuffix(name, r.suffix)
}

func (r *rule) hasAddr(addr netip.Addr) bool { return r.prefix.Contains(destination(addr)) }

// first finds the first rule that applies and matches, or nil.
func first(rules []rule, use Use, o origin, matches func(*rule) bool) *rule {
	for i := range rules {
		if r := &rules[i]; r.applies(use, o) && matches(r) {
			return r
		}
	}
	return nil
}
