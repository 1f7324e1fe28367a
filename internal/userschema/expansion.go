package userschema

import (
	"errors"
	"maps"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

const maxExpansion = 10_000

var (
	errExpansion = errors.New("the schema has more than 10,000 parts once each $ref is written out")
	errRecursion = errors.New("the schema refers to itself; recursive schemas are not supported")
)

// checkExpansion bounds the work of a validation, which the library cannot
// interrupt. References that fan out, or loop, take exponential time.
func checkExpansion(root *jsonschema.Schema) error {
	visits := 0
	open := map[*jsonschema.Schema]bool{}
	var visit func(*jsonschema.Schema) error
	visit = func(s *jsonschema.Schema) error {
		if s == nil {
			return nil
		}
		if open[s] || s.DynamicRef != nil || s.RecursiveRef != nil {
			return errRecursion
		}
		if visits++; visits > maxExpansion {
			return errExpansion
		}
		open[s] = true
		defer delete(open, s)
		for _, part := range parts(s) {
			if err := visit(part); err != nil {
				return err
			}
		}
		return nil
	}
	return visit(root)
}

func parts(s *jsonschema.Schema) []*jsonschema.Schema {
	all := slices.Concat(s.AllOf, s.AnyOf, s.OneOf, s.PrefixItems, []*jsonschema.Schema{
		s.Ref, s.Not, s.If, s.Then, s.Else, s.PropertyNames, s.UnevaluatedProperties,
		s.Contains, s.Items2020, s.UnevaluatedItems, s.ContentSchema,
	})
	all = slices.AppendSeq(all, maps.Values(s.Properties))
	all = slices.AppendSeq(all, maps.Values(s.PatternProperties))
	all = slices.AppendSeq(all, maps.Values(s.DependentSchemas))
	for _, either := range slices.AppendSeq([]any{s.AdditionalProperties, s.Items, s.AdditionalItems}, maps.Values(s.Dependencies)) {
		switch part := either.(type) {
		case *jsonschema.Schema:
			all = append(all, part)
		case []*jsonschema.Schema:
			all = append(all, part...)
		}
	}
	return all
}
