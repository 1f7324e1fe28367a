package fetch_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/nodes"
	"github.com/wophost/wophost/internal/nodes/nodetest"
)

func TestResponsesAreDecodedAsDeclared(t *testing.T) {
	s, answer := echoing(t)
	for _, c := range [][3]string{
		{"application/json; charset=utf-8", `{ "id": 9007199254740993, "f": 1.10 }`, `{"id":9007199254740993,"f":1.10}`},
		{"application/problem+json", ` [true] `, `[true]`},
		{"text/json", `[1]`, `[1]`},
		{"application/x-amz-json-1.1", `[1]`, `[1]`},
		{"Application/JSON;", "\ufeff[1]", `[1]`},
		{"application/json", `["cut \ud83d"]`, "[\"cut \ufffd\"]"},
		{"application/json", ``, `null`},
		{"application/json", "\n", `null`},
		{"application/json; charset=ISO-8859-15", "[\"Zo\xeb \xa4\"]", `["Zoë €"]`},
		{"application/json; charset=utf-16", "\xfe\xff\x00[\x001\x00]", `[1]`},
		{"text/plain; charset=windows-1252", "M\xfcller, 5 \x80", `"Müller, 5 €"`},
		{"text/plain; charset=Shift_JIS", "\x93\xfa\x96\x7b", `"日本"`},
		{"text/plain; charset=utf-8", "kept \ufffd", "\"kept \ufffd\""},
		{"text/plain", `{ "a": 1 }`, `"{ \"a\": 1 }"`},
		{"application/pdf", "%PDF\xff\xfe", `"JVBERv/+"`},
	} {
		answer(c[0], c[1])
		outputs := s.mustFetch(t, `url: SERVICE`, nil)
		if got := outputs["body"]; string(got.Real) != c[2] || got.IsSensitive() || (outputs["bodyEncoding"].Text() == "base64") != (c[0] == "application/pdf") {
			t.Errorf("%s %s: got %s", c[0], c[1], outputs.Object().Real)
		}
	}
}

func TestADamagedResponseFailsTheNode(t *testing.T) {
	s, answer := echoing(t)
	for _, c := range [][3]string{
		{"application/json", `{"a":1} trailing`, "goes on after its JSON ends"},
		{"application/json", `{"flagged":tr`, "ends before its JSON does"},
		{"application/json", `<html>`, "is not valid JSON"},
		{"application/json", `{"flagged":true,"flagged":false}`, "has a member twice"},
		{"application/json", strings.Repeat("[", 65) + strings.Repeat("]", 65), "nested more than 64"},
		{"application/json", "[\"caf\xe9\"]", "not valid text"},
		{"text/plain", "caf\xe9", "not valid text"},
		{"text/plain; charset=utf-8", "caf\xe9", "not valid text"},
		{"text/plain; charset=klingon", "x", "charset that is not known"},
	} {
		answer(c[0], c[1])
		_, err := s.fetch(t, `url: SERVICE`, routeOnStatus, nil)
		if failure := nodetest.WantFailure(t, err, fault.UpstreamUnavailable, c[2]); failure.Retryable || !failure.OutcomeUnknown || failure.Outputs["status"].Text() != "0" {
			t.Errorf("%s: %+v", c[1], failure)
		}
	}
}

func TestCompressedResponses(t *testing.T) {
	s := newService(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Content-Encoding", r.URL.Query().Get("coding"))
		zipped := gzip.NewWriter(w)
		if r.URL.Path == "/bomb" {
			_, _ = zipped.Write(bytes.Repeat([]byte(" "), 2<<20))
		}
		fmt.Fprintf(zipped, `{"asked":%q}`, r.Header.Get("Accept-Encoding"))
		_ = zipped.Close()
	})
	nodetest.WantJSON(t, s.mustFetch(t, `url: "SERVICE?coding=gzip"`, nil)["body"].Real, `{"asked":"identity"}`)
	for target, want := range map[string]string{"/bomb?coding=gzip": "larger than 1 MiB", "?coding=br": "other than gzip", "?coding=deflate": "not compressed as"} {
		_, err := s.fetch(t, `url: "SERVICE`+target+`"`, "", nil)
		_ = nodetest.WantFailure(t, err, fault.UpstreamUnavailable, want)
	}
}

func TestARefusalKeepsItsReason(t *testing.T) {
	s := newService(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/problem+json")
		w.WriteHeader(http.StatusUnprocessableEntity)
		if r.URL.Path == "/page" {
			fmt.Fprint(w, "<h1>\n  Blocked\x1b</h1>"+strings.Repeat(" x", 5000))
			return
		}
		fmt.Fprintf(w, `{"detail": "the checksum is wrong", "iban": %q, "key": %q}`, r.Header.Get("Iban"), "got "+r.Header.Get("Key"))
	})
	const config, answered = `url: SERVICE, headers: {Iban: "${a}", Key: "${secrets.KEY}"}`, "the service answered 422 Unprocessable Entity"
	scope := nodetest.Variables{"a": nodetest.Sensitive(`"XX00 1234"`)}
	for config, want := range map[string]string{
		config: answered + `: {"detail":"the checksum is wrong","iban":"[REDACTED]","key":"got [REDACTED]"}`,
		config + `}, outputSensitivity: {body: true`: answered,
		`url: SERVICE/page`:                          answered + ": <h1> Blocked </h1>" + strings.Repeat(" x", 241) + "…",
	} {
		if _, err := s.fetch(t, config, "", scope); err == nil || err.Error() != want {
			t.Errorf("got  %v\nwant %s", err, want)
		}
	}
}

func TestAConflictIsRetriedOnlyForARepeatedKey(t *testing.T) {
	s := newService(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusConflict) })
	for _, c := range []struct {
		config  string
		attempt nodes.Attempt
		want    bool
	}{
		{`method: POST`, nodes.Attempt{Number: 1}, false},
		{`method: POST`, nodes.Attempt{Number: 2}, true},
		{`method: POST`, nodes.Attempt{Number: 1, MayRepeat: true}, true},
		{`method: POST, idempotency: {mode: disabled}`, nodes.Attempt{Number: 2}, false},
		{`method: POST, idempotency: {mode: disabled}, headers: {idempotency-key: mine}`, nodes.Attempt{Number: 2}, true},
	} {
		node := nodetest.Load(t, s.options, `type: core.openwop.http.fetch, config: {url: "`+s.URL+`", `+c.config+`}`, "")
		outcome, _ := nodetest.StartNode(t, node, nil)
		c.attempt.Tenant, c.attempt.IdempotencyKey, c.attempt.Request = "acme", "key-1", outcome.(nodes.Effect).Request
		_, err := node.Step.(nodes.Performer).Perform(t.Context(), c.attempt)
		if failure := nodetest.WantFailure(t, err, fault.UpstreamUnavailable, "409"); failure.Retryable != c.want || failure.OutcomeUnknown != c.want {
			t.Errorf("%s, attempt %d: %+v", c.config, c.attempt.Number, failure)
		}
	}
}

func TestAMaskIsNeverSentOn(t *testing.T) {
	s, answer := echoing(t)
	answer("application/json", `{"ref":`+string(expr.String("INV-"+secret).Real)+`,"id":7}`)
	scope := nodetest.Variables{"a": s.mustFetch(t, `url: SERVICE, headers: {A: "${secrets.KEY}"}`, nil)["body"], "b": nodetest.Sensitive(`"[REDACTED]"`)}
	nodetest.WantJSON(t, scope["a"].Logged(), `{"ref":"INV-[REDACTED]","id":7}`)
	for value, want := range map[string]string{
		`${a}`: "secret was taken out", `${a.ref}`: "secret was taken out", `for ${a.ref}`: "secret was taken out",
		`${a.ref.lowerAscii()}`: "secret was taken out", `${a.ref == 'x'}`: "secret was taken out", `${[a]}`: "secret was taken out",
		`${b}`: "give the real value",
	} {
		_, err := s.fetch(t, `url: SERVICE, method: POST, body: {v: "`+value+`"}`, "", scope)
		_ = nodetest.WantFailure(t, err, fault.Validation, want)
	}
	answer("text/plain", "")
	s.mustFetch(t, `url: SERVICE, method: POST, body: {next: "${a.id + 1}"}`, scope)
	if _, sent, requests := s.received(); sent != `{"next":8}` || requests != 2 {
		t.Errorf("request %d was %s", requests, sent)
	}
}
