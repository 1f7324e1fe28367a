package nodes

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/workflow"
)

const (
	maxPeople    = 1000
	maxNameBytes = 256
)

// policyConfig is the part of a gate's config that says who decides.
type policyConfig struct {
	Approvers       jsontext.Value `json:"approversList" doc:"The people who may decide."`
	Groups          jsontext.Value `json:"approverGroupRefs" doc:"The groups whose members may decide."`
	Roles           jsontext.Value `json:"approverRoleRefs" doc:"The roles whose holders may decide."`
	Exclude         jsontext.Value `json:"excludeApprovers" doc:"People who may not decide."`
	Required        jsontext.Value `json:"requiredApprovals" doc:"How many different people must accept."`
	RejectionPolicy string         `json:"rejectionPolicy"`
	ForbidSelf      bool           `json:"forbidSelfApproval" doc:"Bars whoever started the run."`
}

// policyKeys are those whose computed values decide who may pass a gate.
var policyKeys = []string{"approversList", "approverGroupRefs", "approverRoleRefs", "excludeApprovers", "requiredApprovals"}

// restricts reports whether the policy could keep anyone out, in any run.
func (c policyConfig) restricts() bool {
	names := func(list jsontext.Value) bool { return list != nil && string(list) != "[]" }
	return names(c.Approvers) || names(c.Groups) || names(c.Roles) || names(c.Exclude) || c.ForbidSelf ||
		c.Required != nil && string(c.Required) != "1"
}

type policy struct {
	approvers, groups, roles, exclude param[[]string]
	required                          param[int]
	rejection                         string
	forbidSelf                        bool
}

func compilePolicy(spec workflow.NodeSpec, config policyConfig) policy {
	p := policy{
		approvers:  configParam(spec, config.Approvers, parseNames, "approversList"),
		groups:     configParam(spec, config.Groups, parseNames, "approverGroupRefs"),
		roles:      configParam(spec, config.Roles, parseNames, "approverRoleRefs"),
		exclude:    configParam(spec, config.Exclude, parseNames, "excludeApprovers"),
		required:   configParam(spec, config.Required, parseCount, "requiredApprovals"),
		rejection:  config.RejectionPolicy,
		forbidSelf: config.ForbidSelf,
	}
	if p.rejection != "" {
		spec.OneOf(p.rejection, []string{"single-veto", "majority"}, "rejectionPolicy")
	}
	if p.approvers.constant != nil && p.required.constant != nil && !p.groups.given() && !p.roles.given() {
		if err := checkQuorum(gate.Policy{Approvers: *p.approvers.constant, Required: *p.required.constant}); err != nil {
			spec.Problem(err.Error(), "requiredApprovals")
		}
	}
	return p
}

// eval returns the policy, and adds to data the part of it that the protocol shows.
func (p policy) eval(x *execution, requireAuth bool, data expr.Values) gate.Policy {
	named := func(list param[[]string]) []string {
		names, from := list.eval(x)
		if !list.given() {
			return nil
		}
		if len(names) == 0 && list.constant == nil {
			x.fail(fault.Validation, list.name+" came out empty; a computed list must name someone")
		}
		data[list.name] = stringList(names, from)
		return names
	}
	result := gate.Policy{
		Approvers: named(p.approvers), Groups: named(p.groups), Roles: named(p.roles),
		Majority: p.rejection == "majority", ForbidSelf: p.forbidSelf, RequireAuth: requireAuth,
	}
	result.Exclude, _ = p.exclude.eval(x)
	// The protocol's quorum is a number, so it cannot be masked.
	if result.Required, _ = p.required.eval(x); p.required.given() {
		data["requiredApprovals"] = integer(int64(result.Required))
	}
	if p.rejection != "" {
		data["rejectionPolicy"] = expr.String(p.rejection)
	}
	// Otherwise a run's inputs could open the gate to the run's own callback.
	if p.exclude.given() && p.exclude.constant == nil && !result.Restricted() {
		x.fail(fault.Validation, "excludeApprovers came out empty, which would leave this gate open to anyone")
	}
	if err := checkQuorum(result); err != nil {
		x.fail(fault.Validation, err.Error())
	}
	return result
}

// checkQuorum refuses a gate that could only time out or be rejected.
func checkQuorum(p gate.Policy) error {
	if len(p.Approvers) == 0 || len(p.Groups)+len(p.Roles) > 0 {
		return nil
	}
	eligible := 0
	for _, name := range p.Approvers {
		if _, excluded := slices.BinarySearch(p.Exclude, name); !excluded {
			eligible++
		}
	}
	if required := max(p.Required, 1); eligible < required {
		return fmt.Errorf("the gate can never pass: approvals needed, %d; people in approversList who may give one, %d", required, eligible)
	}
	return nil
}

var errNames = fmt.Errorf("must be a name or a list of at most %d names, each of 1 to %d characters", maxPeople, maxNameBytes)

// parseNames reads a name or a list of names, and returns each once, sorted.
// An item may be a list itself, as in [ada, "${reviewers}"].
func parseNames(v jsontext.Value) ([]string, error) {
	names, err := appendNames(nil, v, 2)
	slices.Sort(names)
	return slices.Compact(names), err
}

func appendNames(names []string, v jsontext.Value, depth int) ([]string, error) {
	if v.Kind() == '"' {
		name := expr.Plain(v).Text()
		if strings.TrimSpace(name) == "" || strings.ContainsRune(name, 0) || len(name) > maxNameBytes || len(names) == maxPeople {
			return nil, errNames
		}
		return append(names, name), nil
	}
	var items []jsontext.Value
	if v.Kind() != '[' || depth == 0 || json.Unmarshal(v, &items) != nil {
		return nil, errNames
	}
	for _, item := range items {
		var err error
		if names, err = appendNames(names, item, depth-1); err != nil {
			return nil, err
		}
	}
	return names, nil
}
