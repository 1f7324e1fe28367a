package userschema

import (
	"context"
	"encoding/json"
	"errors"
	"regexp"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/wophost/wophost/internal/pattern"
)

// The library's work is the size of the schema times the size of the value, it
// keeps an error for each part that fails, and it cannot be interrupted. So each
// part of a compiled schema gets a format, which the library calls before it
// descends. That charges for the descent, and panics out of it when it must stop.

// A step is about the work of trying one part of a schema on one value.
const (
	maxSteps = 1_000_000
	// maxExplainSteps is lower because saying why a value fails keeps about 300 bytes a step.
	maxExplainSteps = 50_000
	// How much cheaper than a step it is to compare two values, and to try one instruction of a pattern on one byte.
	comparisonsPerStep = 8
	matchesPerStep     = 64
	stepsPerPace       = 1024
)

var errTooCostly = errors.New("it is too large to check against this schema; send less, or give the schema fewer alternatives")

type meter struct {
	budget Budget
	left   int
}

// stop is what a meter panics with.
type stop struct{ err error }

func (m *meter) charge(steps int) {
	if m.left -= steps; m.left < 0 {
		panic(stop{errTooCostly})
	}
	if m.budget.unpaced += steps; m.budget.unpaced >= stepsPerPace {
		m.budget.unpaced = 0
		m.pace()
	} else {
		m.stopIfCancelled()
	}
}

func (m *meter) pace() {
	if b := &m.budget; b.Pacer != nil {
		b.Pacer.Pace()
	} else {
		b.work.Tenant = b.Tenant
		_ = b.work.Pace(context.Background()) // that context never ends
	}
	m.stopIfCancelled()
}

func (m *meter) stopIfCancelled() {
	if m.budget.Cancelled != nil {
		if err := m.budget.Cancelled(); err != nil {
			panic(stop{err})
		}
	}
}

// run returns the library's verdict, or else why it was stopped.
func (m *meter) run(schema *jsonschema.Schema, value any) (misfit, stopped error) {
	defer m.budget.work.Rest()
	defer func() {
		if cause := recover(); cause != nil {
			s, ok := cause.(stop)
			if !ok {
				panic(cause)
			}
			stopped = s.err
		}
	}()
	m.charge(entryCost(schema).of(value))
	return schema.Validate(value), nil
}

// cost is what the library spends on a value before it calls a part's format.
type cost struct{ steps, literals int }

func entryCost(parts ...*jsonschema.Schema) (c cost) {
	for _, part := range parts {
		if part == nil {
			continue
		}
		if c.steps++; part.Const != nil {
			c.literals += size(*part.Const)
		}
		if part.Enum != nil {
			c.literals += size(part.Enum.Values)
		}
	}
	return c
}

func (c cost) of(value any) int {
	// Each comparison of numbers parses both anew, as exact fractions.
	if n, ok := value.(json.Number); ok {
		return (c.steps + 2*c.literals) * numberCost(n)
	}
	return c.steps + c.literals/comparisonsPerStep
}

func numberCost(n json.Number) int {
	const digitsPerStep, exponentCost = 20, 10
	for _, c := range []byte(n) {
		if c == 'e' || c == 'E' {
			return exponentCost + len(n)/digitsPerStep
		}
	}
	return 1 + len(n)/digitsPerStep
}

// size is the work of comparing or hashing a whole value, in comparisons.
func size(value any) int {
	total := 1
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			total += size(item)
		}
	case map[string]any:
		for _, member := range value {
			total += 1 + size(member)
		}
	case string:
		total += len(value) / matchesPerStep
	}
	return total
}

// install has the meter charged by one part of a schema.
func (m *meter) install(part *jsonschema.Schema) {
	var (
		same      = entryCost(partsForValue(part)...)
		perItem   = entryCost(partsForItems(part)...)
		perMember = entryCost(partsForMembers(part)...)
		positions = entryCost(partsByPosition(part)...)
		names     = len(part.Required)
		perByte   = weightOf(part.Pattern)
		perName   = 0
	)
	for _, required := range part.DependentRequired {
		names += 1 + len(required)
	}
	for _, dependency := range part.Dependencies {
		required, _ := dependency.([]string)
		names += 1 + len(required)
	}
	for name := range part.PatternProperties {
		perName += weightOf(name)
	}
	if part.MinLength != nil || part.MaxLength != nil || part.Format != nil {
		perByte++
	}
	format := jsonschema.Format{Validate: func(any) error { return nil }}
	if part.Format != nil {
		format = *part.Format
	}
	// A value of this format is itself compiled.
	compilesValue := format.Name == "regex"
	part.Format = &jsonschema.Format{Name: format.Name, Validate: func(value any) error {
		steps := same.of(value)
		switch value := value.(type) {
		case string:
			if steps += len(value) * perByte / matchesPerStep; compilesValue {
				steps += MaxPatternWeight
			}
		case json.Number:
			if part.Minimum != nil || part.Maximum != nil || part.ExclusiveMinimum != nil || part.ExclusiveMaximum != nil || part.MultipleOf != nil {
				steps += 2 * numberCost(value)
			}
		case []any:
			// Whether an item was evaluated is tracked for each part that is tried.
			steps += positions.of(nil) + same.steps*len(value)/comparisonsPerStep
			for _, item := range value {
				steps += perItem.of(item)
			}
			if part.UniqueItems {
				steps += 2 * size(value)
			}
		case map[string]any:
			steps += (names + (1+same.steps)*len(value)) / comparisonsPerStep
			for name, member := range value {
				steps += perMember.of(member) + len(name)*perName/matchesPerStep + entryCost(part.Properties[name]).of(member)
			}
		}
		m.charge(steps)
		return format.Validate(value)
	}}
}

// weighed is a pattern that knows its weight.
type weighed struct {
	*regexp.Regexp
	weight int
	meter  *meter
}

func (w weighed) MatchString(text string) bool {
	return pattern.Match(w.Regexp, w.weight, text, w.meter.pace)
}

func weightOf(given jsonschema.Regexp) int {
	compiled, _ := given.(weighed)
	return compiled.weight
}
