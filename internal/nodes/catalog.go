package nodes

import (
	"fmt"
	"maps"
	"slices"

	"github.com/wophost/wophost/internal/egress"
	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/secrets"
	"github.com/wophost/wophost/internal/workflow"
)

// Options are what nodes need to perform effects. Validating needs none.
type Options struct {
	Egress  *egress.Client
	Secrets *secrets.Service
}

// Catalog is the workflow.Catalog of the built-in node types.
type Catalog struct {
	compilers map[string]func(workflow.NodeSpec) Runner
}

// NewCatalog returns the built-in node types.
func NewCatalog(options Options) *Catalog {
	return &Catalog{compilers: map[string]func(workflow.NodeSpec) Runner{
		"core.noop":                    compileNoop,
		"core.identity":                compileIdentity,
		"core.fail":                    compileFail,
		"core.setVariable":             compileSetVariable,
		"core.flow.if":                 compileIf,
		"core.conditional":             compileIf,
		"core.flow.switch":             compileSwitch,
		"core.delay":                   compileDelay,
		"core.flow.wait":               compileWait,
		"core.approvalGate":            compileApprovalGate,
		"core.clarificationGate":       compileClarificationGate,
		"core.interrupt":               compileInterrupt,
		"core.subWorkflow":             compileSubWorkflow,
		"core.conformance.hold":        compileHold,
		"core.conformance.side-effect": compileEmptyEffect,
		"core.openwop.http.fetch":      options.compileFetch,
	}}
}

// Types lists the type ids in order.
func (c *Catalog) Types() []string { return slices.Sorted(maps.Keys(c.compilers)) }

// Compile returns the node's Runner. Mistakes in its config are recorded on
// spec, and the Runner of a node with any must not be started.
func (c *Catalog) Compile(spec workflow.NodeSpec) (workflow.Step, error) {
	compile, ok := c.compilers[spec.TypeID]
	if !ok {
		return nil, fmt.Errorf("there is no node type %s", spec.TypeID)
	}
	return compile(spec), nil
}

// step is a Runner made of a function.
type step struct {
	traits workflow.Traits
	start  func(*execution) Outcome
}

func (s step) Traits() workflow.Traits { return s.traits }

func (s step) Start(scope expr.Scope, inputs expr.Values) (Outcome, error) {
	x := execution{scope: scope, inputs: inputs}
	outcome := s.start(&x)
	if x.failure != nil {
		return nil, x.failure
	}
	return outcome, nil
}
