package httpapi

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/wophost/wophost/internal/clip"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/suggest"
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
		complaint = "is not a known field" + suggestion(unknown, "fields", slices.Sorted(maps.Keys(rule.Properties)))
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

// suggestion names the nearest of the known names, or else lists them as what they are.
func suggestion(unknown, what string, known []string) string {
	if len(known) == 0 {
		return ""
	}
	if nearest := suggest.Nearest(unknown, known); nearest != "" {
		return fmt.Sprintf("; did you mean %s?", nearest)
	}
	return "; the " + what + " are " + strings.Join(known, ", ")
}

// excerpt bounds how much of a client's text an error repeats.
func excerpt(text string) string {
	const most = 200
	return strings.ToValidUTF8(clip.Bytes(text, most), "")
}
