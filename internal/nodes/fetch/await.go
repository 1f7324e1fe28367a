package fetch

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/nodes"
	"github.com/wophost/wophost/internal/workflow"
)

// ResultPath, followed by a token, is where a service posts the result of a call.
const ResultPath = "/hooks/results/"

type awaitConfig struct {
	Timeout jsontext.Value `json:"timeout" doc:"How long to wait once the service has accepted the call, such as 1d."`
}

// compileAwait comes after the request's templates.
func (f *node) compileAwait(spec workflow.NodeSpec, config awaitConfig) {
	var err error
	if f.await, err = nodes.ParseSpan(config.Timeout); err != nil {
		spec.Problem("timeout "+err.Error(), "await", "timeout")
	} else if f.await == 0 {
		spec.Problem("timeout must be more than zero", "await", "timeout")
	}
	if !slices.ContainsFunc(slices.Concat(f.templates()...), func(p part) bool { return p.secret == workflow.ResumeURL }) {
		spec.Problem("put ${resumeUrl} in the request, or the service cannot know where to post its result", "await")
	}
	if len(f.businessKey) > 0 {
		spec.Problem("a second run with the same business key would send nothing, and so never get a result; leave out await or businessKey", "businessKey")
	}
	f.traits.Outputs = append(slices.Clip(f.traits.Outputs), "result")
}

func (f *node) newKeyring(attempt nodes.Attempt, stored storedRequest) keyring {
	k := keyring{secrets: f.Secrets, tenant: attempt.Tenant, destination: stored.URL[0].Text}
	if token := attempt.ResumeToken; token != "" {
		k.opened, k.made = map[string]string{workflow.ResumeURL: f.PublicURL + ResultPath + token}, []string{token}
	}
	return k
}

// Receive hides in a posted result what it repeats of the request, as in a response.
func (f *node) Receive(ctx context.Context, attempt nodes.Attempt, posted jsontext.Value) (expr.Value, error) {
	stored, err := readRequest(attempt.Request)
	if err != nil {
		return expr.Value{}, err
	}
	keyring := f.newKeyring(attempt, stored)
	f.assemble(ctx, stored, &keyring)
	if stored.Auth != nil {
		keyring.complete(ctx, stored.Auth.Password)
	}
	// A secret that has been deleted meanwhile is no reason to turn the result away.
	if _, isGone := errors.AsType[*nodes.Failure](keyring.err); keyring.err != nil && !isGone {
		return expr.Value{}, keyring.err
	}
	return newRedactor(slices.AppendSeq(keyring.made, maps.Values(keyring.opened)), stored.Hidden).json(posted), nil
}
