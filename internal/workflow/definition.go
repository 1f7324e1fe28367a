package workflow

import (
	"errors"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/workflow/document"
)

// These types are the shape of a definition, as document.Decode reads it. Some
// fields only make a key valid: they describe a workflow and change nothing.

type definition struct {
	Item                      *document.Item            `json:"-"`
	ID                        string                    `json:"id" required:"" doc:"Names the workflow in the API."`
	Name                      string                    `json:"name"`
	Description               string                    `json:"description"`
	Title                     string                    `json:"title" doc:"Names each run in lists and searches. It may hold ${...}, which reads variables as the run starts."`
	Tags                      []string                  `json:"tags" doc:"Added to each run's tags. Each may hold ${...}."`
	Version                   string                    `json:"version"`
	Type                      string                    `json:"type"`
	IsActive                  *bool                     `json:"isActive" doc:"False stops new runs."`
	Status                    string                    `json:"status" enum:"active inactive draft archived" doc:"Only an active workflow can be started."`
	TenantID                  string                    `json:"tenantId"`
	ScopeID                   string                    `json:"scopeId"`
	Slug                      string                    `json:"slug"`
	Nodes                     []nodeDefinition          `json:"nodes" required:""`
	Edges                     []edgeDefinition          `json:"edges"`
	Finally                   []string                  `json:"finally" doc:"The ids of nodes that run last, in this order, however the run ends."`
	Triggers                  []triggerDefinition       `json:"triggers"`
	Variables                 []variableDefinition      `json:"variables" doc:"A run's inputs and state."`
	Constants                 map[string]*document.Item `json:"constants" doc:"Values that expressions read by name, and that no input or node can change."`
	Groups                    []groupDefinition         `json:"groups"`
	Channels                  map[string]*document.Item `json:"channels" doc:"-"`
	ConfigurableSchema        map[string]*document.Item `json:"configurableSchema" doc:"A JSON Schema for a run's configurable."`
	Defaults                  map[string]*document.Item `json:"defaults" doc:"-"`
	Metadata                  metadataDefinition        `json:"metadata" doc:"Any keys."`
	Settings                  settingsDefinition        `json:"settings"`
	AcceptsInheritedArtifacts []*document.Item          `json:"acceptsInheritedArtifacts" doc:"-"`
	CreatedAt                 timestamp                 `json:"createdAt"`
	UpdatedAt                 timestamp                 `json:"updatedAt"`
}

type nodeDefinition struct {
	Item               *document.Item            `json:"-"`
	ID                 string                    `json:"id" required:"" doc:"Unique in the workflow."`
	TypeID             string                    `json:"typeId" required:""`
	Name               string                    `json:"name"`
	Position           point                     `json:"position"`
	Config             map[string]*document.Item `json:"config"`
	Inputs             map[string]*document.Item `json:"inputs" doc:"The node's input ports."`
	Settings           nodeSettings              `json:"settings"`
	Disabled           bool                      `json:"disabled" doc:"Skips the node, as a false condition would."`
	WithoutApproval    *document.Item            `json:"withoutApproval" doc:"True lets it act with no gate granted, as a notice or a clean-up does. A list names gates that it need not wait for, nodes, inputs and members such as order.note whose values it may send unseen, and edited or edited.MEMBER for edits that it need not get."`
	OutputRole         string                    `json:"outputRole" enum:"primary secondary"`
	OutputSensitivity  map[string]bool           `json:"outputSensitivity" doc:"The outputs to mask wherever they are shown."`
	Notes              string                    `json:"notes"`
	GroupID            string                    `json:"groupId"`
	ArtifactType       string                    `json:"artifactType"`
	CardType           string                    `json:"cardType"`
	IrreversibleEffect bool                      `json:"irreversibleEffect"`
	CredentialsRef     *document.Item            `json:"credentialsRef" doc:"-"`
	Agent              *document.Item            `json:"agent" doc:"-"`
	Compensation       *document.Item            `json:"compensation" doc:"-"`
}

type nodeSettings struct {
	MaxRetries      *int64 `json:"maxRetries" doc:"Retries after a failure that may pass."`
	RetryDelayMs    *int64 `json:"retryDelayMs" doc:"The first delay, which then doubles."`
	MaxRetryDelayMs *int64 `json:"maxRetryDelayMs"`
}

type point struct {
	X float64 `json:"x" required:""`
	Y float64 `json:"y" required:""`
}

type edgeDefinition struct {
	Item         *document.Item       `json:"-"`
	ID           string               `json:"id"`
	SourceNodeID string               `json:"sourceNodeId" required:""`
	TargetNodeID string               `json:"targetNodeId" required:""`
	SourceOutput string               `json:"sourceOutput" doc:"The output to carry."`
	TargetInput  string               `json:"targetInput" doc:"The input that receives it."`
	Condition    *conditionDefinition `json:"condition" doc:"A CEL expression, or a test of the source's outputs."`
	TriggerRule  Rule                 `json:"triggerRule" enum:"all_success any_success all_complete none_failed any_failed" doc:"When the target runs. All edges into a node must agree."`
	Label        string               `json:"label"`
	Loopback     *loopbackDefinition  `json:"loopback" doc:"Sends the run back from a gate when an approver asks to refine."`
}

type conditionDefinition struct {
	Item       *document.Item `json:"-"`
	Type       string         `json:"type" required:"" enum:"equals notEquals contains regex truthy falsy expression"`
	Left       string         `json:"left" doc:"A dot path into the source's outputs."`
	Right      jsontext.Value `json:"right" doc:"What to compare with."`
	Expression string         `json:"expression" doc:"CEL."`
}

type loopbackDefinition struct {
	On            string `json:"on" required:"" enum:"refine"`
	MaxIterations int64  `json:"maxIterations" required:""`
	OnExhausted   string `json:"onExhausted" enum:"withdraw fail"`
	HistoryInput  string `json:"historyInput" doc:"The target's input that gets the earlier rounds."`
}

type triggerDefinition struct {
	Item        *document.Item            `json:"-"`
	ID          string                    `json:"id"`
	Type        string                    `json:"type" required:""`
	Name        string                    `json:"name"`
	Description string                    `json:"description"`
	Enabled     *bool                     `json:"enabled"`
	Config      map[string]*document.Item `json:"config"`
	NodeID      *document.Item            `json:"nodeId" doc:"-"`
	EventType   *document.Item            `json:"eventType" doc:"-"`
}

type variableDefinition struct {
	Item         *document.Item   `json:"-"`
	Name         string           `json:"name" required:""`
	Type         string           `json:"type" required:"" enum:"string number boolean object array"`
	Description  string           `json:"description"`
	Required     bool             `json:"required"`
	DefaultValue *document.Item   `json:"defaultValue" doc:"The value when a run's inputs have none."`
	Sensitive    bool             `json:"sensitive" doc:"Masks the value, and whatever is computed from it."`
	Format       string           `json:"format" doc:"A hint for forms."`
	Input        *bool            `json:"input" doc:"Whether a run's starter may set it. Needed where a gate depends on its default."`
	Enum         []*document.Item `json:"enum" doc:"The only values that it takes."`
	Minimum      *float64         `json:"minimum" doc:"The least that a number may be."`
	Maximum      *float64         `json:"maximum" doc:"The most that a number may be."`
	Pattern      string           `json:"pattern" doc:"A regular expression (RE2) that a string must match."`
}

type groupDefinition struct {
	ID        string   `json:"id" required:""`
	Name      string   `json:"name" required:""`
	Color     string   `json:"color"`
	Collapsed bool     `json:"collapsed"`
	NodeIDs   []string `json:"nodeIds" required:""`
	Position  point    `json:"position" required:""`
	Size      struct {
		Width  float64 `json:"width" required:""`
		Height float64 `json:"height" required:""`
	} `json:"size" required:""`
}

type metadataDefinition struct {
	Tags             []string                  `json:"tags"`
	Category         string                    `json:"category"`
	Author           string                    `json:"author"`
	CodeVersion      string                    `json:"codeVersion"`
	CreatedBy        string                    `json:"createdBy"`
	CreatedAt        timestamp                 `json:"createdAt"`
	UpdatedBy        string                    `json:"updatedBy"`
	UpdatedAt        timestamp                 `json:"updatedAt"`
	CustomizedBy     string                    `json:"customizedBy"`
	CustomizedAt     timestamp                 `json:"customizedAt"`
	ForkedFrom       string                    `json:"forkedFrom"`
	ClonedFrom       string                    `json:"clonedFrom"`
	ClonedAt         timestamp                 `json:"clonedAt"`
	CustomProperties map[string]*document.Item `json:"customProperties"`
	ComplianceClass  string                    `json:"complianceClass" enum:"public pii phi pci regulated"`
	ComplianceConfig struct {
		MaskingMode string `json:"maskingMode" enum:"mask"`
	} `json:"complianceConfig"`
}

type settingsDefinition struct {
	Timeout               *int64         `json:"timeout" doc:"The longest run in milliseconds, not counting waits for people or pauses. 0 is no limit."`
	MaxRetries            *int64         `json:"maxRetries" doc:"For every node that sets none itself."`
	LogLevel              string         `json:"logLevel" enum:"debug info warn error"`
	MaxLoopbackIterations *int64         `json:"maxLoopbackIterations" doc:"A hint that binds nothing."`
	Compensation          *document.Item `json:"compensation" doc:"-"`
}

// timestamp is checked and not kept.
type timestamp struct{}

func (*timestamp) UnmarshalJSON(v []byte) error {
	if _, err := time.Parse(time.RFC3339, expr.Plain(v).Text()); err != nil {
		return errors.New("must be a date and time such as 2026-01-31T09:00:00Z")
	}
	return nil
}
