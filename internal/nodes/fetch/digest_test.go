package fetch_test

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"testing"

	"github.com/wophost/wophost/internal/nodes"
	"github.com/wophost/wophost/internal/nodes/fetch"
	"github.com/wophost/wophost/internal/nodes/nodetest"
)

// digests gives the hash of the stored request, and the digest of the call that it makes.
func digests(t *testing.T, config string, scope nodetest.Variables) (stored, call string) {
	t.Helper()
	node := nodetest.Load(t, fetch.Options{}, `type: core.openwop.http.fetch, config: {method: POST, `+config+`}`, "")
	outcome, err := nodetest.StartNode(t, node, scope)
	if err != nil {
		t.Fatal(err)
	}
	request := outcome.(nodes.Effect).Request
	digest, err := node.Step.(nodes.Digester).Digest(request)
	if err != nil {
		t.Fatal(err)
	}
	return fmt.Sprintf("%x", sha256.Sum256(request.Real))[:16], hex.EncodeToString(digest)[:16]
}

// Databases hold both digests for 14 days. The first column is what the first release stored.
func TestDigestsAreFrozen(t *testing.T) {
	scope := nodetest.Variables{"a": nodetest.Plain(`{"id":"é 7","amount":10.50,"tags":["x",2]}`), "b": nodetest.Sensitive(`"4111 1111"`)}
	for _, c := range []struct{ stored, call, config string }{
		{"20b237c14729fa42", "d79bb42dadebe124", `url: "https://pay.example.com/refunds"`},
		{"ae4eef2e0b0a6a03", "5c9ab0620bc0e260", `url: "https://pay.example.com/orders/${a.id}?v=2", query: {tag: "${a.tags}", key: "${secrets.KEY}"}`},
		{"20a57f3d73f6dffe", "4d7d5c41e75c0394", `url: "https://pay.example.com", headers: {Authorization: "Bearer ${secrets.KEY}", X-Order: "${a.id}"}, body: {z: "${a}", cents: "${a.amount * 100}"}`},
		{"15feab65b362bd40", "3361ea7fed019941", `url: "https://pay.example.com", body: {card: "${b}", login: {key: "k-${secrets.KEY}"}}`},
		{"ea72d5343f27a6db", "50a51d680a577d1d", `url: "https://pay.example.com", ` + form + `, body: {amount: "${a.amount}", "meta[id]": "${a.id}", tag: "${a.tags}"}`},
		{"ab75c819dc26ba58", "71565ed7d3320e3b", `url: "https://pay.example.com", headers: {content-type: text/xml}, body: "<id>${a.id}</id>"`},
	} {
		if stored, call := digests(t, c.config, scope); stored != c.stored || call != c.call {
			t.Errorf("%s: got %q, %q", c.config, stored, call)
		}
	}
}

func TestADigestIgnoresOnlyCredentialsOrderAndSpelling(t *testing.T) {
	const url = `url: "https://pay.example.com/x", `
	for _, c := range []struct {
		config, first, second string
		same                  bool
	}{
		{`body: "${a}"`, `{"x":1,"y":[10.50,"é"]}`, `{"y":[1.05e1,"e\u0301"],"x":1.0}`, true},
		{`body: {v: "${a}", key: "${secrets.KEY}"}`, `{"x":1,"y":"\u0061"}`, `{"y":"a","x":1}`, true},
		{form + `, body: "${a}"`, `{"x":10.50,"y":1}`, `{"y":1,"x":10.5}`, true},
		{`headers: {Authorization: "Bearer ${a}", X-Api-Key: "${a}"}, query: {access_token: "${a}"}`, `"first"`, `"second"`, true},
		{`body: "${a}"`, `[1,2]`, `[2,1]`, false},
		{`body: "${a}"`, `[1]`, `["1"]`, false},
		{`body: "${a}"`, `["1.10"]`, `["1.1"]`, false},
		{`body: "${a}"`, `9007199254740993`, `9007199254740992`, false},
		{`body: {token: "${a}"}`, `"card-1"`, `"card-2"`, false},
		{`query: {id: "${a}"}`, `"007"`, `"7"`, false},
		{`headers: {Stripe-Account: "${a}"}`, `"first"`, `"second"`, false},
	} {
		_, first := digests(t, url+c.config, nodetest.Variables{"a": nodetest.Sensitive(c.first)})
		_, second := digests(t, url+c.config, nodetest.Variables{"a": nodetest.Sensitive(c.second)})
		if (first == second) != c.same {
			t.Errorf("%s with %s and %s: same is %v", c.config, c.first, c.second, !c.same)
		}
	}
}
