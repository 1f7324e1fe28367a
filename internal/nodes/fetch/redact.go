package fetch

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"html"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/expr"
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
		pairs = append(pairs, form, expr.Scrubbed)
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

// show is how a text that has been scrubbed reads in events.
func (e redactor) show(text string) string {
	if e.isSensitive(text) {
		return expr.Redacted
	}
	return strings.ReplaceAll(text, expr.Scrubbed, expr.Redacted)
}

func (e redactor) text(text string) expr.Value {
	text = e.scrub(text)
	v := expr.String(text)
	if e.hidden.TooMany {
		return expr.Sensitive(v.Real)
	}
	if shown := e.show(text); shown != text {
		v.Shown = expr.String(shown).Real
	}
	return v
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

// body is null for an empty one, and base64 for one that is no text.
func (e redactor) body(c content) expr.Value {
	switch {
	case c.json != nil:
		return e.json(c.json)
	case c.binary != nil:
		return e.text(base64.StdEncoding.EncodeToString(c.binary))
	case c.text == "":
		return expr.Null
	}
	// JSON under another content type could hide an echo in its escapes.
	if e.secrets != nil || len(e.hidden.Texts) > 0 {
		if parsed, err := expr.ReadJSON([]byte(c.text), jsontext.AllowDuplicateNames(true)); err == nil {
			if v := e.json(parsed); v.IsSensitive() {
				return expr.Value{Real: expr.String(string(v.Real)).Real, Shown: expr.String(expr.Plain(v.Shown).Text()).Real}
			}
		}
	}
	return e.text(c.text)
}

func (e redactor) json(v jsontext.Value) expr.Value {
	if e.secrets != nil {
		scrubbed, _, err := rewrite(v, changeText(e.scrub))
		if err != nil {
			return expr.Sensitive(expr.String(expr.Scrubbed).Real)
		}
		v = scrubbed
	}
	if e.hidden.TooMany {
		return expr.Sensitive(v)
	}
	if len(e.hidden.Texts) == 0 && !bytes.Contains(v, []byte(expr.Scrubbed)) {
		return expr.Plain(v)
	}
	switch shown, renamed, err := rewrite(v, changeText(e.show)); {
	case err != nil || renamed:
		return expr.Sensitive(v)
	case bytes.Equal(shown, v):
		return expr.Plain(v)
	default:
		return expr.Value{Real: v, Shown: shown}
	}
}

// changeText makes a string of a number whose text it changes.
func changeText(change func(string) string) func(jsontext.Token) jsontext.Value {
	return func(token jsontext.Token) jsontext.Value {
		text := token.String()
		if changed := change(text); changed != text {
			return expr.String(changed).Real
		}
		return nil
	}
}

// rewrite compacts one JSON value, and puts in place of each string, number and
// member name what change gives for it, unless that is nil. It reports whether a name was replaced.
func rewrite(source []byte, change func(jsontext.Token) jsontext.Value) (result jsontext.Value, renamed bool, err error) {
	out := bytes.NewBuffer(make([]byte, 0, len(source)+1))
	repeats := jsontext.AllowDuplicateNames(true)
	dec, enc := jsontext.NewDecoder(bytes.NewBuffer(source), repeats), jsontext.NewEncoder(out, repeats)
	for done := false; !done; done = dec.StackDepth() == 0 {
		token, err := dec.ReadToken()
		if err != nil {
			return nil, false, err
		}
		var changed jsontext.Value
		if isScalar(token) {
			changed = change(token)
		}
		if changed == nil {
			err = enc.WriteToken(token)
		} else {
			err, renamed = enc.WriteValue(changed), renamed || expr.ReadName(dec)
		}
		if err != nil {
			return nil, false, err
		}
	}
	return bytes.TrimSpace(out.Bytes()), renamed, nil
}
