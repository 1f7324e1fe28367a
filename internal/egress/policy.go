package egress

import (
	"net/netip"
	"slices"
	"strings"
)

var metadataNames = []string{
	"metadata", "metadata.google.internal", "metadata.goog", "metadata.tencentyun.com",
	"instance-data", "instance-data.ec2.internal",
}

// policy decides, and does nothing else: it neither resolves nor connects.
type policy struct {
	allow, deny  []rule
	allowPrivate bool
}

// judgeOrigin refuses what can be refused before a lookup.
func (p *policy) judgeOrigin(use Use, o origin) *Refusal {
	byName := func(r *rule) bool { return r.hasName(o.name) }
	byOrigin := func(r *rule) bool { return r.isOrigin() && (r.hasName(o.name) || r.hasAddr(o.addr)) }

	if !o.secure && !p.allowPrivate && first(p.allow, use, o, byOrigin) == nil {
		return &Refusal{Kind: "scheme", Reason: reasonScheme, Detail: "plain http needs the allow entry " + o.String()}
	}
	if r := first(p.deny, use, o, byName); r != nil {
		return notAllowed("denied", o.name+" matches the deny entry "+r.text)
	}
	if slices.Contains(metadataNames, o.name) {
		return notAllowed("name", o.name+" is a cloud metadata name, which no setting allows")
	}
	local := o.name == "localhost" || strings.HasSuffix(o.name, ".localhost")
	if local && !p.allowPrivate && first(p.allow, use, o, byName) == nil {
		return notAllowed("name", o.name+" is a loopback name")
	}
	return nil
}

// judgeAddr judges one address of an origin that judgeOrigin has passed. It
// gives the reason for accepting it, or the refusal.
func (p *policy) judgeAddr(use Use, o origin, addr netip.Addr) (string, *Refusal) {
	// A denial of the outer form holds too, so that 2002::/16 can be denied whole.
	if r := first(p.deny, use, o, func(r *rule) bool { return r.hasAddr(addr) || r.prefix.Contains(addr) }); r != nil {
		return "", notAllowed("denied", addr.String()+" matches the deny entry "+r.text)
	}
	b := classify(addr)
	switch b.class {
	case public:
		return "a public address", nil
	case forbidden:
		return "", notAllowed("address", b.describe(addr)+", which no setting allows")
	}
	allows := func(r *rule) bool { return r.hasAddr(addr) || b.class == private && r.hasName(o.name) }
	if r := first(p.allow, use, o, allows); r != nil {
		return "matches the allow entry " + r.text, nil
	}
	if b.class == private && p.allowPrivate {
		return "private addresses are allowed", nil
	}
	return "", notAllowed("address", b.describe(addr))
}

func (b block) describe(addr netip.Addr) string {
	subject := addr.String()
	if inner := destination(addr); inner != addr {
		subject += " embeds " + inner.String() + ", which"
	}
	return subject + " is in " + b.prefix.String() + " (" + b.name + ")"
}
