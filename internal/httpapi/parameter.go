package httpapi

import (
	"cmp"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/idempotency"
	"github.com/wophost/wophost/internal/ids"
)

const (
	idempotencyKey = "Idempotency-Key"
	ifNoneMatch    = "If-None-Match"
	boundIDSchema  = "#/components/schemas/IdInUrl"
)

type parameter struct {
	name, in  string
	header    string // the name as net/http spells it
	required  bool
	isBoundID bool
	schema    *openapi3.Schema
}

func newParameter(declared *openapi3.Parameter) parameter {
	return parameter{
		name: declared.Name, in: declared.In, header: http.CanonicalHeaderKey(declared.Name),
		required: declared.Required, isBoundID: declared.Schema.Ref == boundIDSchema, schema: declared.Schema.Value,
	}
}

// argument is a parameter's checked value, or its default. Of the typed fields,
// only the one that its schema calls for is set.
type argument struct {
	name, in string
	text     string
	number   int64
	id       ids.Bound
}

// readArguments checks every parameter that the operation declares.
func (c *call) readArguments() (err error) {
	var query url.Values
	if raw := c.request.URL.RawQuery; raw != "" {
		if query, err = url.ParseQuery(raw); err != nil {
			return fault.New(fault.Validation, "the query string is malformed: "+excerpt(err.Error()))
		}
		if err := c.op.refuseUnknown(query); err != nil {
			return err
		}
	}
	for _, p := range c.op.parameters {
		var values []string
		switch p.in {
		case openapi3.ParameterInPath:
			// net/http has refused a path with a broken escape already.
			value, _ := url.PathUnescape(c.echo.Param(p.name))
			values = []string{value}
		case openapi3.ParameterInQuery:
			values = query[p.name]
		default:
			values = c.request.Header[p.header]
			if (p.name == ifNoneMatch || p.name == prefer) && len(values) > 1 {
				// HTTP lets a list be sent as several lines.
				values = []string{strings.Join(values, ",")}
			}
		}
		if err := c.readArgument(p, values); err != nil {
			return err
		}
	}
	return nil
}

// refuseUnknown keeps a misspelt filter from passing for no filter. The protocol
// has its own operations ignore what they do not know, and whoever calls a hook
// or a probe may add parameters that the host has no say in.
func (op *operation) refuseUnknown(query url.Values) error {
	if op.isProtocol || !op.needsBearer {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		if slices.Contains(op.queryNames, name) {
			continue
		}
		hint := cmp.Or(suggestion(name, "parameters", op.queryNames), "; this operation takes none")
		return about([]string{name}, "is not a known query parameter"+hint, fault.New(fault.Validation, ""))
	}
	return nil
}

func (c *call) readArgument(p parameter, values []string) error {
	arg := argument{name: p.name, in: p.in}
	switch {
	case len(values) > 1:
		return fault.Invalid(p.name, p.name+" is given more than once")
	case len(values) == 1 && (values[0] != "" || p.name == idempotencyKey):
		// An empty Idempotency-Key is most likely an unset variable; ignoring it would hide that.
		arg.text = values[0]
		if err := p.parse(&arg, c.tenant); err != nil {
			return err
		}
	case p.required:
		return fault.Invalid(p.name, p.name+" is required")
	default:
		number, hasDefault := p.schema.Default.(float64)
		if !hasDefault {
			return nil
		}
		arg.number = int64(number)
	}
	if p.isBoundID && p.in == openapi3.ParameterInPath {
		c.id = arg.id
	}
	c.arguments = append(c.arguments, arg)
	return nil
}

func (p parameter) parse(arg *argument, tenant string) (err error) {
	switch {
	case p.name == idempotencyKey:
		return idempotency.CheckKey(arg.text)
	case p.isBoundID:
		if arg.id, err = ids.ParseSegment(arg.text); err != nil {
			return fault.Invalid(p.name, p.name+": "+fault.From(err).Message)
		}
		arg.text = arg.id.String()
		return arg.id.Within(tenant)
	case p.schema.Type.Is(openapi3.TypeInteger):
		// A number too large for 64 bits becomes the largest one, and its schema judges that.
		if arg.number, err = strconv.ParseInt(arg.text, 10, 64); errors.Is(err, strconv.ErrSyntax) {
			return fault.Invalid(p.name, p.name+" must be a whole number")
		}
		return validate(p.schema, arg.number, p.name)
	case !utf8.ValidString(arg.text) || strings.ContainsRune(arg.text, 0):
		return fault.Invalid(p.name, p.name+" must be UTF-8 text with no NUL")
	default:
		return validate(p.schema, arg.text, p.name)
	}
}
