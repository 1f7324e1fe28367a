package nodes

import (
	"cmp"
	"context"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/workflow"
)

func refuseConfig(spec workflow.NodeSpec) { spec.Decode(&struct{}{}) }

func compileNoop(spec workflow.NodeSpec) Runner {
	refuseConfig(spec)
	var done Outcome = Done{}
	return step{start: func(*execution) Outcome { return done }}
}

func compileIdentity(spec workflow.NodeSpec) Runner {
	refuseConfig(spec)
	return step{traits: workflow.Traits{Echoes: true}, start: func(x *execution) Outcome { return Done{Outputs: x.inputs} }}
}

// failCodes are the registered codes that can describe a workflow's own
// failure. The rest would blame the host or the caller's credential.
var failCodes = []string{
	string(fault.Validation), string(fault.ApprovalRejected), string(fault.Forbidden), string(fault.NotFound),
	string(fault.VersionConflict), string(fault.RunStateConflict), string(fault.PayloadTooLarge), string(fault.RateLimited),
	string(fault.LoopLimitExceeded), string(fault.RunTimeout), string(fault.NodeConfigInvalid), "budget_exhausted",
	string(fault.UpstreamUnavailable), string(fault.Unavailable), string(fault.Internal),
}

func compileFail(spec workflow.NodeSpec) Runner {
	var config struct {
		Code    string `json:"code" doc:"A registered error code."`
		Message string `json:"message" doc:"Why the run stops. May hold ${...}."`
	}
	spec.Decode(&config)
	code := cmp.Or(config.Code, string(fault.Validation))
	spec.OneOf(code, failCodes, "code")
	message := spec.Text(config.Message, "message")
	return step{start: func(x *execution) Outcome {
		shown := expr.Plain(x.eval("message", message).Logged()).Text()
		x.fail(fault.Code(code), cmp.Or(shown, "the workflow stopped at "+spec.ID))
		return nil
	}}
}

func compileSetVariable(spec workflow.NodeSpec) Runner {
	var config struct {
		Name  string         `json:"name" doc:"The variable to set."`
		Value jsontext.Value `json:"value" doc:"Its value. Strings may hold ${...}."`
	}
	if !spec.Decode(&config) {
		return step{}
	}
	require(spec, config.Name != "", "the name of the variable")
	require(spec, config.Value != nil || spec.HasPort("value"), "a value")
	value := portOrConfig(spec, "value", config.Value, anyJSON, "value")
	return step{
		traits: workflow.Traits{Sets: []string{config.Name}, Outputs: []string{}},
		start: func(x *execution) Outcome {
			_, v := value.eval(x)
			return Done{Variables: expr.Values{config.Name: v}}
		},
	}
}

// emptyEffect goes through the effect ledger and does nothing, which is how a
// host's handling of side effects is tested from outside.
type emptyEffect struct{ step }

func compileEmptyEffect(spec workflow.NodeSpec) Runner {
	refuseConfig(spec)
	return emptyEffect{step{
		traits: workflow.Traits{SideEffect: true},
		start:  func(x *execution) Outcome { return Effect{Request: x.inputs.Object()} },
	}}
}

func (emptyEffect) Perform(_ context.Context, attempt Attempt) (expr.Values, error) {
	return attempt.Request.Members()
}
