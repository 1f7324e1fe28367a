package nodes

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/userschema"
	"github.com/wophost/wophost/internal/workflow"
)

type approvalConfig struct {
	suspendConfig
	addressConfig
	quorumConfig
	Title          string         `json:"title" doc:"What is being asked. May hold ${...}."`
	Description    string         `json:"description"`
	ArtifactID     string         `json:"artifactId"`
	ArtifactType   string         `json:"artifactType"`
	ArtifactData   jsontext.Value `json:"artifactData" doc:"What the approver is shown. Strings may hold ${...}."`
	Artifact       jsontext.Value `json:"artifact" doc:"Short for artifactData."`
	Actions        []string       `json:"actions" doc:"The default is accept and reject."`
	OnTimeout      string         `json:"onTimeout" doc:"A timeout rejects, whatever this says."`
	Audience       audienceConfig `json:"audience" doc:"Whom to tell besides the approvers. It grants nothing."`
	EditRule       string         `json:"editRule" doc:"A CEL condition over edited and original that an edit must meet."`
	ArtifactSchema jsontext.Value `json:"artifactSchema" doc:"A JSON Schema that an edited artifact must fit, in place of keeping its members and their types. May be computed."`
	AutoApprove    string         `json:"autoApprove" doc:"A CEL condition under which the gate is granted and nobody is asked."`
	SlackChannel   string         `json:"slackChannel" doc:"A Slack channel to post the request in, by its id or as '#name'."`
	RequireComment []string       `json:"requireComment" doc:"The actions that need a comment, such as [reject]."`
}

var approvalActions = []string{
	gate.ActionAccept, gate.ActionReject, gate.ActionRefine, gate.ActionEditAccept, gate.ActionAsk,
}

var approvalOutputs = []string{gate.OutputResumeValue, gate.OutputArtifact, gate.OutputOutcome, gate.OutputApprovedBy, gate.OutputFeedback}

type approval struct {
	step
	editor
}

// ReadingOnly implements workflow.Voted.
func (a approval) ReadingOnly(members []string) workflow.Step {
	start, read := a.start, append([]string{"action"}, members...)
	a.start = func(x *execution) Outcome {
		ask := start(x).(Ask)
		if ask.Request.Policy.Quorum() > 1 {
			ask.Request.Read = read
		}
		return ask
	}
	return a
}

func compileApprovalGate(spec workflow.NodeSpec) Runner {
	var config approvalConfig
	traits := workflow.Traits{IsGate: true, Outputs: approvalOutputs}
	if !spec.Decode(&config) {
		return step{traits: traits}
	}
	if config.Actions == nil {
		config.Actions = []string{gate.ActionAccept, gate.ActionReject}
	}
	checkActions(spec, config.Actions)
	checkRequireComment(spec, config)
	checkOnTimeout(spec, config.OnTimeout)
	checkSlackChannel(spec, config.SlackChannel)
	traits.OffersRefine = slices.Contains(config.Actions, gate.ActionRefine)
	traits.OutputTypes = map[string]expr.Type{
		gate.OutputResumeValue: approvalAnswerType(config), gate.OutputOutcome: outcomeType,
		gate.OutputApprovedBy: expr.ArrayType, gate.OutputFeedback: expr.StringType,
	}
	traits.Editable = slices.Contains(config.Actions, gate.ActionEditAccept)
	traits.Restricted, traits.PolicyKeys = restricts(config.addressConfig, config.quorumConfig), policyKeys
	var (
		title        = spec.Text(config.Title, "title")
		description  = spec.Text(config.Description, "description")
		artifactID   = spec.Text(config.ArtifactID, "artifactId")
		artifactType = spec.Text(config.ArtifactType, "artifactType")
		artifact     = compileArtifact(spec, config)
		actions      = stringList(config.Actions, expr.Value{})
		audience     = compileAudience(spec, config.Audience)
		suspension   = compileSuspension(spec, config.suspendConfig)
		people       = compilePolicy(spec, config.addressConfig, config.quorumConfig, suspension.timeout)
		schema       = compileArtifactSchema(spec, config.ArtifactSchema)
		autoApprove  *expr.Program
	)
	if config.AutoApprove != "" {
		autoApprove = spec.Program(config.AutoApprove, "autoApprove")
	}
	start := func(x *execution) Outcome {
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
			data[gate.ArtifactMember] = v
		}
		if len(audience) > 0 {
			data["audience"] = audience.eval(x)
		}
		// A timeout never approves, so nobody is told that it would.
		if config.OnTimeout != "" && config.OnTimeout != "approve" {
			data["onTimeout"] = expr.String(config.OnTimeout)
		}
		request := suspension.request(x, gate.Approval)
		request.RequireComment, request.EditRule, request.SlackChannel = config.RequireComment, config.EditRule, config.SlackChannel
		if usable, v := schema.eval(x); !v.IsSensitive() {
			request.ArtifactSchema = usable
		}
		people.eval(x, &request, data)
		if autoApprove != nil {
			if holds, err := autoApprove.Holds(x.scope, x.inputs); err != nil {
				x.refuse("autoApprove", err)
			} else if holds {
				request.AutoApproved = strings.TrimSpace(config.AutoApprove)
			}
		}
		request.Data = data.Object()
		return Ask{Request: request}
	}
	edits := compileEditor(spec, config, artifact.given(), map[string]*expr.Text{"title": title, "description": description})
	return approval{step{traits: traits, start: start}, edits}
}

func compileEditor(spec workflow.NodeSpec, config approvalConfig, hasArtifact bool, texts map[string]*expr.Text) editor {
	editable := slices.Contains(config.Actions, gate.ActionEditAccept)
	if config.EditRule != "" && (!editable || !hasArtifact) {
		spec.Problem("editRule needs an artifact, and edit-accept among the actions", "editRule")
	}
	if !editable {
		return editor{}
	}
	maps.DeleteFunc(texts, func(_ string, text *expr.Text) bool {
		return text == nil || !slices.ContainsFunc(text.Parts, func(part expr.Part) bool { return part.Program != nil })
	})
	e := editor{bindings: spec.Artifact(), ruleText: config.EditRule, texts: texts, fromPort: spec.HasPort(gate.OutputArtifact)}
	if config.EditRule != "" {
		e.rule = spec.Rule(config.EditRule, []string{"edited", "original"}, "editRule")
	}
	return e
}

// compileArtifactSchema gives nil for a schema that is empty or, if computed, does not compile. The stricter rule then holds.
func compileArtifactSchema(spec workflow.NodeSpec, raw jsontext.Value) param[jsontext.Value] {
	schema := configParam(spec, raw, func(v jsontext.Value) (usable jsontext.Value, _ error) {
		if _, err := userschema.Compile(v); err == nil && v.Kind() == '{' && string(v) != "{}" {
			usable = v
		}
		return usable, nil
	}, "artifactSchema")
	if schema.constant != nil {
		checkSchema(spec, raw, "artifactSchema")
	}
	return schema
}

func checkOnTimeout(spec workflow.NodeSpec, onTimeout string) {
	switch onTimeout {
	case "":
	case "escalate":
		spec.Warn("onTimeout: escalate does nothing, as a timeout always rejects; to bring in more people before then, write escalate: [{after: 1d, approverGroupRefs: [heads]}]", "onTimeout")
	case "approve":
		spec.Warn("onTimeout: approve does nothing, as a timeout always rejects; use autoApprove to pass a gate by rule, or an any_failed edge on outputs.outcome == 'timed-out' to go on", "onTimeout")
	default:
		spec.OneOf(onTimeout, []string{"reject", "approve", "escalate"}, "onTimeout")
	}
}

// A name's length is checked apart, because a counted repeat of these classes compiles to megabytes.
var slackChannelName = regexp.MustCompile(`^([CG][A-Z0-9]{2,30}|#[\p{Ll}\p{Lo}\p{M}\p{N}_-]+)$`)

const longestSlackChannel = len("#") + 80

// checkSlackChannel takes no expression, or whoever starts a run could choose who sees its request.
func checkSlackChannel(spec workflow.NodeSpec, channel string) {
	if channel != "" && (!slackChannelName.MatchString(channel) || utf8.RuneCountInString(channel) > longestSlackChannel) {
		spec.Problem(`slackChannel must be a channel's id, such as C024BE91L, or its name in quotes, such as "#approvals"; it cannot be computed`, "slackChannel")
	}
}

func checkRequireComment(spec workflow.NodeSpec, config approvalConfig) {
	for i, action := range config.RequireComment {
		if action == gate.ActionAsk || !slices.Contains(config.Actions, action) {
			offered := slices.DeleteFunc(slices.Clone(config.Actions), func(action string) bool { return action == gate.ActionAsk })
			spec.Problem("requireComment takes the actions that decide this gate: "+strings.Join(offered, ", "), "requireComment", strconv.Itoa(i))
		}
	}
}

var outcomeType = expr.OneOf(
	string(gate.Approved), string(gate.Edited), string(gate.SentBack), string(gate.Rejected), string(gate.Lapsed), string(gate.Failed))

// approvalAnswerType describes a gate's resumeValue, to which only a resumeSchema can add members.
func approvalAnswerType(config approvalConfig) expr.Type {
	return expr.Type{Kind: '{', Closed: config.ResumeSchema == nil, Members: map[string]expr.Type{
		"action": expr.OneOf(approvalActions...), "feedback": expr.StringType, "decidedBy": expr.StringType, "decidedAt": expr.StringType,
		"refineFeedback": expr.ObjectType, "editedArtifactData": {}, "revision": expr.NumberType,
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
		"subjects": configParam(spec, config.Subjects, parsePeople, "audience", "subjects"),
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
