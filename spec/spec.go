// Package spec embeds the parts of this folder that the host serves.
package spec

import _ "embed"

//go:generate go test ../internal/workflow -run TestEditorSchemaIsCurrent -rewrite-schema

// WorkflowSchema lets editors complete and check workflow files.
//
//go:embed workflow.schema.json
var WorkflowSchema []byte
