package fetch

import (
	"bytes"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/htmlindex"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/nodes"
	"github.com/wophost/wophost/internal/workflow"
)

const formType = "application/x-www-form-urlencoded"

// compileBody chooses the escaping by the content type, which is JSON unless a header says otherwise.
func (f *node) compileBody(spec workflow.NodeSpec, body jsontext.Value) {
	fromPort := spec.HasPort("body") && body == nil
	if !fromPort && body == nil {
		return
	}
	if f.method == http.MethodGet || f.method == http.MethodHead {
		spec.Problem("a " + f.method + " request has no body; set method")
	}
	if _, ok := f.headers[contentTypeHeader]; !ok {
		f.headers[contentTypeHeader] = template{{literal: "application/json"}}
	}
	contentType, _ := f.headers[contentTypeHeader].constant()
	media, charset := parseContentType(contentType)
	if charset != "" && media != formType {
		var err error
		if f.charset, err = htmlindex.Get(charset); err != nil {
			spec.Problem("the content type's charset is not known", "headers")
		}
	}
	var fields map[string]jsontext.Value
	switch {
	case jsonType.MatchString(media) && fromPort:
		f.body = template{{source: nodes.Port("body"), place: asJSON}}
	case jsonType.MatchString(media):
		if body.Kind() == '"' && !bytes.HasPrefix(body, []byte(`"${`)) {
			spec.Problem("write a JSON body as an object or a list, not as text; to send text, set a Content-Type header", "body")
		}
		f.body = compileJSON(spec, body, "body")
	case media == formType && fromPort:
		f.body, f.isForm = template{{source: nodes.Port("body"), place: asFormField}}, true
	case media == formType && bytes.HasPrefix(body, []byte(`"${`)):
		f.body, f.isForm = template{{source: spec.Template(body, "body"), place: asFormField}}, true
	case media == formType:
		if body.Kind() != '{' || json.Unmarshal(body, &fields) != nil {
			spec.Problem("write a form's body as an object with a member for each field")
		}
		f.body, f.isForm = compileFields(spec, fields, asFormField, "", "body"), true
	case fromPort:
		f.body = template{{source: nodes.Port("body"), place: inText}}
	case body.Kind() != '"':
		spec.Problem("a body of this content type must be text", "body")
	default:
		text, where := spec.SecretText(expr.Plain(body).Text(), "body"), inText
		// A body that is one expression is a whole document already.
		if (strings.HasSuffix(media, "xml") || media == "text/html") && text != nil && len(text.Parts) > 1 {
			where = inXML
		}
		f.body = compileTemplate(text, where)
	}
}

var (
	secretHole    = regexp.MustCompile(`\$\{\s*secrets\.`)
	resumeURLHole = regexp.MustCompile(`\$\{\s*resumeUrl\s*\}`)
)

func mentionsSecret(spec workflow.NodeSpec, v jsontext.Value) bool {
	return secretHole.Match(v) || spec.HasResumeURL() && resumeURLHole.Match(v)
}

// secretText lays out a JSON string if it names a secret, which a template cannot.
func secretText(spec workflow.NodeSpec, v jsontext.Value, where place, path ...string) (template, bool) {
	if v.Kind() != '"' || !mentionsSecret(spec, v) {
		return nil, false
	}
	return compileTemplate(spec.SecretText(expr.Plain(v).Text(), path...), where), true
}

// compileJSON descends only toward secrets; all else is one template.
func compileJSON(spec workflow.NodeSpec, v jsontext.Value, path ...string) template {
	if text, ok := secretText(spec, v, inJSONString, path...); ok {
		return slices.Concat(template{{literal: `"`}}, text.escapeLiterals(escapeJSON), template{{literal: `"`}})
	}
	if !mentionsSecret(spec, v) {
		return template{{source: spec.Template(v, path...), place: asJSON}}
	}
	// The config has been parsed once already, so these reads cannot fail.
	dec := jsontext.NewDecoder(bytes.NewReader(v))
	opening, _ := dec.ReadToken()
	l, isObject := template{{literal: opening.String()}}, v.Kind() == '{'
	for i := 0; !slices.Contains([]jsontext.Kind{'}', ']', 0}, dec.PeekKind()); i++ {
		if i > 0 {
			l = append(l, part{literal: ","})
		}
		key := strconv.Itoa(i)
		if isObject {
			name, _ := dec.ReadToken()
			key = name.String()
			l = append(l, part{literal: string(expr.String(key).Real) + ":"})
		}
		member, _ := dec.ReadValue()
		l = append(l, compileJSON(spec, member.Clone(), append(slices.Clip(path), key)...)...)
	}
	closing, _ := dec.ReadToken()
	return append(l, part{literal: closing.String()})
}
