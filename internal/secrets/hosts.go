package secrets

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"golang.org/x/net/publicsuffix"

	"github.com/wophost/wophost/internal/egress"
	"github.com/wophost/wophost/internal/fault"
)

const (
	maxHosts = 32
	secure   = "https://"
)

var errEntryForm = errors.New("write a host such as api.example.com, a suffix such as *.example.com, or an origin such as http://10.0.0.7:8080, with no path")

// NormalizeHosts spells each entry as the egress client spells a destination,
// so that the two cannot read one URL as different hosts.
func NormalizeHosts(entries []string) ([]string, error) {
	if len(entries) == 0 || len(entries) > maxHosts {
		return nil, fault.Invalid("hosts", fmt.Sprintf("list 1 to %d hosts that this credential may be sent to", maxHosts))
	}
	normal := make([]string, len(entries))
	for i, entry := range entries {
		var err error
		if normal[i], err = normalizeEntry(entry); err != nil {
			// The entry is not quoted: a pasted URL may hold a credential.
			return nil, fault.Invalid("hosts", fmt.Sprintf("hosts[%d]: %v", i, err))
		}
	}
	slices.Sort(normal)
	return slices.Compact(normal), nil
}

func normalizeEntry(entry string) (string, error) {
	if _, authority, isOrigin := strings.Cut(entry, "://"); isOrigin {
		origin, err := egress.Origin(entry)
		if err != nil || strings.ContainsAny(strings.TrimSuffix(authority, "/"), "/?#@*") {
			return "", errEntryForm
		}
		return origin, nil
	}
	name, isSuffix := strings.CutPrefix(entry, "*.")
	host, err := egress.Hostname(secure + name)
	if err != nil || strings.ContainsAny(name, "/?#@*:") {
		return "", errEntryForm
	}
	if !isSuffix {
		return host, nil
	}
	if _, err := netip.ParseAddr(host); err == nil {
		return "", errEntryForm
	}
	if _, err := publicsuffix.EffectiveTLDPlusOne(host); err != nil {
		return "", fmt.Errorf("anyone can get a name under %s; list the hosts themselves", host)
	}
	return "*." + host, nil
}

// Admits reports whether the URL destination is at one of the entries. As in
// the egress allow-list, only an origin admits plain http.
func Admits(entries []string, destination string) bool {
	origin, err := egress.Origin(destination)
	if err != nil {
		return false
	}
	if slices.Contains(entries, origin) {
		return true
	}
	host, err := egress.Hostname(origin)
	if err != nil || !strings.HasPrefix(origin, secure) {
		return false
	}
	return slices.ContainsFunc(entries, func(entry string) bool {
		suffix, isSuffix := strings.CutPrefix(entry, "*")
		return entry == host || isSuffix && strings.HasSuffix(host, suffix)
	})
}
