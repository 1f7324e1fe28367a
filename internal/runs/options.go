package runs

import (
	"fmt"
	"regexp"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/runs/journal"
	"github.com/wophost/wophost/internal/workflow"
)

// configurable is what this host acts on. The numbers are floats because JSON Schema counts 1e3 as an integer.
type configurable struct {
	Run struct {
		RecursionLimit float64 `json:"recursionLimit"`
		RunTimeoutMs   float64 `json:"runTimeoutMs"`
	} `json:"run"`
	AI struct {
		Provider      jsontext.Value `json:"provider"`
		CredentialRef jsontext.Value `json:"credentialRef"`
		MockProvider  jsontext.Value `json:"mockProvider"`
	} `json:"ai"`
	Budget     map[string]jsontext.Value `json:"budget"`
	Extensions map[string]jsontext.Value `json:"extensions"`
}

var organisation = regexp.MustCompile(`^[a-z][a-z0-9]*(-[a-z0-9]+)*$`)

// configure checks a run's configurable, which may be absent, and keeps it.
func configure(tenant string, header *journal.Opened, wf *workflow.Workflow, raw jsontext.Value) error {
	var given configurable
	if raw != nil {
		if err := json.Unmarshal(raw, &given); err != nil {
			return fault.Invalid("configurable", "configurable does not have the protocol's shape").Because(err)
		}
	}
	for name := range given.Extensions {
		if !organisation.MatchString(name) {
			return fault.Invalid("configurable.extensions", "each key under extensions is an organisation's name in lower-case words and hyphens, with no dot")
		}
	}
	switch longest := MaxRunDuration.Milliseconds(); {
	case given.Run.RunTimeoutMs > float64(longest):
		return fault.Invalid("configurable.run.runTimeoutMs", fmt.Sprintf("runTimeoutMs is at most %d", longest))
	case given.AI.Provider != nil:
		return fault.Invalid("configurable.ai.provider", "this host has no AI providers")
	case given.AI.CredentialRef != nil:
		return fault.New(fault.CredentialForbidden, "this host holds no AI credentials")
	case given.AI.MockProvider != nil:
		return fault.New(fault.MockProviderForbidden, "this host has no test credentials, so mockProvider is never allowed")
	case len(given.Budget) > 0:
		return fault.New(fault.CapabilityNotProvided, "this host cannot enforce a budget").With(fault.Details{RequiredCapability: "budget"})
	}
	header.Configurable = raw
	header.Limits = journal.Limits{Executions: int64(min(given.Run.RecursionLimit, MaxNodeExecutions)), TimeoutMs: int64(given.Run.RunTimeoutMs)}
	return wf.CheckConfigurable(tenant, raw)
}
