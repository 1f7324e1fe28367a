package httpapi

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/wophost/wophost/internal/fault"
)

const (
	maxBodyBytes = 1 << 20
	maxDepth     = 64
	jsonType     = "application/json"
)

var errBodyTooLarge = fault.New(fault.PayloadTooLarge, "the request body is over the limit of 1 MiB").
	With(fault.Details{Limit: maxBodyBytes})

// readBody takes the body as it was sent, if the operation has one.
func (s *Server) readBody(c *call) (err error) {
	if c.op.body == nil || c.request.ContentLength == 0 {
		return nil
	}
	if c.request.ContentLength > maxBodyBytes {
		return errBodyTooLarge
	}
	c.body, err = io.ReadAll(http.MaxBytesReader(c.response.Writer, &meteredBody{ReadCloser: c.request.Body, call: c}, maxBodyBytes))
	switch _, isTooLarge := errors.AsType[*http.MaxBytesError](err); {
	case isTooLarge:
		return errBodyTooLarge
	case errors.Is(err, errNoRoomForBody):
		return err
	case errors.Is(err, os.ErrDeadlineExceeded):
		return fault.New(fault.Validation, fmt.Sprintf("the request body did not arrive within %s", s.ClientTimeout))
	case err != nil:
		return fault.New(fault.Validation, "the request body was cut short")
	case len(c.body) == 0:
		return nil
	}
	return c.checkMediaType()
}

// checkMediaType ignores a charset parameter: JSON has none, and is UTF-8.
func (c *call) checkMediaType() error {
	if coding := c.request.Header.Get("Content-Encoding"); coding != "" && !strings.EqualFold(coding, "identity") {
		return fault.New(fault.UnsupportedMediaType, "send the request body without a Content-Encoding")
	}
	mediaType, _, _ := strings.Cut(c.request.Header.Get("Content-Type"), ";")
	mediaType = strings.ToLower(strings.TrimSpace(mediaType))
	if c.op.body.Content.Get(mediaType) != nil {
		return nil
	}
	supported := slices.Sorted(maps.Keys(c.op.body.Content))
	message := fmt.Sprintf("Content-Type must be %s, not %q", strings.Join(supported, " or "), clip(mediaType))
	return fault.New(fault.UnsupportedMediaType, message).With(fault.Details{Supported: supported})
}

// decodeBody checks the JSON body against its schema and fills into. An
// optional body that is left out counts as {}. Users' JSON comes out compact.
func (c *call) decodeBody(into any) error {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), c.body)
	if err != nil {
		return malformed(err)
	}
	if len(bytes.TrimSpace(text)) == 0 {
		if c.op.body.Required {
			return fault.New(fault.Validation, "this request needs a JSON body")
		}
		text = []byte("{}")
	}
	schema := c.op.body.Content[jsonType].Schema.Value
	value, err := outlineOf(text, schema)
	if err != nil {
		return err
	}
	if err := validate(schema, value, ""); err != nil {
		return err
	}
	c.body = text
	if bytes.ContainsAny(text, " \t\r\n") {
		if err := (*jsontext.Value)(&c.body).Compact(); err != nil {
			return err
		}
	}
	// Duplicates were looked for above.
	err = json.Unmarshal(c.body, into, jsontext.AllowDuplicateNames(true))
	if mismatch, ok := errors.AsType[*json.SemanticError](err); ok {
		return unreadable(mismatch)
	}
	return err
}

// unreadable explains a value that fits its schema but not its Go type.
func unreadable(mismatch *json.SemanticError) error {
	complaint := "is not a valid value"
	if known, ok := errors.AsType[*fault.Error](mismatch); ok {
		complaint = "is invalid: " + known.Message
	} else if mismatch.JSONKind == '0' {
		complaint = "must be a whole number in plain digits that fits in 64 bits"
	}
	return about(slices.Collect(mismatch.JSONPointer.Tokens()), complaint, fault.New(fault.Validation, ""))
}

// outlineOf decodes as much of text as the schema describes. What the schema
// leaves open is checked for syntax, duplicate names and depth, and is
// represented by an empty value, so that large inputs are never built in memory.
func outlineOf(text []byte, schema *openapi3.Schema) (any, error) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(text))
	value, err := outline(decoder, schema)
	if err != nil {
		return nil, malformed(err)
	}
	if len(bytes.TrimSpace(text[decoder.InputOffset():])) > 0 {
		return nil, fault.New(fault.Validation,
			fmt.Sprintf("the request body is not valid JSON: there is more after the value that ends at byte %d", decoder.InputOffset()))
	}
	return value, nil
}

func outline(decoder *jsontext.Decoder, schema *openapi3.Schema) (any, error) {
	token, err := readToken(decoder)
	if err != nil {
		return nil, err
	}
	switch token.Kind() {
	case '{':
		return outlineObject(decoder, schema)
	case '[':
		return outlineArray(decoder, schema)
	case '"':
		return token.String(), nil
	case '0':
		// A number out of range becomes the largest one, and its schema judges that.
		number, _ := token.Float()
		return max(min(number, math.MaxFloat64), -math.MaxFloat64), nil
	case 'n':
		return nil, nil
	default:
		return token.Bool(), nil
	}
}

// anything stands for the schema of a member that has none.
var anything = &openapi3.Schema{}

func outlineObject(decoder *jsontext.Decoder, schema *openapi3.Schema) (any, error) {
	members := map[string]any{}
	others := schema.AdditionalProperties
	if len(schema.Properties) == 0 && others.Schema == nil && others.Has == nil {
		return members, skipRest(decoder)
	}
	for decoder.PeekKind() != '}' {
		token, err := decoder.ReadToken()
		if err != nil {
			return nil, err
		}
		name, member := token.String(), anything
		if declared := schema.Properties[name]; declared != nil {
			member = declared.Value
		} else if others.Schema != nil {
			member = others.Schema.Value
		}
		if members[name], err = outline(decoder, member); err != nil {
			return nil, err
		}
	}
	return members, skipRest(decoder)
}

func outlineArray(decoder *jsontext.Decoder, schema *openapi3.Schema) (any, error) {
	var items []any
	for schema.Items != nil && decoder.PeekKind() != ']' {
		item, err := outline(decoder, schema.Items.Value)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, skipRest(decoder)
}

// skipRest reads to the end of the open object or array.
func skipRest(decoder *jsontext.Decoder) error {
	for depth := decoder.StackDepth(); decoder.StackDepth() >= depth; {
		if _, err := readToken(decoder); err != nil {
			return err
		}
	}
	return nil
}

var errTooDeep = fault.New(fault.Validation, fmt.Sprintf("the request body is nested more than %d levels deep", maxDepth)).
	With(fault.Details{Limit: maxDepth})

func readToken(decoder *jsontext.Decoder) (jsontext.Token, error) {
	token, err := decoder.ReadToken()
	if err == nil && decoder.StackDepth() > maxDepth {
		err = errTooDeep
	}
	return token, err
}

func malformed(err error) error {
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case errors.Is(err, errTooDeep):
		return err
	case !ok:
		return fault.New(fault.Validation, "the request body is not valid JSON text")
	case errors.Is(err, jsontext.ErrDuplicateName):
		return about(slices.Collect(syntax.JSONPointer.Tokens()), "is given more than once", fault.New(fault.Validation, ""))
	}
	return fault.New(fault.Validation,
		fmt.Sprintf("the request body is not valid JSON: %s, at byte %d", clip(syntax.Err.Error()), syntax.ByteOffset))
}
