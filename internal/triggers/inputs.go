package triggers

import (
	"net/http"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/identity"
	"github.com/wophost/wophost/internal/workflow"
)

// Starter is the subject to whom a hook's runs belong.
func Starter(tenant string, trigger workflow.Trigger) identity.Subject {
	return identity.Subject{Issuer: hookIssuer, ID: "hook:" + trigger.ID, Tenant: tenant, Lane: identity.LaneAPIKey, Kind: identity.KindWorkload}
}

// Inputs reads a message as Receive does once its signature is good, and stores nothing.
// They are nil for a message that would start no run.
func Inputs(wf *workflow.Workflow, hook workflow.Webhook, header http.Header, body []byte) (expr.Values, error) {
	m, err := readMessage(header, body, hook.Verify)
	if _, isProbe := m.probe(hook.Verify); err != nil || isProbe {
		return nil, err
	}
	if err := m.checkDamage(wf, hook); err != nil {
		return nil, err
	}
	if wanted, err := m.isWanted(wf, hook); err != nil || !wanted {
		return nil, err
	}
	inputs, err := m.inputs(wf, hook)
	if err != nil {
		return nil, err
	}
	return expr.Plain(inputs).Members()
}
