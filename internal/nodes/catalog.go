package nodes

import (
	"fmt"
	"maps"
	"slices"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/workflow"
)

// Type is a node type from another package, where it may reach the outside world.
type Type struct {
	ID      string
	Compile func(workflow.NodeSpec) Runner
}

// Catalog is the workflow.Catalog of the built-in node types.
type Catalog struct {
	compilers map[string]func(workflow.NodeSpec) Runner
}

// NewCatalog returns the node types of this package and the others given.
func NewCatalog(others ...Type) *Catalog {
	c := &Catalog{compilers: map[string]func(workflow.NodeSpec) Runner{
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
		"wophost.forEach":              compileForEach,
		"wophost.notify":               compileNotify,
		"core.conformance.hold":        compileHold,
		"core.conformance.side-effect": compileEmptyEffect,
	}}
	for _, t := range others {
		c.compilers[t.ID] = t.Compile
	}
	return c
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
