package nodes

import (
	"bytes"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/workflow"
)

const (
	authRequiredProfile = "openwop-interrupt-auth-required"
	maxReminders        = 20
)

// suspendConfig is the config that every kind of interrupt shares.
type suspendConfig struct {
	Timeout      jsontext.Value   `json:"timeout" doc:"How long to wait, such as 30m or 2d. A timeout rejects."`
	TimeoutMs    jsontext.Value   `json:"timeoutMs" doc:"The timeout in milliseconds."`
	Reminders    []jsontext.Value `json:"reminders" doc:"When to remind people, counted from the request, such as [4h, 1d]."`
	ResumeSchema jsontext.Value   `json:"resumeSchema" doc:"A JSON Schema that the answer must fit."`
	Profile      string           `json:"profile" doc:"Refuses resolve tokens: the caller needs a key or a login."`
}

type suspension struct {
	timeout      param[time.Duration]
	reminders    []param[time.Duration]
	resumeSchema jsontext.Value
	requireAuth  bool
}

func compileSuspension(spec workflow.NodeSpec, config suspendConfig) suspension {
	s := suspension{
		timeout:      configParam(spec, config.Timeout, ParseSpan, "timeout"),
		resumeSchema: config.ResumeSchema,
		requireAuth:  config.Profile != "" && spec.OneOf(config.Profile, []string{authRequiredProfile}, "profile"),
	}
	if config.Timeout == nil {
		s.timeout = configParam(spec, config.TimeoutMs, spanIn(time.Millisecond), "timeoutMs")
	} else if config.TimeoutMs != nil {
		spec.Problem("give timeout or timeoutMs, not both", "timeoutMs")
	}
	checkSchema(spec, config.ResumeSchema, "resumeSchema")
	if len(config.Reminders) > maxReminders {
		spec.Problem("a gate may have "+strconv.Itoa(maxReminders)+" reminders", "reminders")
		return s
	}
	for i, raw := range config.Reminders {
		reminder := configParam(spec, raw, ParseSpan, "reminders", strconv.Itoa(i))
		if reminder.constant != nil && s.timeout.constant != nil && !isDue(*reminder.constant, *s.timeout.constant) {
			spec.Problem("a reminder must come after the gate opens and before it times out", "reminders", strconv.Itoa(i))
		}
		s.reminders = append(s.reminders, reminder)
	}
	return s
}

func checkSchema(spec workflow.NodeSpec, schema jsontext.Value, path ...string) {
	if schema == nil {
		return
	}
	if schema.Kind() != '{' {
		spec.Problem("a schema must be an object", path...)
	} else if spec.Schema(schema, path...) != nil && asksForSecret(schema) {
		spec.Problem("an interrupt must not ask for a password or another secret, since answers are logged; store it with wophost secrets set, and use ${secrets.NAME}", path...)
	}
}

// asksForSecret reports whether any part of a schema has the format password or is writeOnly.
func asksForSecret(schema jsontext.Value) bool {
	for dec := jsontext.NewDecoder(bytes.NewReader(schema)); ; {
		token, err := dec.ReadToken()
		if err != nil {
			return false
		}
		switch keyword := dec.StackPointer().LastToken(); {
		case keyword == "format" && token.Kind() == '"' && token.String() == "password", keyword == "writeOnly" && token.Kind() == 't':
			return true
		}
	}
}

func isDue(reminder, timeout time.Duration) bool {
	return reminder > 0 && (timeout == 0 || reminder < timeout)
}

// request returns a request that lacks only its data and the rest of its policy.
func (s suspension) request(x *execution, kind gate.Kind) gate.Request {
	request := gate.Request{Kind: kind, ResumeSchema: s.resumeSchema, Policy: gate.Policy{RequireAuth: s.requireAuth}}
	request.Timeout, _ = s.timeout.eval(x)
	for _, reminder := range s.reminders {
		if after, _ := reminder.eval(x); isDue(after, request.Timeout) {
			request.Reminders = append(request.Reminders, after)
		}
	}
	slices.Sort(request.Reminders)
	request.Reminders = slices.Compact(request.Reminders)
	return request
}

var resumeOutputs = []string{"resumeValue"}

func compileClarificationGate(spec workflow.NodeSpec) Runner {
	var config struct {
		suspendConfig
		addressConfig
		Questions   []gate.Question `json:"questions"`
		ContextType string          `json:"contextType"`
	}
	if !spec.Decode(&config) {
		return step{}
	}
	require(spec, len(config.Questions) > 0, "at least one question")
	var optional []string
	texts, asked := make([]*expr.Text, len(config.Questions)), map[string]bool{}
	for i, question := range config.Questions {
		index := strconv.Itoa(i)
		if question.ID == "" || question.Question == "" || asked[question.ID] {
			spec.Problem("each question needs an id of its own and its text as question", "questions", index)
		}
		if asked[question.ID] = true; question.Optional {
			optional = append(optional, question.ID)
		}
		texts[i] = spec.Text(question.Question, "questions", index, "question")
		checkSchema(spec, question.Schema, "questions", index, "schema")
	}
	suspension := compileSuspension(spec, config.suspendConfig)
	people := compilePolicy(spec, config.addressConfig, quorumConfig{}, suspension.timeout)
	return step{
		traits: workflow.Traits{Outputs: resumeOutputs, Restricted: restricts(config.addressConfig, quorumConfig{}), PolicyKeys: policyKeys},
		start: func(x *execution) Outcome {
			questions := make([]expr.Value, len(texts))
			for i, question := range config.Questions {
				members := expr.Values{"id": expr.String(question.ID), "question": x.textOr("question", texts[i], question.ID)}
				if question.Schema != nil {
					members["schema"] = expr.Plain(question.Schema)
				}
				questions[i] = members.Object()
			}
			data := expr.Values{"questions": expr.Array(questions)}
			if config.ContextType != "" {
				data["contextType"] = expr.String(config.ContextType)
			}
			request := suspension.request(x, gate.Clarification)
			request.Data, request.Optional = data.Object(), optional
			// The protocol's data for a clarification has no room for who is asked.
			people.eval(x, &request, nil)
			return Ask{Request: request}
		},
	}
}

func compileInterrupt(spec workflow.NodeSpec) Runner {
	var config struct {
		suspendConfig
		Kind string `json:"kind"`
		Data struct {
			EventType   string         `json:"eventType"`
			Correlation jsontext.Value `json:"correlation" doc:"What identifies the awaited event."`
			CustomKind  string         `json:"customKind"`
			Payload     jsontext.Value `json:"payload" doc:"The data of a custom interrupt."`
		} `json:"data"`
	}
	if !spec.Decode(&config) || !spec.OneOf(config.Kind, []string{string(gate.ExternalEvent), string(gate.Custom)}, "kind") {
		return step{}
	}
	kind, given := gate.Kind(config.Kind), config.Data
	nameKey, name, detailKey := "customKind", given.CustomKind, "payload"
	var detail param[jsontext.Value]
	if kind == gate.Custom {
		require(spec, name != "" && given.EventType == "" && given.Correlation == nil, "data with a customKind, an optional payload and nothing else")
		detail = configParam(spec, given.Payload, anyJSON, "data", detailKey)
	} else {
		nameKey, name, detailKey = "eventType", given.EventType, "correlation"
		require(spec, name != "" && given.CustomKind == "" && given.Payload == nil, "data with an eventType, an optional correlation and nothing else")
		if given.Correlation == nil {
			given.Correlation = jsontext.Value("{}")
		}
		detail = configParam(spec, given.Correlation, parseObject, "data", detailKey)
	}
	text := spec.Text(name, "data", nameKey)
	suspension := compileSuspension(spec, config.suspendConfig)
	return step{
		traits: workflow.Traits{Outputs: resumeOutputs},
		start: func(x *execution) Outcome {
			data := expr.Values{nameKey: x.textOr(nameKey, text, spec.ID)}
			if _, v := detail.eval(x); detail.given() {
				data[detailKey] = v
			}
			if kind == gate.ExternalEvent {
				data[detailKey] = maskMembers(data[detailKey])
			}
			request := suspension.request(x, kind)
			request.Data = data.Object()
			return Ask{Request: request}
		},
	}
}

// maskMembers keeps a masked object an object, where the protocol demands one.
func maskMembers(object expr.Value) expr.Value {
	members, err := object.Members()
	if err != nil {
		return object
	}
	return members.Object()
}
