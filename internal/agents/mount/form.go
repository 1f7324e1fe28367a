package mount

import (
	stdjson "encoding/json"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/interrupt"
)

// maxFormBytes is what a client's dialog can be trusted to show whole.
const maxFormBytes = 4000

// formFor gives nil for a request that does not fit MCP's forms, which are flat and may not ask for a secret.
func formFor(request *interrupt.View) *mcp.ElicitParams {
	message := strings.TrimSpace(request.Title + "\n\n" + request.Description)
	if request.Artifact != nil {
		artifact := slices.Clone(request.Artifact)
		_ = artifact.Indent() // it is valid JSON
		message += "\n\n" + string(artifact)
	}
	fields, required, fits := approvalFields(request)
	if request.Kind == gate.Clarification {
		fields, required, fits = questionFields(request.Questions)
	}
	if !fits || len(message) > maxFormBytes || request.ResumeSchema != nil && request.Kind == gate.Approval {
		return nil
	}
	schema := expr.Values{"type": expr.String("object"), "properties": fields.Object(), "required": expr.Array(required)}
	return &mcp.ElicitParams{Mode: "form", Message: message, RequestedSchema: stdjson.RawMessage(schema.Object().Real)}
}

func approvalFields(request *interrupt.View) (fields expr.Values, required []expr.Value, fits bool) {
	var actions []expr.Value
	for _, action := range request.Actions {
		if action == gate.ActionAccept || action == gate.ActionReject {
			actions = append(actions, expr.String(action))
		}
	}
	return expr.Values{
		"action":   expr.Values{"type": expr.String("string"), "title": expr.String("Decision"), "enum": expr.Array(actions)}.Object(),
		"feedback": expr.Values{"type": expr.String("string"), "title": expr.String("Comment")}.Object(),
	}, []expr.Value{expr.String("action")}, len(actions) > 0
}

func questionFields(questions []gate.Question) (fields expr.Values, required []expr.Value, fits bool) {
	fields = expr.Values{}
	for _, question := range questions {
		field := expr.Values{"type": expr.String("string")}
		if question.Schema != nil {
			var shape struct {
				Type      string `json:"type"`
				Format    string `json:"format"`
				WriteOnly bool   `json:"writeOnly"`
			}
			if json.Unmarshal(question.Schema, &shape) != nil || shape.WriteOnly || shape.Format == "password" ||
				!slices.Contains([]string{"string", "number", "integer", "boolean"}, shape.Type) {
				return nil, nil, false
			}
			field, _ = expr.Plain(question.Schema).Members() // it was read as an object above
		}
		field["title"] = expr.String(question.Question)
		fields[question.ID] = field.Object()
		if !question.Optional {
			required = append(required, expr.String(question.ID))
		}
	}
	return fields, required, true
}
