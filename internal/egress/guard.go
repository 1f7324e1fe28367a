package egress

import (
	"context"
	"errors"
	"net/netip"
	"net/url"
	"slices"
)

// Verdict is what the guard makes of a URL at one moment.
type Verdict struct {
	// Origin is the normalised scheme, host and port; empty if the URL is malformed.
	Origin string
	// Addresses holds those judged, up to the first refused one, in dialing order.
	Addresses []Judged
	// Refusal is nil when the URL is accepted.
	Refusal *Refusal
	// LookupErr is set when the name did not resolve. Such a URL may be
	// registered, and is judged again before each attempt.
	LookupErr error
}

// Judged is an accepted address and the rule that accepts it.
type Judged struct {
	Addr netip.Addr
	Rule string
}

// Explain judges a URL without connecting to it.
func (c *Client) Explain(ctx context.Context, use Use, rawURL string) Verdict {
	_, _, verdict := c.judge(ctx, use, rawURL)
	return verdict
}

// Check says whether a URL may be registered. The error is a *Refusal.
func (c *Client) Check(ctx context.Context, use Use, rawURL string) error {
	if verdict := c.Explain(ctx, use, rawURL); verdict.Refusal != nil {
		return c.refuse(use, verdict.Origin, verdict.Refusal)
	}
	return nil
}

// admit judges a URL that is about to be used, and gives the addresses that may be dialed.
func (c *Client) admit(ctx context.Context, use Use, rawURL string) (*url.URL, origin, []Judged, error) {
	u, o, verdict := c.judge(ctx, use, rawURL)
	switch {
	case verdict.Refusal != nil:
		return nil, o, nil, c.refuse(use, verdict.Origin, verdict.Refusal)
	case verdict.LookupErr != nil:
		return nil, o, nil, &Failure{StageLookup, verdict.LookupErr}
	}
	return u, o, verdict.Addresses, nil
}

func (c *Client) refuse(use Use, origin string, refusal *Refusal) error {
	if c.onRefusal != nil {
		c.onRefusal(use, origin, refusal)
	}
	return refusal
}

func (c *Client) judge(ctx context.Context, use Use, rawURL string) (*url.URL, origin, Verdict) {
	u, o, err := parseURL(rawURL)
	if err != nil {
		return nil, o, Verdict{Refusal: malformed(err)}
	}
	verdict := Verdict{Origin: o.String(), Refusal: c.policy.judgeOrigin(use, o)}
	if verdict.Refusal != nil {
		return u, o, verdict
	}
	var addrs []netip.Addr
	addrs, verdict.LookupErr = c.lookup(ctx, o.host)
	for _, addr := range addrs {
		var rule string
		if rule, verdict.Refusal = c.policy.judgeAddr(use, o, addr); verdict.Refusal != nil {
			break
		}
		verdict.Addresses = append(verdict.Addresses, Judged{addr, rule})
	}
	return u, o, verdict
}

// lookup gives a host's addresses, IPv4 first.
func (c *Client) lookup(ctx context.Context, h host) ([]netip.Addr, error) {
	if h.addr.IsValid() {
		return []netip.Addr{h.addr}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	answers, err := c.resolver.LookupNetIP(ctx, "ip", h.name)
	if err != nil {
		return nil, err
	}
	if len(answers) == 0 {
		return nil, errors.New("the name has no addresses")
	}
	addrs := make([]netip.Addr, len(answers))
	for i, answer := range answers {
		// No prefix contains an address that has a zone.
		addrs[i] = answer.WithZone("").Unmap()
	}
	slices.SortStableFunc(addrs, func(a, b netip.Addr) int { return a.BitLen() - b.BitLen() })
	return addrs, nil
}

// AllowsRanges reports whether an allow entry opens more than one origin to a purpose, for any tenant.
func (c *Client) AllowsRanges(purpose Purpose) bool {
	return slices.ContainsFunc(c.policy.allow, func(r rule) bool {
		return !r.isOrigin() && (len(r.purposes) == 0 || slices.Contains(r.purposes, purpose))
	})
}
