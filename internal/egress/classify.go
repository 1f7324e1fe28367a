package egress

import "net/netip"

// class says what an operator must do to reach an address.
type class int

const (
	public    class = iota
	private         // any allowance admits it
	reserved        // only an allowance that names the address admits it
	forbidden       // no allowance admits it
)

type block struct {
	prefix netip.Prefix
	class  class
	name   string
}

func in(prefix string, class class, name string) block {
	return block{netip.MustParsePrefix(prefix), class, name}
}

// blocks is searched in order, so narrow rows precede the ones around them.
var blocks = []block{
	in("100.100.100.200/32", forbidden, "cloud metadata"),
	in("168.63.129.16/32", forbidden, "cloud metadata"),
	in("192.0.0.192/32", forbidden, "cloud metadata"),
	in("169.254.0.0/16", forbidden, "link-local"),
	in("0.0.0.0/8", forbidden, "this network"),
	in("224.0.0.0/4", forbidden, "multicast"),
	in("127.0.0.0/8", private, "loopback"),
	in("10.0.0.0/8", private, "private"),
	in("172.16.0.0/12", private, "private"),
	in("192.168.0.0/16", private, "private"),
	in("100.64.0.0/10", private, "shared address space"),
	in("192.0.0.0/24", reserved, "protocol assignments"),
	in("192.0.2.0/24", reserved, "documentation"),
	in("198.51.100.0/24", reserved, "documentation"),
	in("203.0.113.0/24", reserved, "documentation"),
	in("192.88.99.0/24", reserved, "6to4 relays"),
	in("198.18.0.0/15", reserved, "benchmarking"),
	in("240.0.0.0/4", reserved, "reserved"),
	in("0.0.0.0/0", public, "public"),

	in("fd00:ec2::/64", forbidden, "cloud metadata"),
	in("fd20:ce::254/128", forbidden, "cloud metadata"),
	in("fd00:c1::a9fe:a9fe/128", forbidden, "cloud metadata"),
	in("fd00:a9fe:a9fe::1/128", forbidden, "cloud metadata"),
	in("fd00:42::42/128", forbidden, "cloud metadata"),
	in("fe80::/10", forbidden, "link-local"),
	in("ff00::/8", forbidden, "multicast"),
	// These lead to an IPv4 address that cannot be read off reliably, and so
	// might be link-local.
	in("64:ff9b:1::/48", forbidden, "local IPv4 translation"),
	in("::ffff:0:0:0/96", forbidden, "IPv4 translation"),
	in("2001::/32", forbidden, "Teredo"),
	in("::1/128", private, "loopback"),
	in("fc00::/7", private, "unique local"),
	in("2001::/23", reserved, "protocol assignments"),
	in("2001:db8::/32", reserved, "documentation"),
	in("3fff::/20", reserved, "documentation"),
	in("2000::/3", public, "public"),
}

var (
	notGlobal = in("::/0", reserved, "outside global unicast")

	compatible = netip.MustParsePrefix("::/96")
	nat64      = netip.MustParsePrefix("64:ff9b::/96")
	sixToFour  = netip.MustParsePrefix("2002::/16")
)

// classify finds the block of an address that has no zone.
func classify(addr netip.Addr) block {
	addr = destination(addr)
	for _, b := range blocks {
		if b.prefix.Contains(addr) {
			return b
		}
	}
	return notGlobal
}

// destination is the IPv4 address that addr embeds, or else addr.
func destination(addr netip.Addr) netip.Addr {
	raw := addr.As16()
	switch {
	case addr == netip.IPv6Loopback():
		return addr
	case addr.Is4In6(), compatible.Contains(addr), nat64.Contains(addr):
		return netip.AddrFrom4([4]byte(raw[12:]))
	case sixToFour.Contains(addr):
		return netip.AddrFrom4([4]byte(raw[2:6]))
	}
	return addr
}
