package fetch

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"html"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/limits"
)

// Shorter texts occur in too many others, so they count only as a whole value.
const shortestEcho = 4

// redactor finds what a response repeats of its request. A secret is scrubbed,
// so that not even later nodes see it. A sensitive value is only masked.
type redactor struct {
	secrets, sensitive *strings.Replacer
	hidden             sensitiveTexts
}

func newRedactor(secrets []string, hidden sensitiveTexts) redactor {
	for _, secret := range secrets {
		// A secret stored with its scheme, as "Bearer abc", may come back without it.
		if _, credential, ok := strings.Cut(secret, " "); ok {
			secrets = append(secrets, credential)
		}
	}
	return redactor{secrets: replacer(secrets), sensitive: replacer(hidden.Texts), hidden: hidden}
}

// replacer replaces the texts in their common encodings. It is nil if there are none.
func replacer(texts []string) *strings.Replacer {
	var forms []string
	for _, text := range texts {
		if len(text) >= shortestEcho {
			forms = append(forms, encodings(text)...)
		}
	}
	if len(forms) == 0 {
		return nil
	}
	// The earliest pair wins, and one text may begin with another.
	slices.SortFunc(forms, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	var pairs []string
	for _, form := range slices.Compact(forms) {
		pairs = append(pairs, form, expr.Redacted)
	}
	return strings.NewReplacer(pairs...)
}

func encodings(text string) []string {
	forms := []string{
		text, url.QueryEscape(text), url.PathEscape(text), html.EscapeString(text), hex.EncodeToString([]byte(text)),
		escapeJSON(text), strings.ReplaceAll(escapeJSON(text), "/", `\/`),
	}
	// Inside a longer base64 string, only whole groups of three bytes are spelled the same.
	for skip := range 3 {
		if whole := text[skip : len(text)-(len(text)-skip)%3]; len(whole) >= 6 {
			forms = append(forms, base64.RawStdEncoding.EncodeToString([]byte(whole)), base64.RawURLEncoding.EncodeToString([]byte(whole)))
		}
	}
	return forms
}

func (e redactor) scrub(text string) string {
	if e.secrets == nil {
		return text
	}
	return e.secrets.Replace(text)
}

func (e redactor) isSensitive(text string) bool {
	return slices.Contains(e.hidden.Texts, text) || e.sensitive != nil && e.sensitive.Replace(text) != text
}

func (e redactor) text(text string) expr.Value {
	text = e.scrub(text)
	if e.hidden.TooMany || e.isSensitive(text) {
		return expr.Sensitive(expr.String(text).Real)
	}
	return expr.String(text)
}

func (e redactor) headers(header http.Header) expr.Value {
	members := make(expr.Values, len(header))
	for name, values := range header {
		name = strings.ToLower(name)
		members[name] = e.text(strings.Join(values, ", "))
		if name == "set-cookie" || name == "authorization" {
			members[name] = expr.Sensitive(members[name].Real)
		}
	}
	return members.Object()
}

// body is the parsed JSON where the response is JSON, null where it is empty, and text otherwise.
func (e redactor) body(body []byte, isJSON bool) expr.Value {
	if len(body) == 0 {
		return expr.Null
	}
	// JSON under another content type is rewritten too, since its escapes could hide an echo.
	scrubbed, _, err := rewrite(body, e.scrub)
	if err != nil {
		return e.text(string(body))
	}
	v := expr.Plain(scrubbed)
	if len(e.hidden.Texts) > 0 {
		shown, renamed, err := rewrite(scrubbed, func(text string) string {
			if e.isSensitive(text) {
				return expr.Redacted
			}
			return text
		})
		if err != nil || renamed {
			v = expr.Sensitive(scrubbed)
		} else if !bytes.Equal(shown, scrubbed) {
			v.Shown = shown
		}
	}
	if !isJSON {
		if !v.IsSensitive() && (e.secrets == nil || !bytes.Contains(scrubbed, []byte(expr.Redacted))) {
			return e.text(string(body))
		}
		v = expr.Derived(expr.String(string(scrubbed)), v)
	}
	if e.hidden.TooMany {
		return expr.Sensitive(v.Real)
	}
	return v
}

var errNotOneValue = errors.New("not one JSON value within the depth limit")

// rewrite compacts one JSON value and passes each string, number and member
// name through change. It reports whether a name changed.
func rewrite(source []byte, change func(string) string) (result jsontext.Value, renamed bool, err error) {
	out := bytes.NewBuffer(make([]byte, 0, len(source)+1))
	dec, enc := jsontext.NewDecoder(bytes.NewBuffer(source)), jsontext.NewEncoder(out)
	for {
		token, err := dec.ReadToken()
		if err != nil || dec.StackDepth() > limits.JSONDepth {
			return nil, false, errNotOneValue
		}
		if isScalar(token) {
			text := token.String()
			if changed := change(text); changed != text {
				token, renamed = jsontext.String(changed), renamed || readName(dec)
			}
		}
		if err := enc.WriteToken(token); err != nil {
			return nil, false, errNotOneValue
		}
		if dec.StackDepth() == 0 {
			break
		}
	}
	if _, err := dec.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, false, errNotOneValue
	}
	return bytes.TrimSpace(out.Bytes()), renamed, nil
}
