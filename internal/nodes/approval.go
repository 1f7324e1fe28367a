package nodes

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/workflow"
)

type approvalConfig struct {
	suspendConfig
	policyConfig
	Title        string         `json:"title" doc:"What is being asked. May hold ${...}."`
	Description  string         `json:"description"`
	ArtifactID   string         `json:"artifactId"`
	ArtifactType string         `json:"artifactType"`
	ArtifactData jsontext.Value `json:"artifactData" doc:"What the approver is shown. Strings may hold ${...}."`
	Artifact     jsontext.Value `json:"artifact" doc:"Short for artifactData."`
	Actions      []string       `json:"actions" doc:"The default is accept and reject."`
	OnTimeout    string         `json:"onTimeout" doc:"A timeout rejects, whatever this says."`
	Audience     audienceConfig `json:"audience" doc:"Whom to tell besides the approvers. It grants nothing."`
}

var approvalActions = []string{
	gate.ActionAccept, gate.ActionReject, gate.ActionRefine, gate.ActionEditAccept, gate.ActionAsk,
}

func compileApprovalGate(spec workflow.NodeSpec) Runner {
	var config approvalConfig
	traits := workflow.Traits{IsGate: true, Outputs: []string{"resumeValue", "artifact"}}
	if !spec.Decode(&config) {
		return step{traits: traits}
	}
	if config.Actions == nil {
		config.Actions = []string{gate.ActionAccept, gate.ActionReject}
	}
	checkActions(spec, config.Actions)
	traits.OffersRefine = slices.Contains(config.Actions, gate.ActionRefine)
	traits.OutputTypes = map[string]expr.Type{"resumeValue": approvalAnswerType(config)}
	traits.Editable = slices.Contains(config.Actions, gate.ActionEditAccept)
	traits.Restricted, traits.PolicyKeys = config.restricts(), policyKeys
	if config.OnTimeout != "" {
		spec.OneOf(config.OnTimeout, []string{"reject", "approve", "escalate"}, "onTimeout")
	}
	var (
		title        = spec.Text(config.Title, "title")
		description  = spec.Text(config.Description, "description")
		artifactID   = spec.Text(config.ArtifactID, "artifactId")
		artifactType = spec.Text(config.ArtifactType, "artifactType")
		artifact     = compileArtifact(spec, config)
		actions      = stringList(config.Actions, expr.Value{})
		people       = compilePolicy(spec, config.policyConfig)
		audience     = compileAudience(spec, config.Audience)
		suspension   = compileSuspension(spec, config.suspendConfig)
	)
	return step{traits: traits, start: func(x *execution) Outcome {
		data := expr.Values{
			"title":        x.textOr("title", title, cmp.Or(spec.Name, spec.ID)),
			"artifactId":   x.textOr("artifactId", artifactID, spec.ID),
			"artifactType": x.textOr("artifactType", artifactType, "approval"),
			"actions":      actions,
		}
		if config.Description != "" {
			data["description"] = x.eval("description", description)
		}
		if _, v := artifact.eval(x); artifact.given() {
			data["artifactData"] = v
		}
		if len(audience) > 0 {
			data["audience"] = audience.eval(x)
		}
		// A timeout never approves, so nobody is told that it would.
		if config.OnTimeout != "" && config.OnTimeout != "approve" {
			data["onTimeout"] = expr.String(config.OnTimeout)
		}
		policy := people.eval(x, suspension.requireAuth, data)
		return suspension.ask(x, gate.Approval, data.Object(), policy)
	}}
}

// approvalAnswerType describes a gate's resumeValue, to which only a resumeSchema can add members.
func approvalAnswerType(config approvalConfig) expr.Type {
	return expr.Type{Kind: '{', Closed: config.ResumeSchema == nil, Members: map[string]expr.Type{
		"action": expr.OneOf(approvalActions...), "feedback": expr.StringType, "decidedBy": expr.StringType, "decidedAt": expr.StringType,
		"refineFeedback": expr.ObjectType, "editedArtifactData": {}, "revision": expr.NumberType, "voter": {},
	}}
}

// compileArtifact takes the protocol's name for the value, or that of the gate's input and output.
func compileArtifact(spec workflow.NodeSpec, config approvalConfig) param[jsontext.Value] {
	if config.Artifact == nil {
		return portOrConfig(spec, "artifact", config.ArtifactData, anyJSON, "artifactData")
	}
	if config.ArtifactData != nil {
		spec.Problem("artifact is short for artifactData; give only one of them", "artifact")
	}
	return portOrConfig(spec, "artifact", config.Artifact, anyJSON, "artifact")
}

func checkActions(spec workflow.NodeSpec, actions []string) {
	for i, action := range actions {
		if spec.OneOf(action, approvalActions, "actions", strconv.Itoa(i)) && slices.Index(actions, action) < i {
			spec.Problem("the action "+action+" is listed twice", "actions", strconv.Itoa(i))
		}
	}
	if !slices.ContainsFunc(actions, func(action string) bool { return action != gate.ActionAsk }) {
		spec.Problem("a gate needs an action that decides it, such as accept", "actions")
	}
}

// audienceConfig says who is told of a gate besides its approvers. It grants nothing.
type audienceConfig struct {
	Subjects jsontext.Value `json:"subjects"`
	Groups   jsontext.Value `json:"groups"`
	Roles    jsontext.Value `json:"roles"`
}

type audience map[string]param[[]string]

func compileAudience(spec workflow.NodeSpec, config audienceConfig) audience {
	a := audience{
		"subjects": configParam(spec, config.Subjects, parseNames, "audience", "subjects"),
		"groups":   configParam(spec, config.Groups, parseNames, "audience", "groups"),
		"roles":    configParam(spec, config.Roles, parseNames, "audience", "roles"),
	}
	maps.DeleteFunc(a, func(_ string, list param[[]string]) bool { return !list.given() })
	return a
}

func (a audience) eval(x *execution) expr.Value {
	lists := expr.Values{}
	for _, key := range slices.Sorted(maps.Keys(a)) {
		lists[key] = stringList(a[key].eval(x))
	}
	return lists.Object()
}
