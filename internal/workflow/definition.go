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
	ID                        string                    `json:"id" required:""`
	Name                      string                    `json:"name"`
	Description               string                    `json:"description"`
	Version                   string                    `json:"version"`
	Type                      string                    `json:"type"`
	IsActive                  *bool                     `json:"isActive"`
	Status                    string                    `json:"status" enum:"active inactive draft archived"`
	TenantID                  string                    `json:"tenantId"`
	ScopeID                   string                    `json:"scopeId"`
	Slug                      string                    `json:"slug"`
	Nodes                     []nodeDefinition          `json:"nodes" required:""`
	Edges                     []edgeDefinition          `json:"edges"`
	Triggers                  []triggerDefinition       `json:"triggers"`
	Variables                 []variableDefinition      `json:"variables"`
	Groups                    []groupDefinition         `json:"groups"`
	Channels                  map[string]*document.Item `json:"channels"`
	ConfigurableSchema        map[string]*document.Item `json:"configurableSchema"`
	Defaults                  map[string]*document.Item `json:"defaults"`
	Metadata                  metadataDefinition        `json:"metadata"`
	Settings                  settingsDefinition        `json:"settings"`
	AcceptsInheritedArtifacts []*document.Item          `json:"acceptsInheritedArtifacts"`
	CreatedAt                 timestamp                 `json:"createdAt"`
	UpdatedAt                 timestamp                 `json:"updatedAt"`
}

type nodeDefinition struct {
	Item               *document.Item            `json:"-"`
	ID                 string                    `json:"id" required:""`
	TypeID             string                    `json:"typeId" required:""`
	Name               string                    `json:"name"`
	Position           point                     `json:"position"`
	Config             map[string]*document.Item `json:"config"`
	Inputs             map[string]*document.Item `json:"inputs"`
	Settings           nodeSettings              `json:"settings"`
	Disabled           bool                      `json:"disabled"`
	OutputRole         string                    `json:"outputRole" enum:"primary secondary"`
	OutputSensitivity  map[string]bool           `json:"outputSensitivity"`
	Notes              string                    `json:"notes"`
	GroupID            string                    `json:"groupId"`
	ArtifactType       string                    `json:"artifactType"`
	CardType           string                    `json:"cardType"`
	IrreversibleEffect bool                      `json:"irreversibleEffect"`
	CredentialsRef     *document.Item            `json:"credentialsRef"`
	Agent              *document.Item            `json:"agent"`
	Compensation       *document.Item            `json:"compensation"`
}

type nodeSettings struct {
	MaxRetries      *int64 `json:"maxRetries"`
	RetryDelayMs    *int64 `json:"retryDelayMs"`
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
	SourceOutput string               `json:"sourceOutput"`
	TargetInput  string               `json:"targetInput"`
	Condition    *conditionDefinition `json:"condition"`
	TriggerRule  Rule                 `json:"triggerRule" enum:"all_success any_success all_complete none_failed any_failed"`
	Label        string               `json:"label"`
	Loopback     *loopbackDefinition  `json:"loopback"`
}

type conditionDefinition struct {
	Item       *document.Item `json:"-"`
	Type       string         `json:"type" required:"" enum:"equals notEquals contains regex truthy falsy expression"`
	Left       string         `json:"left"`
	Right      jsontext.Value `json:"right"`
	Expression string         `json:"expression"`
}

type loopbackDefinition struct {
	On            string `json:"on" required:"" enum:"refine"`
	MaxIterations int64  `json:"maxIterations" required:""`
	OnExhausted   string `json:"onExhausted" enum:"withdraw fail"`
	HistoryInput  string `json:"historyInput"`
}

type triggerDefinition struct {
	Item        *document.Item            `json:"-"`
	ID          string                    `json:"id"`
	Type        string                    `json:"type" required:""`
	Name        string                    `json:"name"`
	Description string                    `json:"description"`
	Enabled     *bool                     `json:"enabled"`
	Config      map[string]*document.Item `json:"config"`
	NodeID      *document.Item            `json:"nodeId"`
	EventType   *document.Item            `json:"eventType"`
}

type variableDefinition struct {
	Item         *document.Item `json:"-"`
	Name         string         `json:"name" required:""`
	Type         string         `json:"type" required:"" enum:"string number boolean object array"`
	Description  string         `json:"description"`
	Required     bool           `json:"required"`
	DefaultValue *document.Item `json:"defaultValue"`
	Sensitive    bool           `json:"sensitive"`
	Format       string         `json:"format"`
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
	Timeout               *int64         `json:"timeout"`
	MaxRetries            *int64         `json:"maxRetries"`
	LogLevel              string         `json:"logLevel" enum:"debug info warn error"`
	MaxLoopbackIterations *int64         `json:"maxLoopbackIterations"`
	Compensation          *document.Item `json:"compensation"`
}

// timestamp is checked and not kept.
type timestamp struct{}

func (*timestamp) UnmarshalJSON(v []byte) error {
	if _, err := time.Parse(time.RFC3339, expr.Plain(v).Text()); err != nil {
		return errors.New("must be a date and time such as 2026-01-31T09:00:00Z")
	}
	return nil
}
