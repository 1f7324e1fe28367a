package interrupt

import _ "embed"

// ApprovalWorkflow is the source of the built-in workflow "approval", with
// which a caller asks for an OK without writing a workflow.
//
//go:embed approval.yaml
var ApprovalWorkflow []byte
