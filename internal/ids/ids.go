// Package ids mints, parses and projects the protocol's tenant-bound ids.
package ids

import (
	"crypto/rand"
	"encoding/base32"
	"encoding/binary"
	"fmt"
	"net/url"
	"strings"

	"github.com/wophost/wophost/internal/fault"
)

// Bound is an id of the form tenant/opaque. It marshals as that text.
type Bound struct {
	Tenant string
	Opaque string
}

// The alphabet is in ASCII order, so that ids sort as their keys do.
var encoding = base32.NewEncoding("0123456789abcdefghjkmnpqrstvwxyz").WithPadding(base32.NoPadding)

const (
	keyBytes    = 8
	mintedBytes = 15
	mintedChars = mintedBytes * 8 / 5
)

// New mints an id that carries its row's integer key, so no table needs an
// index on text. The rest is random: knowing one id does not reveal the next.
func New(tenant string, key int64) Bound {
	var raw [mintedBytes]byte
	binary.BigEndian.PutUint64(raw[:], uint64(key))
	rand.Read(raw[keyBytes:])
	return Bound{Tenant: tenant, Opaque: encoding.EncodeToString(raw[:])}
}

// Lengthened adds 128 random bits, which the protocol wants of an id that also names an MCP task.
func (b Bound) Lengthened() Bound {
	b.Opaque += strings.ToLower(rand.Text())
	return b
}

// Key returns the row key inside an id from New, and 0, which no row has, for
// any other id. A lookup must match the tenant and the opaque part as well.
func (b Bound) Key() int64 {
	var raw [mintedBytes]byte
	if len(b.Opaque) < mintedChars {
		return 0
	}
	if _, err := encoding.Decode(raw[:], []byte(b.Opaque[:mintedChars])); err != nil {
		return 0
	}
	return int64(binary.BigEndian.Uint64(raw[:]))
}

// IsZero reports whether b is no id at all.
func (b Bound) IsZero() bool { return b == Bound{} }

func (b Bound) String() string { return b.Tenant + "/" + b.Opaque }

// Segment is the id as one path segment of a link, such as acme~2F0123.
func (b Bound) Segment() string {
	var segment strings.Builder
	segment.Grow(len(b.Tenant) + len("~2F") + len(b.Opaque))
	for _, c := range []byte(b.String()) {
		if c != '~' && unreserved(c) {
			segment.WriteByte(c)
			continue
		}
		const hex = "0123456789ABCDEF"
		segment.Write([]byte{'~', hex[c>>4], hex[c&0xf]})
	}
	return segment.String()
}

// MarshalText returns the id as bodies hold it.
func (b Bound) MarshalText() ([]byte, error) { return b.AppendText(nil) }

// AppendText is MarshalText without the allocation.
func (b Bound) AppendText(text []byte) ([]byte, error) {
	return append(append(append(text, b.Tenant...), '/'), b.Opaque...), nil
}

// UnmarshalText is Parse.
func (b *Bound) UnmarshalText(text []byte) (err error) {
	*b, err = Parse(string(text))
	return err
}

// Within refuses an id of another tenant. It comes before any lookup, so the
// answer does not reveal whether the id exists.
func (b Bound) Within(tenant string) error {
	if b.Tenant != tenant {
		return fault.New(fault.TenantMismatch, "this id belongs to another tenant")
	}
	return nil
}

// Parse reads an id as bodies hold it.
func Parse(text string) (Bound, error) {
	tenant, opaque, _ := strings.Cut(text, "/")
	if !matches(strings.TrimPrefix(tenant, "anon:"), 1) || !matches(opaque, 16) {
		return Bound{}, fault.New(fault.Validation,
			"an id is <tenant>/<opaque>, with 16 to 128 of A-Z a-z 0-9 . _ ~ - after the slash; in a path, write the slash as ~2F or %2F")
	}
	return Bound{Tenant: tenant, Opaque: opaque}, nil
}

// ParseSegment reads an id from a path segment that has been percent-decoded
// once, so it takes both tenant~2Fopaque and tenant/opaque.
func ParseSegment(segment string) (Bound, error) {
	// A % that is left was escaped twice: keep it, so that the grammar refuses it.
	text, err := url.PathUnescape(tildeToPercent.Replace(segment))
	if err != nil {
		return Bound{}, fault.New(fault.Validation, "in an id, ~ must be followed by two hex digits")
	}
	return Parse(text)
}

var tildeToPercent = strings.NewReplacer("%", "%25", "~", "%")

// CheckTenant refuses a name that this host cannot mint ids for.
func CheckTenant(tenant string) error {
	if !matches(tenant, 1) || strings.Contains(tenant, "~") {
		return fault.Invalid("tenant", fmt.Sprintf("tenant %q must be 1 to 128 of A-Z a-z 0-9 . _ -", tenant))
	}
	return nil
}

func matches(part string, shortest int) bool {
	if len(part) < shortest || len(part) > 128 {
		return false
	}
	for _, c := range []byte(part) {
		if !unreserved(c) {
			return false
		}
	}
	return true
}

func unreserved(c byte) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' ||
		c == '.' || c == '_' || c == '~' || c == '-'
}
