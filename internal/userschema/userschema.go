// Package userschema compiles the JSON Schemas that users write, and checks
// values against them. A schema can refer only to itself: no file is opened and
// no request is made.
package userschema

import (
	"bytes"
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/wophost/wophost/internal/clip"
	"github.com/wophost/wophost/internal/pattern"
)

const (
	location        = "wophost:///schema.json"
	maxBytes        = 64 << 10
	maxPatternSteps = 25_000
	maxCauses       = 3
	maxCauseSize    = 200
)

// Schema is a compiled schema. It is safe for concurrent use.
type Schema struct {
	compiled *jsonschema.Schema
}

// Compile reads a schema, as draft 2020-12 unless it says otherwise. The error
// is safe to show to the schema's author.
func Compile(schema jsontext.Value) (*Schema, error) {
	if len(schema) > maxBytes {
		return nil, errors.New("the schema is larger than 64 KiB")
	}
	document, err := decode(schema)
	if err != nil {
		return nil, err
	}
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(jsonschema.Draft2020)
	compiler.AssertFormat()
	// The library's default loader reads files; one with no schemes reads nothing.
	compiler.UseLoader(jsonschema.SchemeURLLoader{})
	patterns := &patternEngine{}
	compiler.UseRegexpEngine(patterns.compile)
	if err := compiler.AddResource(location, document); err != nil {
		return nil, explainCompile(err)
	}
	compiled, err := compiler.Compile(location)
	if err != nil {
		return nil, explainCompile(err)
	}
	patterns.validating = true
	if err := checkExpansion(compiled); err != nil {
		return nil, err
	}
	return &Schema{compiled: compiled}, nil
}

// patternEngine limits the size of one schema's regular expressions together.
type patternEngine struct {
	spent int
	// validating is set once the only patterns left are values of the format regex.
	validating bool
}

func (e *patternEngine) compile(source string) (jsonschema.Regexp, error) {
	// The library compiles each twice: to check the schema, and to keep.
	if !e.validating && e.spent > 2*maxPatternSteps {
		return nil, pattern.ErrTooLarge
	}
	compiled, size, err := pattern.Compile(source)
	if !e.validating {
		e.spent += size
	}
	return compiled, err
}

// Validate says where and why a value does not fit. It never quotes the value.
func (s *Schema) Validate(value jsontext.Value) error {
	instance, err := decode(value)
	if err != nil {
		return err
	}
	if err := s.compiled.Validate(instance); err != nil {
		return errors.New(explain(err))
	}
	return nil
}

// The library compares numbers as exact fractions, and 1e999999 has a million digits.
var unwieldyNumber = regexp.MustCompile(`[eE][+-]?0*[1-9][0-9]{3}|^.{400}`)

func decode(v jsontext.Value) (any, error) {
	dec := jsontext.NewDecoder(bytes.NewBuffer(v))
	for token, err := dec.ReadToken(); err == nil; token, err = dec.ReadToken() {
		if token.Kind() == '0' && unwieldyNumber.MatchString(token.String()) {
			return nil, errors.New("a number is too long or too large to check")
		}
	}
	decoded, err := jsonschema.UnmarshalJSON(bytes.NewReader(v))
	if err != nil {
		return nil, errors.New("not valid JSON")
	}
	return decoded, nil
}

func explainCompile(err error) error {
	if invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		return errors.New("not a valid JSON Schema: " + explain(invalid.Err))
	}
	if _, ok := errors.AsType[*jsonschema.LoadURLError](err); ok {
		return errors.New(`a $ref may only point into the same schema, as "#/$defs/name" does, and $schema must name a standard draft`)
	}
	return errors.New("not a valid JSON Schema: " + strings.ReplaceAll(err.Error(), location, ""))
}

func explain(err error) string {
	invalid, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return "it does not fit the schema"
	}
	var causes []string
	var collect func(*jsonschema.ValidationError)
	collect = func(e *jsonschema.ValidationError) {
		for _, cause := range e.Causes {
			collect(cause)
		}
		if len(e.Causes) == 0 && len(causes) < maxCauses {
			if cause := describe(e); !slices.Contains(causes, cause) {
				causes = append(causes, cause)
			}
		}
	}
	collect(invalid)
	slices.Sort(causes)
	return strings.Join(causes, "; ")
}

func describe(e *jsonschema.ValidationError) string {
	var cause string
	// These kinds would otherwise quote the value, which may be sensitive.
	switch k := e.ErrorKind.(type) {
	case *kind.Pattern:
		cause = "must match the pattern " + k.Want
	case *kind.Format:
		cause = "must be a valid " + k.Want
		if errors.Is(k.Err, pattern.ErrTooLarge) {
			cause = k.Err.Error()
		}
	case *kind.Minimum:
		cause = "must be at least " + decimal(k.Want)
	case *kind.Maximum:
		cause = "must be at most " + decimal(k.Want)
	case *kind.ExclusiveMinimum:
		cause = "must be more than " + decimal(k.Want)
	case *kind.ExclusiveMaximum:
		cause = "must be less than " + decimal(k.Want)
	case *kind.MultipleOf:
		cause = "must be a multiple of " + decimal(k.Want)
	default:
		cause = k.LocalizedString(message.NewPrinter(language.English))
	}
	if len(e.InstanceLocation) > 0 {
		cause = fmt.Sprintf("%s: %s", strings.Join(e.InstanceLocation, "."), cause)
	}
	return clip.Bytes(cause, maxCauseSize)
}

func decimal(number *big.Rat) string {
	digits, _ := number.FloatPrec()
	return number.FloatString(digits)
}
