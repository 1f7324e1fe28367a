package httpapi

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/getkin/kin-openapi/openapi3"

	"github.com/wophost/wophost/internal/clip"
	"github.com/wophost/wophost/internal/fault"
)

// validate uses kin-openapi's built-in validator, which is thirty times faster
// than the one it picks for a 3.1 document. A test keeps request schemas to the
// keywords that it enforces. The name is a parameter's, or empty for a body.
func validate(schema *openapi3.Schema, value any, name string) error {
	err := schema.VisitJSON(value)
	broken, ok := errors.AsType[*openapi3.SchemaError](err)
	if !ok {
		return err
	}
	path := broken.JSONPointer()
	if name != "" {
		path = []string{name}
	}
	refusal := fault.New(fault.Validation, "")
	complaint := "is invalid: " + broken.Reason
	switch rule := broken.Schema; broken.SchemaField {
	case "required":
		complaint = "is required"
	case "nullable":
		complaint = "cannot be null"
	case "properties":
		unknown := unknownMember(broken)
		path = append(path, unknown)
		complaint = "is not a known field" + suggestion(unknown, rule.Properties)
	case "maxLength":
		refusal.Details.Limit = int64(*rule.MaxLength)
	case "maxItems":
		refusal.Details.Limit = int64(*rule.MaxItems)
	}
	return about(path, complaint, refusal)
}

// about completes a refusal of the member at path.
func about(path []string, complaint string, refusal *fault.Error) *fault.Error {
	refusal.Details.Field = excerpt(strings.Join(path, "."))
	subject := refusal.Details.Field
	if len(path) == 0 {
		subject = "the request body"
	}
	refusal.Message = subject + " " + complaint
	return refusal
}

func unknownMember(broken *openapi3.SchemaError) string {
	members, _ := broken.Value.(map[string]any)
	unknown := slices.DeleteFunc(slices.Collect(maps.Keys(members)), func(name string) bool {
		return broken.Schema.Properties[name] != nil
	})
	return slices.Min(unknown)
}

func suggestion(unknown string, known openapi3.Schemas) string {
	const slips = 2
	names := slices.Sorted(maps.Keys(known))
	for _, name := range names {
		if levenshtein.ComputeDistance(strings.ToLower(excerpt(unknown)), strings.ToLower(name)) <= slips {
			return fmt.Sprintf("; did you mean %s?", name)
		}
	}
	if len(names) == 0 {
		return ""
	}
	return "; the fields are " + strings.Join(names, ", ")
}

// excerpt bounds how much of a client's text an error repeats.
func excerpt(text string) string {
	const most = 200
	return strings.ToValidUTF8(clip.Bytes(text, most), "")
}
