package nodes

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/workflow"
)

func compileDelayMs(spec workflow.NodeSpec) param[time.Duration] {
	var config struct {
		Ms jsontext.Value `json:"ms" doc:"Milliseconds to wait, unless the input delayMs is bound."`
	}
	if spec.Decode(&config) {
		require(spec, config.Ms != nil || spec.HasPort("delayMs"), "the input delayMs, or ms in its config")
	}
	return portOrConfig(spec, "delayMs", config.Ms, spanIn(time.Millisecond), "ms")
}

// spelt is zero for a span that is computed.
func spelt(span param[time.Duration]) time.Duration {
	if span.constant == nil {
		return 0
	}
	return *span.constant
}

func compileDelay(spec workflow.NodeSpec) Runner {
	delay := compileDelayMs(spec)
	return step{
		traits: workflow.Traits{Outputs: []string{"sleptMs"}, Waits: spelt(delay)},
		start: func(x *execution) Outcome {
			span, from := delay.eval(x)
			return Sleep{For: span, Outputs: expr.Values{"sleptMs": expr.Derived(expr.Int(span.Milliseconds()), from)}}
		},
	}
}

func compileHold(spec workflow.NodeSpec) Runner {
	delay := compileDelayMs(spec)
	return step{traits: workflow.Traits{Echoes: true, Waits: spelt(delay)}, start: func(x *execution) Outcome {
		span, _ := delay.eval(x)
		return Sleep{For: span, Outputs: x.inputs}
	}}
}

func compileWait(spec workflow.NodeSpec) Runner {
	var config struct {
		Mode      string         `json:"mode"`
		Duration  jsontext.Value `json:"duration" doc:"How long to wait, such as 90m or 3d."`
		Seconds   jsontext.Value `json:"seconds" doc:"How long to wait, in seconds."`
		Timestamp jsontext.Value `json:"timestamp" doc:"The time to wait for, in RFC 3339."`
	}
	if !spec.Decode(&config) {
		return step{}
	}
	implied := "duration"
	if config.Timestamp != nil {
		implied = "until"
	}
	switch {
	case config.Mode == "webhook":
		spec.Problem("this host has no webhook mode; wait with core.interrupt and the kind external-event", "mode")
	case countGiven(config.Duration, config.Seconds, config.Timestamp) != 1:
		require(spec, false, "exactly one of duration, seconds and timestamp")
	case config.Mode != "":
		spec.OneOf(config.Mode, []string{implied}, "mode")
	}
	span := configParam(spec, config.Duration, ParseSpan, "duration")
	if !span.given() {
		span = configParam(spec, config.Seconds, spanIn(time.Second), "seconds")
	}
	instant := configParam(spec, config.Timestamp, parseInstant, "timestamp")
	return step{
		// The flow pack classes a wait as a side effect, so a replay does not wait again.
		traits: workflow.Traits{SideEffect: true, ReadOnly: true, Outputs: []string{"resumed"}, Waits: spelt(span)},
		start: func(x *execution) Outcome {
			sleep := Sleep{Outputs: expr.Values{"resumed": expr.Bool(true)}}
			sleep.For, _ = span.eval(x)
			sleep.Until, _ = instant.eval(x)
			return sleep
		},
	}
}

func countGiven(values ...jsontext.Value) (given int) {
	for _, v := range values {
		if v != nil {
			given++
		}
	}
	return given
}
