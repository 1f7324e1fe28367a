package fetch

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/nodes"
	"github.com/wophost/wophost/internal/workflow"
)

func compileURL(spec workflow.NodeSpec, written string) template {
	if written == "" {
		spec.Problem(spec.TypeID + " needs a url")
	}
	l := expandPackVariables(compileTemplate(spec.SecretText(written, "url"), inPath))
	if len(l) == 0 {
		return nil
	}
	if !spec.HasPort("variables") && packVariable.MatchString(written) {
		spec.Problem("{{name}} reads the input variables, which this node lacks; write ${name} for a variable of the run", "url")
	}
	if err := placeInURL(l); err != nil {
		spec.Problem(err.Error(), "url")
	}
	return l
}

// placeInURL gives each hole its place, judged by the literals before it. It
// does so on a sample URL, in which every hole holds a harmless value.
func placeInURL(l template) error {
	sample := ""
	for i := range l {
		p := &l[i]
		if p.isLiteral() {
			if i == 1 && l[0].place == asBase && !strings.ContainsAny(p.literal[:1], "/?") {
				return errors.New("an expression that begins the url must be followed by / or ?")
			}
			sample += p.literal
			continue
		}
		_, afterScheme, hasScheme := strings.Cut(sample, "://")
		switch {
		case i == 0:
			p.place, sample = asBase, "https://example.com"
			if len(l) > 1 {
				p.source = queryless{p.source}
			}
		case !hasScheme:
			return errors.New("the url must begin with https:// or http://")
		case strings.Contains(afterScheme, "?"):
			p.place = inQuery
		case strings.Contains(afterScheme, "/"):
			p.place = inPath
		case l[i-1].isLiteral() && strings.ContainsAny(sample[len(sample)-1:], "/.-:"):
			p.place = inHost
		default:
			return errors.New("this expression would extend the host's name; put a / before it")
		}
		if p.secret != "" && (p.place == asBase || p.place == inHost) {
			return errors.New("a secret may go in the path or the query of a url, but not in its host")
		}
		if p.place != asBase {
			sample += "1"
		}
	}
	address, err := url.Parse(sample)
	switch {
	case err != nil || strings.ContainsAny(sample, ` \`):
		return errors.New("the url is not valid; write a space as %20 and a percent sign as %25")
	case address.Scheme != "https" && address.Scheme != "http" || address.Hostname() == "":
		return errors.New("the url must begin with https:// or http:// and a host")
	case address.User != nil:
		return errors.New("the url cannot hold credentials; store them as a secret and send it in a header")
	case strings.Contains(sample, "#"):
		return errors.New("the url cannot have a fragment")
	}
	return nil
}

// queryless is a base URL that more follows, which must not land in a query.
type queryless struct{ source nodes.Source }

func (q queryless) Eval(scope expr.Scope, inputs expr.Values) (expr.Value, error) {
	v, err := q.source.Eval(scope, inputs)
	if err == nil && strings.Contains(v.Text(), "?") {
		return v, errors.New("a base URL cannot have a query")
	}
	return v, err
}

// packVariable is the http pack's own way to fill a URL, from the input variables.
var packVariable = regexp.MustCompile(`\{\{\s*([\w.-]+)\s*\}\}`)

func expandPackVariables(l template) (expanded template) {
	for _, p := range l {
		for {
			match := packVariable.FindStringSubmatchIndex(p.literal)
			if match == nil {
				break
			}
			expanded = append(expanded, part{literal: p.literal[:match[0]]}, part{source: variablesMember(p.literal[match[2]:match[3]])})
			p.literal = p.literal[match[1]:]
		}
		expanded = append(expanded, p)
	}
	return slices.DeleteFunc(expanded, func(p part) bool { return p.isLiteral() && p.literal == "" })
}

type variablesMember string

func (name variablesMember) Eval(_ expr.Scope, inputs expr.Values) (expr.Value, error) {
	v, ok := inputs.At("variables", string(name))
	if !ok {
		return v, fmt.Errorf("the input variables has no %s", string(name))
	}
	return v, nil
}
