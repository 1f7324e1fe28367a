package discovery

import (
	"github.com/wophost/wophost/internal/runs"
	"github.com/wophost/wophost/internal/webhooks"
)

// Document is the body of /.well-known/openwop. A family's presence is the claim to serve it.
type Document struct {
	ProtocolVersions      []string       `json:"protocolVersions"`
	PreferredVersion      string         `json:"preferredVersion"`
	Implementation        implementation `json:"implementation"`
	EngineVersion         int            `json:"engineVersion"`
	EventLogSchemaVersion int            `json:"eventLogSchemaVersion"`
	Fixtures              []string       `json:"fixtures,omitempty"`

	Limits            limits      `json:"limits"`
	EventLog          Family      `json:"eventLog"`
	Interrupt         interrupts  `json:"interrupt"`
	Webhooks          deliveries  `json:"webhooks"`
	Idempotency       idempotency `json:"idempotency"`
	Auth              identity    `json:"auth"`
	RunList           runList     `json:"runList"`
	Replay            replay      `json:"replay"`
	SubWorkflow       subWorkflow `json:"subWorkflow"`
	Loopback          loopback    `json:"loopback"`
	Scheduling        scheduling  `json:"scheduling"`
	Feedback          feedback    `json:"feedback"`
	Production        *production `json:"production,omitzero"`
	MCP               mcpMount    `json:"mcp"`
	Telemetry         *traces     `json:"telemetry,omitzero"`
	AuditLogIntegrity auditLog    `json:"auditLogIntegrity"`
}

// Family is what the record of every family starts with.
type Family struct {
	Status  string `json:"status"`
	Since   string `json:"since"`
	Until   string `json:"until,omitempty"`
	Witness string `json:"witness"`
}

type scheduling struct {
	Family
	Cron     bool `json:"cron"`
	Delayed  bool `json:"delayed"`
	Calendar bool `json:"calendar"`
}

type traces struct {
	Family
	OTLP otlp `json:"otlp"`
}

type otlp struct {
	Protocols []string `json:"protocols"`
}

type implementation struct {
	Name    string `json:"name"`
	Version string `json:"version"`
}

type limits struct {
	Family
	ClarificationRounds int   `json:"clarificationRounds"`
	MaxNodeExecutions   int   `json:"maxNodeExecutions"`
	MaxRunDurationMs    int64 `json:"maxRunDurationMs"`
	MaxRequestBodyBytes int   `json:"maxRequestBodyBytes"`
}

type interrupts struct {
	Family
	TokenAlgs        []string `json:"tokenAlgs"`
	RefKinds         []string `json:"refKinds"`
	CallbackDelivery bool     `json:"callbackDelivery,omitzero"`
}

type deliveries struct {
	Family
	webhooks.Facet
}

type idempotency struct {
	Family
	CrossRegion string `json:"crossRegion"`
}

type identity struct {
	Family
	Lanes []lane `json:"lanes"`
}

type lane struct {
	Lane                    string   `json:"lane"`
	Issuers                 []string `json:"issuers"`
	Revocation              string   `json:"revocation"`
	RevocationWindowSeconds int64    `json:"revocationWindowSeconds,omitzero"`
	MinimumAssurance        string   `json:"minimumAssurance"`
}

type runList struct {
	Family
	MaxPageSize int      `json:"maxPageSize"`
	Filters     []string `json:"filters"`
}

type replay struct {
	Family
	Modes               []runs.ForkMode `json:"modes"`
	EffectSeamsManifest string          `json:"effectSeamsManifest"`
	Retention           days            `json:"retention,omitzero"`
}

type days struct {
	Days int64 `json:"days"`
}

type subWorkflow struct {
	Family
	InputMapping bool `json:"inputMapping"`
}

type loopback struct {
	Family
	MaxIterations        int `json:"maxIterations"`
	MaxHistoryEntryBytes int `json:"maxHistoryEntryBytes"`
}

type feedback struct {
	Family
	Targets []string `json:"targets"`
	Signals []string `json:"signals"`
}

type production struct {
	Family
	Backpressure backpressure `json:"backpressure"`
	Retention    window       `json:"retention"`
}

type backpressure struct {
	InflightCap       int   `json:"inflightCap"`
	RetryAfterSeconds int64 `json:"retryAfterSeconds"`
}

type window struct {
	MinWindowSeconds int64 `json:"minWindowSeconds"`
}

type auditLog struct {
	Family
	Algorithm       string `json:"checkpointSignatureAlgorithm"`
	PublicKey       string `json:"checkpointPublicKey"`
	IntervalEntries int    `json:"checkpointIntervalEntries"`
	IntervalSeconds int64  `json:"checkpointIntervalSeconds"`
}

type mcpMount struct {
	Family
	Revisions        []string      `json:"revisions"`
	PreferredVersion string        `json:"preferredVersion"`
	MinimumRevision  string        `json:"minimumRevision"`
	RefreshedAt      string        `json:"refreshedAt"`
	Profiles         []string      `json:"profiles"`
	Features         []string      `json:"features"`
	ServerURLs       []string      `json:"serverUrls"`
	ServerMount      mcpTransports `json:"serverMount"`
	MRTR             mcpRounds     `json:"mrtr"`
}

type mcpTransports struct {
	Transports []string `json:"transports"`
}

type mcpRounds struct {
	MaxRounds int `json:"maxRounds"`
}
