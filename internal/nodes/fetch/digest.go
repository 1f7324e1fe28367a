package fetch

import (
	"crypto/sha256"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/unicode/norm"

	"github.com/wophost/wophost/internal/expr"
)

// A business key compares the digests of two calls for 14 days, across
// upgrades, so what goes into one is frozen by the vectors in digest_test.go.

var (
	credentialHeader = regexp.MustCompile(`(?i)authorization|cookie|api-?key|token|secret|signature|^x-auth`)
	credentialField  = regexp.MustCompile(`(?i)^(access[_-]?token|api[_-]?key)$`)
)

// Digest is the same for two requests that ask the same of a service. It leaves
// out credentials, the order of members, and how numbers and text are spelt.
func (f *node) Digest(request expr.Value) ([]byte, error) {
	stored, err := readRequest(request)
	if err != nil {
		return nil, err
	}
	address, query, _ := strings.Cut(stored.URL.withoutSecrets(), "?")
	parts := []string{stored.Method, plainPath(address), plainFields(query + stored.Query.withoutSecrets())}
	for _, name := range slices.Sorted(maps.Keys(stored.Headers)) {
		value := stored.Headers[name]
		if !credentialHeader.MatchString(name) && !slices.ContainsFunc(value, func(p piece) bool { return p.Secret != "" }) {
			parts = append(parts, name+": "+norm.NFC.String(value.withoutSecrets()))
		}
	}
	body := stored.Body.withoutSecrets()
	switch media, _ := parseContentType(stored.Headers[contentTypeHeader].withoutSecrets()); {
	case media == formType:
		body = plainFields(body)
	case jsonType.MatchString(media):
		body = plainJSON(body)
	default:
		body = norm.NFC.String(body)
	}
	joined, err := json.Marshal(append(parts, body), jsontext.AllowInvalidUTF8(true))
	digest := sha256.Sum256(joined)
	return digest[:], err
}

func (d draft) withoutSecrets() string {
	var text strings.Builder
	for _, p := range d {
		text.WriteString(p.Text)
	}
	return text.String()
}

// plainText gives all spellings of a text, or of a number in one, the same one.
func plainText(text string) string {
	if v := jsontext.Value(text); v.Kind() == '0' && v.IsValid() && strings.Contains(text, ".") {
		return expr.ShortestNumber(text)
	}
	return norm.NFC.String(text)
}

func plainPath(address string) string {
	segments := strings.Split(address, "/")
	for i, segment := range segments {
		if text, err := url.PathUnescape(segment); err == nil {
			segments[i] = url.PathEscape(norm.NFC.String(text))
		}
	}
	return strings.Join(segments, "/")
}

func plainFields(encoded string) string {
	fields, err := url.ParseQuery(encoded)
	if err != nil {
		return encoded
	}
	maps.DeleteFunc(fields, func(name string, _ []string) bool { return credentialField.MatchString(name) })
	for _, values := range fields {
		for i := range values {
			values[i] = plainText(values[i])
		}
	}
	return fields.Encode()
}

func plainJSON(body string) string {
	v, _, err := rewrite([]byte(body), func(token jsontext.Token) jsontext.Value {
		if token.Kind() == '0' {
			return jsontext.Value(expr.ShortestNumber(token.String()))
		}
		return expr.String(norm.NFC.String(token.String())).Real
	})
	if err != nil || v.Format(jsontext.ReorderRawObjects(true)) != nil {
		return body
	}
	return string(v)
}
