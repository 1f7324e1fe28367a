package egress

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/wophost/wophost/internal/egress/egresstest"
)

var acmeWebhook = Use{Tenant: "acme", Purpose: Webhook}

// rig is a client that can reach only the test servers routed through its dialer.
type rig struct {
	*Client
	names  *egresstest.Resolver
	dialer *egresstest.Dialer
}

func newRig(t testing.TB, o Options) rig {
	t.Helper()
	r := rig{names: &egresstest.Resolver{}, dialer: &egresstest.Dialer{}}
	o.Resolver, o.Dialer = r.names, r.dialer
	var err error
	if r.Client, err = New(o); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(r.Close)
	return r
}

func TestVectors(t *testing.T) {
	r := newRig(t, Options{})
	for _, v := range egresstest.Vectors() {
		if err := r.Check(t.Context(), acmeWebhook, v.URL); (err == nil) != v.Accept {
			t.Errorf("%s: got %v, want accept=%v", v.URL, err, v.Accept)
		}
	}
	if dialed := r.dialer.Dialed(); len(dialed) > 0 {
		t.Errorf("a check dialed %v", dialed)
	}
}

func TestPolicy(t *testing.T) {
	everything := []string{"0.0.0.0/0", "::/0", "*.example.com", "metadata.google.internal", "http://169.254.169.254"}
	cases := []struct {
		name           string
		options        Options
		accept, refuse []string
	}{
		{
			name: "Default",
			accept: []string{
				"https://public.example.com", "https://unknown.example.com", "https://user:pw@public.example.com:8443/#x",
				"https://bücher.example.com", "https://my_app.r3---sn.example.com", "https://[64:ff9b::5db8:d822]",
			},
			refuse: []string{
				"", "http://public.example.com", "https://inside.example.com", "https://mixed.example.com",
				"https://zoned.example.com", "https://nat64.example.com", "https://localhost", "https://a.localhost.", "https://10.0.0.5", "https://[::1]",
				"https://public.example.com:0", "https://public.example.com/?a b", "https://a..example.com",
				"https://[2606:4700::1%25eth0]", "https://1.2.3.4.5", "https://example.0x10", "https://0o177.0.0.1", "https://08.0.0.1",
				"https://public.example.com/" + strings.Repeat("a", MaxURLLength),
			},
		},
		{
			name:    "HostAdmitsItsPrivateAnswers",
			options: Options{Allow: []string{"Inside.Example.com.", "localhost", "docs.example.com"}},
			accept:  []string{"https://inside.example.com:8443", "https://localhost", "https://public.example.com"},
			refuse:  []string{"http://inside.example.com", "https://10.0.0.5", "https://mixed.example.com", "https://docs.example.com"},
		},
		{
			name:    "SuffixMatchesWholeLabels",
			options: Options{Allow: []string{"*.example.com"}},
			accept:  []string{"https://inside.example.com"},
			refuse:  []string{"https://example.com", "https://notexample.com"},
		},
		{
			name:    "RangeAdmitsLiteralsAndNames",
			options: Options{Allow: []string{"10.0.0.0/24", "192.0.2.1"}},
			accept:  []string{"https://10.0.0.9", "https://inside.example.com", "https://docs.example.com", "https://[64:ff9b::10.0.0.9]"},
			refuse:  []string{"https://10.0.1.1", "http://10.0.0.9"},
		},
		{
			name:    "OriginAdmitsOneSchemeAndPort",
			options: Options{Allow: []string{"http://127.0.0.1:9000", "http://inside.example.com"}},
			accept:  []string{"http://127.0.0.1:9000/x", "http://inside.example.com:80/x"},
			refuse: []string{
				"http://127.0.0.1:9001", "https://127.0.0.1:9000", "http://localhost:9000", "http://inside.example.com:81",
				"http://public.example.com:9000", "http://10.0.0.5",
			},
		},
		{
			name: "NarrowedEntries",
			options: Options{Allow: []string{
				"10.0.0.1;tenant=acme", "10.0.0.2;tenant=other;,10.0.0.3;for=webhook;for=fetch", "10.0.0.4;tenant=acme;for=fetch",
			}},
			accept: []string{"https://10.0.0.1", "https://10.0.0.3"},
			refuse: []string{"https://10.0.0.2", "https://10.0.0.4"},
		},
		{
			name: "DenyWins",
			options: Options{
				AllowPrivate: true, Allow: []string{"inside.example.com"},
				Deny: []string{"10.0.0.0/8", "*.bad.example.com", "https://93.184.216.34:8443", "2002::/16", "11.0.0.1;tenant=other"},
			},
			accept: []string{"https://public.example.com", "https://11.0.0.1"},
			refuse: []string{
				"https://inside.example.com", "https://X.BAD.example.com.", "https://public.example.com:8443",
				"https://[2002:5db8:d822::1]", "https://[64:ff9b::10.1.1.1]",
			},
		},
		{
			name:    "AllowPrivate",
			options: Options{AllowPrivate: true},
			accept:  []string{"http://localhost:3000", "http://[::1]:3000", "http://192.168.1.4", "https://[fd12::1]"},
			refuse:  []string{"https://192.0.2.1", "ftp://127.0.0.1"},
		},
		{
			name:    "MetadataStaysRefusedUnderEveryAllowance",
			options: Options{AllowPrivate: true, Allow: everything},
			refuse: []string{
				"http://169.254.169.254", "https://metadata.google.internal", "https://zoned.example.com", "https://nat64.example.com", "https://100.100.100.200",
				"https://168.63.129.16", "https://[fd00:ec2::254]", "https://[64:ff9b:1::a9fe:a9fe]", "https://0.0.0.0", "https://[::]",
			},
		},
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			r := newRig(t, c.options)
			r.names.Set("public.example.com", "93.184.216.34")
			r.names.Set("mixed.example.com", "93.184.216.34", "10.0.0.5")
			r.names.Set("zoned.example.com", "fe80::1%eth0")
			r.names.Set("nat64.example.com", "64:ff9b::a9fe:a9fe")
			r.names.Set("docs.example.com", "192.0.2.1")
			r.names.Set("localhost", "127.0.0.1", "::1")
			for _, name := range []string{"inside.example.com", "example.com", "notexample.com"} {
				r.names.Set(name, "10.0.0.5")
			}
			for _, url := range c.accept {
				if v := r.Explain(t.Context(), acmeWebhook, url); v.Refusal != nil {
					t.Errorf("%s is refused: %s", url, v.Refusal.Detail)
				}
			}
			for _, url := range c.refuse {
				if r.Check(t.Context(), acmeWebhook, url) == nil {
					t.Errorf("%s is accepted", url)
				}
			}
		})
	}
}

func TestBadOptionsAreNamed(t *testing.T) {
	for _, entry := range []string{
		"", "*", "*.10.0.0.1", "host:8080", "10.0.0.0/33", "::ffff:10.0.0.0/104", "http://host/path", "ftp://host",
		"host;for=mail", "host;tenant=", "host;color=red",
		"host;tenant=a,b", "host;for=callback,webhook", "first,host;tenant=a, b;for=fetch",
	} {
		if _, err := New(Options{Deny: []string{entry}}); err == nil || !strings.Contains(err.Error(), fmt.Sprintf("deny entry %q", entry)) {
			t.Errorf("%q: got %v", entry, err)
		}
	}
	for want, o := range map[string]Options{
		"connect timeout":    {Limits: Limits{Connect: MaxConnect + 1}},
		"response timeout":   {Limits: Limits{Response: MaxResponse + 1}},
		"response size":      {Limits: Limits{Body: -1}},
		"no PEM certificate": {CAFiles: []string{"doc.go"}},
	} {
		if _, err := New(o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestOnlyTheOperatorLearnsWhatANameResolvedTo(t *testing.T) {
	var told string
	r := newRig(t, Options{OnRefusal: func(use Use, origin string, refusal *Refusal) {
		told = fmt.Sprint(use.Tenant, " ", origin, " ", refusal.Detail)
	}})
	r.names.Set("db.example.com", "10.1.2.3")

	err := r.Check(t.Context(), acmeWebhook, "https://user:s3cret@db.example.com/s3cret?s3cret")

	if _, refused := errors.AsType[*Refusal](err); !refused || err.Error() != "the destination is not allowed" {
		t.Errorf("the tenant sees %v", err)
	}
	if want := "acme https://db.example.com 10.1.2.3 is in 10.0.0.0/8 (private)"; told != want {
		t.Errorf("the operator sees %q, want %q", told, want)
	}
}

// spellings writes an IPv4 address in every form that some client would dial.
func spellings(ip [4]byte) []string {
	dotted := netip.AddrFrom4(ip).String()
	high, low := uint32(ip[0])<<8|uint32(ip[1]), uint32(ip[2])<<8|uint32(ip[3])
	whole := high<<16 | low
	fullWidth := strings.Map(func(r rune) rune { return r - '0' + '０' }, dotted)
	return []string{
		dotted + ".", fullWidth, strings.ReplaceAll(dotted, ".", "。"), "user@" + dotted + ":8443",
		fmt.Sprint(whole), fmt.Sprintf("0X%X", whole), fmt.Sprintf("0%o", whole),
		fmt.Sprintf("%d.%d", ip[0], whole&0xffffff), fmt.Sprintf("%d.%d.%d", ip[0], ip[1], low),
		fmt.Sprintf("0%o.0x%x.%d.000%o", ip[0], ip[1], ip[2], ip[3]),
		"[::ffff:" + dotted + "]", fmt.Sprintf("[0:0:0:0:0:FFFF:%04X:%04X]", high, low),
		"[64:ff9b::" + dotted + "]", fmt.Sprintf("[2002:%x:%x::1]", high, low), "[::" + dotted + "]",
	}
}

func TestEverySpellingGetsTheSameVerdict(t *testing.T) {
	r := newRig(t, Options{Allow: []string{"192.168.0.0/17"}, Deny: []string{"8.0.0.0/8"}})
	starts := []netip.Addr{netip.MustParseAddr("8.0.0.0")}
	for _, b := range blocks {
		if b.prefix.Addr().Is4() {
			starts = append(starts, b.prefix.Addr())
		}
	}
	// Random addresses are nearly all public, so keep some leading bytes of a listed range.
	addresses := rapid.Custom(func(t *rapid.T) [4]byte {
		ip := rapid.SampledFrom(starts).Draw(t, "range").As4()
		for i := rapid.IntRange(0, 4).Draw(t, "kept"); i < 4; i++ {
			ip[i] = rapid.Byte().Draw(t, "byte")
		}
		return ip
	})
	for seed := range 1000 {
		ip := addresses.Example(seed)
		dotted := netip.AddrFrom4(ip).String()
		accepted := r.Check(t.Context(), acmeWebhook, "https://"+dotted) == nil
		r.names.Set("name.example.com", dotted)
		r.names.Set("dns64.example.com", "64:ff9b::"+dotted)
		for _, host := range append(spellings(ip), "name.example.com", "dns64.example.com") {
			if err := r.Check(t.Context(), acmeWebhook, "https://"+host+"/hook"); (err == nil) != accepted {
				t.Fatalf("seed %d: %s accepted=%v, but %s gives %v", seed, dotted, accepted, host, err)
			}
		}
	}
}
