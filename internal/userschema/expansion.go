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

// listParts gives each part of a schema once. It refuses references that fan
// out, or loop, which would take exponential time on the smallest value.
func listParts(root *jsonschema.Schema) ([]*jsonschema.Schema, error) {
	seen := map[*jsonschema.Schema]bool{}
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
		open[s], seen[s] = true, true
		defer delete(open, s)
		for _, part := range parts(s) {
			if err := visit(part); err != nil {
				return err
			}
		}
		return nil
	}
	err := visit(root)
	return slices.Collect(maps.Keys(seen)), err
}

func parts(s *jsonschema.Schema) []*jsonschema.Schema {
	all := slices.Concat(partsForValue(s), partsForItems(s), partsByPosition(s), partsForMembers(s))
	return slices.AppendSeq(all, maps.Values(s.Properties))
}

// partsForValue are tried on the same value as s.
func partsForValue(s *jsonschema.Schema) []*jsonschema.Schema {
	all := slices.Concat(s.AllOf, s.AnyOf, s.OneOf, []*jsonschema.Schema{s.Ref, s.Not, s.If, s.Then, s.Else, s.ContentSchema})
	for _, dependency := range s.Dependencies {
		all = append(all, asSchema(dependency))
	}
	return slices.AppendSeq(all, maps.Values(s.DependentSchemas))
}

// partsForItems may be tried on each item of an array.
func partsForItems(s *jsonschema.Schema) []*jsonschema.Schema {
	return []*jsonschema.Schema{s.Contains, s.Items2020, s.UnevaluatedItems, asSchema(s.Items), asSchema(s.AdditionalItems)}
}

// partsByPosition are tried on one item each.
func partsByPosition(s *jsonschema.Schema) []*jsonschema.Schema {
	older, _ := s.Items.([]*jsonschema.Schema)
	return slices.Concat(s.PrefixItems, older)
}

// partsForMembers may be tried on each member of an object.
func partsForMembers(s *jsonschema.Schema) []*jsonschema.Schema {
	return slices.AppendSeq([]*jsonschema.Schema{s.PropertyNames, s.UnevaluatedProperties, asSchema(s.AdditionalProperties)}, maps.Values(s.PatternProperties))
}

// asSchema is nil for a keyword that was given as a boolean or a list.
func asSchema(keyword any) *jsonschema.Schema {
	s, _ := keyword.(*jsonschema.Schema)
	return s
}
