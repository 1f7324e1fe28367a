package fetch

import (
	"bytes"
	"errors"
	"fmt"
	"html"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/net/http/httpguts"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/nodes"
	"github.com/wophost/wophost/internal/workflow"
)

const maxRequestBytes = 2 << 20

// template is one text of a request as its author wrote it: literals, and holes
// that each know how a value must be escaped to land there.
type template []part

// part is a literal, a computed value or a secret.
type part struct {
	literal string
	source  nodes.Source
	secret  string
	place   place
	// field is the name that a query's or a form's value follows. It is empty for a whole form.
	field string
	// keepsLists refuses a list that would leave no trace in the request.
	keepsLists bool
	// needsText refuses an empty value in the query of a DELETE, which a service may take for no filter.
	needsText bool
	// needsValue refuses a null that the author did not write, where leaving the field out could widen what a call does.
	needsValue bool
}

// draft is a template with the run's data filled in. That data only ever becomes
// Text, which is never read as a template again, so it cannot name a secret.
type draft []piece

type piece struct {
	Text   string `json:"text,omitempty"`
	Secret string `json:"secret,omitempty"`
	Place  place  `json:"place,omitempty"`
}

// place is where in a request a value lands. Drafts store these names.
type place string

const (
	asBase       place = "base"
	inHost       place = "host"
	inPath       place = "path"
	inQuery      place = "query"
	asQueryField place = "field"
	asFormField  place = "formField"
	inHeader     place = "header"
	asJSON       place = "json"
	inJSONString place = "jsonString"
	inXML        place = "xml"
	inText       place = "text"
	inKey        place = "key"
)

func compileTemplate(text *expr.Text, where place) template {
	if text == nil {
		return nil
	}
	l := make(template, len(text.Parts))
	for i, p := range text.Parts {
		switch {
		case p.Program != nil:
			l[i] = part{source: p.Program, place: where}
		case p.Secret != "":
			l[i] = part{secret: p.Secret, place: where}
		default:
			l[i] = part{literal: p.Literal}
		}
	}
	return l
}

func (p part) isLiteral() bool { return p.source == nil && p.secret == "" }

func (l template) namesSecret() bool {
	return slices.ContainsFunc(l, func(p part) bool { return p.secret != "" && p.secret != workflow.ResumeURL })
}

func (l template) constant() (string, bool) {
	var text strings.Builder
	for _, p := range l {
		if !p.isLiteral() {
			return "", false
		}
		text.WriteString(p.literal)
	}
	return text.String(), true
}

// escapeLiterals is for a text whose literals are data too, such as a query value.
func (l template) escapeLiterals(escape func(string) string) template {
	for i := range l {
		l[i].literal = escape(l[i].literal)
	}
	return l
}

// rendering is what the templates of one request have in common.
type rendering struct {
	scope  expr.Scope
	inputs expr.Values
	// lastKind is that of the latest value that was filled in.
	lastKind jsontext.Kind
	// failure is the first thing that came out wrong.
	failure        error
	size           int
	sensitiveReads sensitiveReads
}

func (r *rendering) refuse(name string, cause error) {
	if r.failure == nil {
		r.failure = &nodes.Failure{Code: fault.Validation, Message: name + ": " + cause.Error()}
	}
}

func (l template) render(r *rendering, name string) draft {
	var d draft
	var text strings.Builder
	flush := func() {
		if text.Len() > 0 {
			d = append(d, piece{Text: text.String()})
			text.Reset()
		}
	}
	for _, p := range l {
		if p.secret != "" {
			flush()
			d = append(d, piece{Secret: p.secret, Place: p.place})
			continue
		}
		escaped := p.literal
		if p.source != nil {
			v, err := p.source.Eval(r.scope, r.inputs)
			if err != nil {
				r.refuse(name, err)
				return nil
			}
			if v.HoldsScrubbed() {
				r.refuse(name, expr.ErrScrubbed)
			} else if v.IsSensitive() && bytes.Contains(v.Real, maskJSON) {
				r.refuse(name, errMask)
			}
			r.lastKind = v.Real.Kind()
			r.sensitiveReads.sent = appendSensitive(r.sensitiveReads.sent, v)
			if escaped, err = p.fill(v.Real); err != nil {
				r.refuse(name, fmt.Errorf("a value %w", err))
			}
		}
		if r.size += len(escaped); r.size > maxRequestBytes {
			r.refuse(name, fmt.Errorf("it %w", errRequestTooLarge))
		}
		if r.failure != nil {
			return nil
		}
		text.WriteString(escaped)
	}
	flush()
	return d
}

var (
	errEmptyFilter     = errors.New("in the query of a DELETE cannot be empty, since a service may take that for everything; skip the call with a condition")
	errRequestTooLarge = errors.New("takes the request past its limit of 2 MiB")
	maskJSON           = expr.String(expr.Redacted).Real
	errMask            = errors.New("a sensitive value is " + expr.Redacted + ", which is how another run showed it; give the real value")
)

func (p part) fill(v jsontext.Value) (string, error) {
	switch kind := v.Kind(); {
	case p.place == asJSON:
		return string(v), nil
	case p.needsText && string(v) == `""`:
		return "", errEmptyFilter
	case p.place == asQueryField || p.place == asFormField:
		return p.fillField(v)
	case kind == 'n':
		return "", errors.New("must be text, a number or a boolean, not null")
	case p.place == inText || p.place == inXML || p.place == inJSONString:
	case kind == '{' || kind == '[':
		return "", errors.New("must be text, a number or a boolean, not " + expr.Describe(v))
	}
	return p.place.escape(expr.Plain(v).Text())
}

var (
	hostText = regexp.MustCompile(`^[A-Za-z0-9-]+(\.[A-Za-z0-9-]+)*$`)

	errControlCharacter = errors.New("cannot hold a line break or another control character")
)

// escape makes text safe for the place. Its error does not quote the text.
func (p place) escape(text string) (string, error) {
	switch p {
	case asBase:
		if address, err := url.Parse(text); err != nil || address.Host == "" || address.User != nil || strings.ContainsAny(text, "# ") {
			return "", errors.New("that begins the URL must be an absolute URL with no credentials, fragment or space")
		}
	case inHost:
		if !hostText.MatchString(text) {
			return "", errors.New("in the host can hold only letters, digits, hyphens and dots")
		}
	case inPath:
		// Each of these would address another resource than the one meant.
		if slices.Contains([]string{"", ".", ".."}, text) {
			return "", errors.New("in the path cannot be empty, one dot or two dots")
		}
		return url.PathEscape(text), nil
	case inQuery:
		return url.QueryEscape(text), nil
	case inHeader:
		if !httpguts.ValidHeaderFieldValue(text) {
			return "", errControlCharacter
		}
	case inJSONString:
		return escapeJSON(text), nil
	case inXML:
		return html.EscapeString(text), nil
	case inKey:
		// Every run that lacked the value would otherwise share one key.
		if strings.TrimSpace(text) == "" {
			return "", errors.New("cannot be empty")
		}
	}
	return text, nil
}

func escapeJSON(text string) string {
	quoted := expr.String(text).Real
	return string(quoted[1 : len(quoted)-1])
}
