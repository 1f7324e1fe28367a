package webhooks

import (
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/wophost/wophost/internal/must"
	"github.com/wophost/wophost/internal/outbox"
)

type vector struct {
	Secret  string            `json:"secret"`
	Now     int64             `json:"now"`
	Headers map[string]string `json:"headers"`
	Body    string            `json:"body"`
}

func readVector() (v vector) {
	must.Do(json.Unmarshal(must.Get(os.ReadFile("../../spec/signature-vector.json")), &v))
	return v
}

func TestThePublishedVectorIsWhatWeSend(t *testing.T) {
	v, header := readVector(), http.Header{}
	id := outbox.CallbackID("acme")
	id.Opaque = v.Headers["webhook-id"]
	describe(header, outbox.CallbackID("acme"), id, "interrupt.requested")
	Sign(header, v.Secret, id.Opaque, time.Unix(v.Now, 0), []byte(v.Body))

	equal(t, "headers", len(header), len(v.Headers))
	for name, want := range v.Headers {
		equal(t, name, header.Get(name), want)
	}
	equal(t, "the library's verdict", passesLibrary(v.Secret, received{Request: &http.Request{Header: header}, body: []byte(v.Body)}), true)
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	equal(t, "the schema's verdict", compiler.MustCompile("../../spec/callback.schema.json").Validate(must.Get(jsonschema.UnmarshalJSON(strings.NewReader(v.Body)))), nil)
}

func TestVerifyTakesEachSchemeAlone(t *testing.T) {
	v := readVector()
	body, now := []byte(v.Body), time.Unix(v.Now, 0)
	for scheme, messageID := range map[string]string{"webhook-": v.Headers["webhook-id"], "openwop-": "", "wophost-": ""} {
		t.Run(scheme, func(t *testing.T) {
			header := http.Header{}
			for name, value := range v.Headers {
				if strings.HasPrefix(name, scheme) {
					header.Set(name, value)
				}
			}
			equal(t, "signed", must.Get(Verify(v.Secret, header, body, now.Add(Tolerance))), Signed{messageID, now.UTC()})
			equal(t, "late", errorOf(Verify(v.Secret, header, body, now.Add(Tolerance+time.Second))), ErrStale)
			equal(t, "early", errorOf(Verify(v.Secret, header, body, now.Add(-Tolerance-time.Second))), ErrStale)
			equal(t, "another secret", errorOf(Verify(NewSecret(), header, body, now)), ErrBadSignature)
			equal(t, "another body", errorOf(Verify(v.Secret, header, body[1:], now)), ErrBadSignature)

			for _, values := range header {
				values[0] = strings.ReplaceAll(values[0], v.Headers["openwop-timestamp"], "1790000001")
			}
			equal(t, "another timestamp", errorOf(Verify(v.Secret, header, body, now)), ErrBadSignature)
		})
	}
}

func TestVerifyRefuses(t *testing.T) {
	now, header := time.Now(), http.Header{}
	equal(t, "no signature", errorOf(Verify("secret", header, nil, now)), ErrUnsigned)
	Sign(header, "", "", now, nil)
	equal(t, "an empty secret", errorOf(Verify("", header, nil, now)), ErrBadSignature)
	Sign(header, "secret", "", now, nil)
	header.Set(HeaderAlgorithm, "v2")
	equal(t, "an unknown algorithm", errorOf(Verify("secret", header, nil, now)), ErrAlgorithm)
}

func TestVerifyTakesEitherSecretDuringARotation(t *testing.T) {
	now, header := time.Now(), http.Header{}
	secrets := keyring{Current: NewSecret(), Previous: NewSecret(), PreviousExpiresAt: now.Add(time.Hour).UnixMilli()}
	secrets.sign(header, "message", now, nil)
	for _, secret := range []string{secrets.Current, secrets.Previous} {
		equal(t, "message id", must.Get(Verify(secret, header, nil, now)).MessageID, "message")
	}
}
