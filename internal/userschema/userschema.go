// Package userschema compiles the JSON Schemas that users write, and checks
// values against them. A schema can refer only to itself: no file is opened and
// no request is made.
package userschema

import (
	"bytes"
	"cmp"
	"errors"
	"maps"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/wophost/wophost/internal/clip"
	"github.com/wophost/wophost/internal/fair"
	"github.com/wophost/wophost/internal/pattern"
)

const (
	location = "wophost:///schema.json"
	maxBytes = 64 << 10
	// MaxPatternWeight bounds the regular expressions of one schema together.
	MaxPatternWeight = 25_000
	maxCauses        = 3
	maxCauseSize     = 200
)

// Schema is a compiled schema. It is safe for concurrent use.
type Schema struct {
	// Weight is about the memory that it takes, counted in instructions of a regular expression.
	Weight int

	source jsontext.Value
	// A validator has one meter, so it serves one caller at a time. The first is
	// kept, and callers that overlap compile spares.
	firstInUse sync.Mutex
	first      *validator
	spares     sync.Pool
}

type validator struct {
	root *jsonschema.Schema
	meter
}

// Compile reads a schema, as draft 2020-12 unless it says otherwise. The error
// is safe to show to the schema's author.
func Compile(schema jsontext.Value) (*Schema, error) {
	if len(schema) > maxBytes {
		return nil, errors.New("the schema is larger than 64 KiB")
	}
	first, weight, err := newValidator(schema)
	if err != nil {
		return nil, err
	}
	return &Schema{Weight: weight, source: schema, first: first}, nil
}

func newValidator(schema jsontext.Value) (v *validator, weight int, err error) {
	document, err := decode(schema)
	if err != nil {
		return nil, 0, err
	}
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(jsonschema.Draft2020)
	compiler.AssertFormat()
	// The library's default loader reads files; one with no schemes reads nothing.
	compiler.UseLoader(jsonschema.SchemeURLLoader{})
	v = &validator{}
	patterns := &patternEngine{meter: &v.meter}
	compiler.UseRegexpEngine(patterns.compile)
	if err := compiler.AddResource(location, document); err != nil {
		return nil, 0, explainCompile(err)
	}
	compiled, err := compiler.Compile(location)
	if err != nil {
		return nil, 0, explainCompile(err)
	}
	patterns.validating = true
	all, err := listParts(compiled)
	if err != nil {
		return nil, 0, err
	}
	v.root = compiled
	for _, part := range all {
		v.install(part)
	}
	const weightOfPart = 20
	return v, patterns.spent/2 + len(all)*weightOfPart, nil
}

// patternEngine limits the size of one schema's regular expressions together.
type patternEngine struct {
	meter *meter
	spent int
	// validating is set once the only patterns left are values of the format regex.
	validating bool
}

func (e *patternEngine) compile(source string) (jsonschema.Regexp, error) {
	// The library compiles each twice: to check the schema, and to keep.
	if !e.validating && e.spent > 2*MaxPatternWeight {
		return nil, pattern.ErrTooLarge
	}
	compiled, size, err := pattern.Compile(source)
	if !e.validating {
		e.spent += size
	}
	return weighed{compiled, size, e.meter}, err
}

// Budget is the work that the values of one request may take together: about a
// third of a second. The zero Budget is whole.
type Budget struct {
	// Cancelled, if set, is asked as the work goes on, and ends it with its error. A context's Err suits.
	Cancelled func() error
	// Tenant names whose turn a long check takes. Those that name none share one.
	Tenant string
	// Pacer, if set, is longer work that the check is part of, whose turns it takes instead.
	Pacer interface{ Pace() }

	// unpaced counts the steps since work was last paced.
	spent, unpaced int
	work           fair.Computation
}

// Validate is ValidateWithin for one value.
func (s *Schema) Validate(value jsontext.Value) error {
	return s.ValidateWithin(new(Budget), value)
}

// ValidateWithin says where and why a value does not fit. It never quotes the
// value. A value that the budget is too small to check does not fit.
func (s *Schema) ValidateWithin(budget *Budget, value jsontext.Value) error {
	instance, err := decode(value)
	if err != nil {
		return err
	}
	v := s.first
	if s.firstInUse.TryLock() {
		defer s.firstInUse.Unlock()
	} else {
		if v, _ = s.spares.Get().(*validator); v == nil {
			if v, _, err = newValidator(s.source); err != nil {
				return err
			}
		}
		defer s.spares.Put(v)
	}
	v.meter = meter{budget: *budget, left: maxSteps - budget.spent}
	defer func() {
		v.budget.spent = min(maxSteps-v.left, maxSteps)
		*budget, v.meter = v.budget, meter{}
	}()
	if fits, err := v.fits(v.root, instance); fits || err != nil {
		return err
	}
	return v.explain(v.root, instance, nil)
}

// fits has the library keep no reasons, which it does beneath a "not".
func (v *validator) fits(schema *jsonschema.Schema, value any) (bool, error) {
	opposite := &jsonschema.Schema{Not: schema, DraftVersion: schema.DraftVersion}
	v.left -= entryCost(schema).of(value)
	misfit, stopped := v.run(opposite, value)
	return misfit != nil, stopped
}

// explain says why a value does not fit. If the whole is too large for that, it explains the first part that fails.
func (v *validator) explain(schema *jsonschema.Schema, value any, path []string) error {
	reserve := max(v.left-maxExplainSteps, 0)
	v.left -= reserve
	misfit, stopped := v.run(schema, value)
	v.left = max(v.left, 0) + reserve
	if misfit != nil {
		return errors.New(explain(misfit, path...))
	} else if !errors.Is(stopped, errTooCostly) && stopped != nil {
		return stopped
	}
	for schema.Ref != nil {
		schema = schema.Ref
	}
	fails := func(part *jsonschema.Schema, value any) bool {
		if part == nil || v.left <= 0 {
			return false
		}
		fits, err := v.fits(part, value)
		return !fits && err == nil
	}
	switch value := value.(type) {
	case []any:
		for i := len(schema.PrefixItems); i < len(value); i++ {
			if part := cmp.Or(schema.Items2020, asSchema(schema.Items)); fails(part, value[i]) {
				return v.explain(part, value[i], append(path, strconv.Itoa(i)))
			}
		}
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(schema.Properties)) {
			if member, given := value[name]; given && fails(schema.Properties[name], member) {
				return v.explain(schema.Properties[name], member, append(path, name))
			}
		}
	}
	return errors.New(placed(path, "it does not fit the schema"))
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

func explain(err error, path ...string) string {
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
			if cause := describe(e, path); !slices.Contains(causes, cause) {
				causes = append(causes, cause)
			}
		}
	}
	collect(invalid)
	slices.Sort(causes)
	return strings.Join(causes, "; ")
}

func describe(e *jsonschema.ValidationError, path []string) string {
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
	return placed(slices.Concat(path, e.InstanceLocation), cause)
}

func placed(path []string, cause string) string {
	if len(path) > 0 {
		cause = strings.Join(path, ".") + ": " + cause
	}
	return clip.Bytes(cause, maxCauseSize)
}

func decimal(number *big.Rat) string {
	digits, _ := number.FloatPrec()
	return number.FloatString(digits)
}
