package nodes

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/identity"
	"github.com/wophost/wophost/internal/workflow"
)

const (
	maxPeople      = 1000
	maxNameBytes   = 256
	maxEscalations = 10
	maxEach        = 20
)

// namesConfig names people, groups and roles.
type namesConfig struct {
	Approvers jsontext.Value `json:"approversList" doc:"The people who may decide, by id or email address."`
	Groups    jsontext.Value `json:"approverGroupRefs" doc:"The groups whose members may decide."`
	Roles     jsontext.Value `json:"approverRoleRefs" doc:"The roles whose holders may decide."`
}

func (c namesConfig) namesAnyone() bool {
	return isList(c.Approvers) || isList(c.Groups) || isList(c.Roles)
}

func isList(list jsontext.Value) bool { return list != nil && string(list) != "[]" }

// addressConfig is the part of a gate's config that says who may respond.
type addressConfig struct {
	namesConfig
	Exclude    jsontext.Value `json:"excludeApprovers" doc:"People who may not decide."`
	ForbidSelf *bool          `json:"forbidSelfApproval" doc:"Bars whoever started the run. A gate that names people does so unless approversList names them literally or this is false."`
	Escalate   []struct {
		After jsontext.Value `json:"after" doc:"How long after the request, such as 1d."`
		namesConfig
	} `json:"escalate" doc:"More people who are told, and may decide, once some time has passed."`
}

// quorumConfig is the part of an approval's config that says how votes add up.
type quorumConfig struct {
	Required               jsontext.Value `json:"requiredApprovals" doc:"How many different people must accept."`
	Each                   bool           `json:"requireEach" doc:"Asks for a different person from each named group and role."`
	RejectionPolicy        string         `json:"rejectionPolicy" doc:"single-veto, the default, or majority."`
	OverrideBypassesQuorum bool           `json:"overrideBypassesQuorum" doc:"Only false: nobody releases a gate alone."`
}

// policyKeys are those whose computed values decide who may pass a gate, or whether anyone has to.
var policyKeys = []string{
	"approversList", "approverGroupRefs", "approverRoleRefs", "excludeApprovers", "requiredApprovals", "escalate", "autoApprove", "editRule",
}

// restricts reports whether a policy could keep anyone out, in any run.
func restricts(c addressConfig, quorum quorumConfig) bool {
	return c.namesAnyone() || isList(c.Exclude) || c.ForbidSelf != nil && *c.ForbidSelf || quorum.Required != nil && string(quorum.Required) != "1"
}

// nameLists are a namesConfig, compiled.
type nameLists struct {
	approvers, groups, roles param[[]string]
	// literal holds the people whom the workflow's author wrote out.
	literal []string
}

func compileNames(spec workflow.NodeSpec, config namesConfig, path ...string) nameLists {
	at := func(key string) []string { return append(slices.Clip(path), key) }
	lists := nameLists{
		approvers: configParam(spec, config.Approvers, parsePeople, at("approversList")...),
		groups:    configParam(spec, config.Groups, parseNames, at("approverGroupRefs")...),
		roles:     configParam(spec, config.Roles, parseNames, at("approverRoleRefs")...),
	}
	// A list that is no list of strings has been reported, or fails when it is evaluated.
	written, _ := appendNames(nil, config.Approvers, 2, math.MaxInt)
	for _, text := range written {
		if !strings.Contains(text, "${") {
			lists.literal = append(lists.literal, identity.SplitPeople(text)...)
		}
	}
	slices.Sort(lists.literal)
	return lists
}

func (l nameLists) isLiteral(name string) bool {
	_, found := slices.BinarySearch(l.literal, name)
	return found
}

// eval returns the names, and notes in the policy which are computed or sensitive.
// It adds the lists to shown, unless that is nil.
func (l nameLists) eval(x *execution, policy *gate.Policy, shown expr.Values) identity.Names {
	named := func(list param[[]string]) []string {
		names, from := list.eval(x)
		if !list.given() {
			return nil
		}
		if len(names) == 0 && list.constant == nil {
			x.fail(fault.Validation, list.name+" came out empty; a computed list must name someone")
		}
		if policy.Sensitive = policy.Sensitive || from.IsSensitive(); shown != nil {
			shown[list.name] = stringList(names, from)
		}
		return names
	}
	names := identity.Names{People: named(l.approvers), Groups: named(l.groups), Roles: named(l.roles)}
	for _, name := range names.People {
		if !l.isLiteral(name) {
			policy.Computed = append(policy.Computed, name)
		}
	}
	return names
}

type escalation struct {
	after param[time.Duration]
	names nameLists
}

type policy struct {
	names       nameLists
	exclude     param[[]string]
	escalations []escalation
	forbidSelf  *bool
	required    param[int]
	quorum      quorumConfig
}

func compilePolicy(spec workflow.NodeSpec, config addressConfig, quorum quorumConfig, timeout param[time.Duration]) policy {
	p := policy{
		names:      compileNames(spec, config.namesConfig),
		exclude:    configParam(spec, config.Exclude, parseNames, "excludeApprovers"),
		forbidSelf: config.ForbidSelf,
		required:   configParam(spec, quorum.Required, parseCount, "requiredApprovals"),
		quorum:     quorum,
	}
	p.compileEscalations(spec, config, timeout)
	if quorum.RejectionPolicy != "" {
		spec.OneOf(quorum.RejectionPolicy, []string{"single-veto", "majority"}, "rejectionPolicy")
	}
	if quorum.OverrideBypassesQuorum {
		spec.Problem("nobody can release a gate alone on this host; an admin can reassign it, or escalate can add people", "overrideBypassesQuorum")
	}
	if quorum.Each && !isList(config.Groups) && !isList(config.Roles) {
		spec.Problem("requireEach needs approverGroupRefs or approverRoleRefs; to have every listed person approve, set requiredApprovals to their number", "requireEach")
	}
	if people := p.names.approvers.constant; people != nil && p.required.constant != nil && !p.names.groups.given() && !p.names.roles.given() && p.escalations == nil {
		if err := checkQuorum(gate.Policy{Approvers: *people, Required: *p.required.constant}); err != nil {
			spec.Problem(err.Error(), "requiredApprovals")
		}
	}
	return p
}

var tooManyEscalated = fmt.Sprintf("a gate's escalations may list %d names together; name a group instead", maxPeople)

func (p *policy) compileEscalations(spec workflow.NodeSpec, config addressConfig, timeout param[time.Duration]) {
	switch {
	case len(config.Escalate) > maxEscalations:
		spec.Problem(fmt.Sprintf("a gate may escalate %d times", maxEscalations), "escalate")
		return
	case len(config.Escalate) > 0 && !config.namesAnyone():
		spec.Problem("a gate that names nobody is open to everyone already; give it approversList, approverGroupRefs or approverRoleRefs", "escalate")
	}
	written := 0
	for i, step := range config.Escalate {
		index := strconv.Itoa(i)
		after := configParam(spec, step.After, ParseSpan, "escalate", index, "after")
		switch {
		case step.After == nil || !step.namesAnyone():
			spec.Problem("an escalation needs after, and approversList, approverGroupRefs or approverRoleRefs", "escalate", index)
		case after.constant != nil && (*after.constant == 0 || timeout.constant != nil && !isDue(*after.constant, *timeout.constant)):
			spec.Problem("an escalation must come after the gate opens and before it times out, as it never extends the gate", "escalate", index, "after")
		}
		names := compileNames(spec, step.namesConfig, "escalate", index)
		p.escalations = append(p.escalations, escalation{after: after, names: names})
		for _, list := range []*[]string{names.approvers.constant, names.groups.constant, names.roles.constant} {
			if list != nil {
				written += len(*list)
			}
		}
	}
	if written > maxPeople {
		spec.Problem(tooManyEscalated, "escalate")
	}
}

// eval sets the request's policy. It adds the part that the protocol shows to data, unless that is nil.
func (p policy) eval(x *execution, request *gate.Request, data expr.Values) {
	result := &request.Policy
	names := p.names.eval(x, result, data)
	result.Approvers, result.Groups, result.Roles = names.People, names.Groups, names.Roles
	result.Majority, result.Each = p.quorum.RejectionPolicy == "majority", p.quorum.Each
	result.Exclude, _ = p.exclude.eval(x)
	result.Required, _ = p.required.eval(x)
	result.AnySpelling, result.StandIns = result.NamesPeople(), result.NamesPeople()
	if result.ForbidSelf, result.SelfIfListed = result.NamesPeople(), result.NamesPeople(); p.forbidSelf != nil {
		result.ForbidSelf, result.SelfIfListed = *p.forbidSelf, false
	}
	escalated := 0
	for _, step := range p.escalations {
		if after, _ := step.after.eval(x); after == 0 || isDue(after, request.Timeout) {
			more := step.names.eval(x, result, nil)
			if escalated += len(more.People) + len(more.Groups) + len(more.Roles); escalated > maxPeople {
				x.fail(fault.Validation, tooManyEscalated)
				return
			}
			result.Escalations = append(result.Escalations, gate.Escalation{After: after, Approvers: more.People, Groups: more.Groups, Roles: more.Roles})
		}
	}
	slices.SortStableFunc(result.Escalations, func(a, b gate.Escalation) int { return cmp.Compare(a.After, b.After) })
	result.Computed = slices.DeleteFunc(result.Computed, p.names.isLiteral)
	// The protocol's quorum is a number, so it cannot be masked.
	if p.required.given() || result.Each {
		data["requiredApprovals"] = expr.Int(int64(result.Quorum()))
	}
	if p.quorum.RejectionPolicy != "" {
		data["rejectionPolicy"] = expr.String(p.quorum.RejectionPolicy)
	}
	// Otherwise a run's inputs could open the gate to the run's own callback.
	if p.exclude.given() && p.exclude.constant == nil && !result.Restricted() {
		x.fail(fault.Validation, "excludeApprovers came out empty, which would leave this gate open to anyone")
	}
	if result.Each && len(result.Groups)+len(result.Roles) > maxEach {
		x.fail(fault.Validation, fmt.Sprintf("requireEach takes %d groups and roles at most", maxEach))
	}
	if err := checkQuorum(*result); err != nil {
		x.fail(fault.Validation, err.Error())
	}
}

// checkQuorum refuses a gate that could only time out or be rejected.
func checkQuorum(p gate.Policy) error {
	if len(p.Approvers) == 0 || len(p.Groups)+len(p.Roles)+len(p.Escalations) > 0 {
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
	names, err := appendNames(nil, v, 2, maxNameBytes)
	slices.Sort(names)
	return slices.Compact(names), err
}

// parsePeople is parseNames where one text may hold several people, or an address with its owner's name.
func parsePeople(v jsontext.Value) (people []string, err error) {
	texts, err := parseNames(v)
	for _, text := range texts {
		people = append(people, identity.SplitPeople(text)...)
	}
	// An empty list would open the gate to anyone.
	if len(people) > maxPeople || len(people) == 0 && len(texts) > 0 {
		return nil, errNames
	}
	slices.Sort(people)
	return slices.Compact(people), err
}

func appendNames(names []string, v jsontext.Value, depth, maxBytes int) ([]string, error) {
	if v.Kind() == '"' {
		name := expr.Plain(v).Text()
		if strings.TrimSpace(name) == "" || strings.ContainsRune(name, 0) || len(name) > maxBytes || len(names) == maxPeople {
			return nil, errNames
		}
		return append(names, strings.TrimSpace(name)), nil
	}
	var items []jsontext.Value
	if v.Kind() != '[' || depth == 0 || json.Unmarshal(v, &items) != nil {
		return nil, errNames
	}
	for _, item := range items {
		var err error
		if names, err = appendNames(names, item, depth-1, maxBytes); err != nil {
			return nil, err
		}
	}
	return names, nil
}
