package workflow

import (
	"cmp"
	"maps"
	"strings"
	"time"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/workflow/cron"
	"github.com/wophost/wophost/internal/workflow/document"
)

// scheduledFor is the input that gets the tick's time, in a workflow that declares it.
const scheduledFor = "scheduledFor"

// The values of overlap and missedFirePolicy that are not the defaults.
const (
	OverlapAllow = "allow"
	MissedSkip   = "skip"
)

type scheduleConfig struct {
	Cron             string                    `json:"cron" required:"" doc:"Minute, hour, day, month and weekday, as in 0 3 * * *. With six fields the first is the second."`
	Timezone         string                    `json:"timezone" doc:"An IANA name such as Europe/Berlin. The default is UTC."`
	Inputs           map[string]*document.Item `json:"inputs" doc:"The inputs of each run, as plain values."`
	Overlap          string                    `json:"overlap" enum:"skip allow" doc:"What a tick does while the run before is still open. The default is skip."`
	MissedFirePolicy string                    `json:"missedFirePolicy" enum:"fire-once skip" doc:"What becomes of the ticks that passed while no host was up. The default is fire-once."`
}

// Schedule says when a schedule trigger starts runs, and with what.
type Schedule struct {
	// Timetable is nil if a stored definition's cron or timezone cannot be read.
	Timetable                 *cron.Timetable
	Cron, Timezone            string
	Overlap, MissedFirePolicy string
	inputs                    expr.Values
}

// InputsAt gives the inputs of a tick's run.
func (s *Schedule) InputsAt(wf *Workflow, tick time.Time) expr.Values {
	inputs := expr.Values{}
	if wf.Takes(scheduledFor) {
		inputs[scheduledFor] = expr.String(tick.Format(time.RFC3339))
	}
	maps.Copy(inputs, s.inputs)
	return inputs
}

// buildSchedule needs the variables.
func (c *compiler) buildSchedule(trigger *document.Item) *Schedule {
	item := trigger.Get("config")
	if item == nil {
		c.report.Add(trigger.At(), `a schedule needs its times, as in {type: schedule, config: {cron: "0 3 * * *"}}`)
		return &Schedule{}
	}
	var config scheduleConfig
	if !document.Decode(item, &config, &c.report) {
		return &Schedule{}
	}
	s := &Schedule{
		Cron: strings.Join(strings.Fields(config.Cron), " "), Timezone: cmp.Or(strings.TrimSpace(config.Timezone), "UTC"),
		Overlap: cmp.Or(config.Overlap, "skip"), MissedFirePolicy: cmp.Or(config.MissedFirePolicy, "fire-once"), inputs: expr.Values{},
	}
	if zone, err := cron.Zone(s.Timezone); err != nil {
		c.report.Add(item.At("timezone"), "%s %v", document.Quote(s.Timezone), err)
	} else if s.Timetable, err = cron.Parse(s.Cron, zone); err != nil {
		c.report.Add(item.At("cron"), "%s %v", document.Quote(s.Cron), err)
	}
	for _, member := range item.Get("inputs").Members() {
		s.inputs[member.Key] = expr.Plain(member.JSON())
	}
	c.checkScheduleInputs(item, s.InputsAt(c.wf, time.Unix(0, 0).UTC()))
	return s
}

// checkScheduleInputs finds at load what would otherwise fail at night, at every tick.
func (c *compiler) checkScheduleInputs(config *document.Item, inputs expr.Values) {
	var names []string
	for _, input := range c.wf.Inputs() {
		names = append(names, input.Name)
		if value, given := inputs[input.Name]; given && value.Real.Kind() != 'n' {
			if misfit := input.misfit(value.Real, &c.validation); misfit != "" {
				c.report.Add(config.At("inputs", input.Name), "the input %s %s", document.Quote(input.Name), misfit)
			}
		} else if input.Required && input.Default == nil {
			c.report.Add(config.At("inputs"), "the variable %s is required, and the schedule's inputs do not give it", document.Quote(input.Name))
		}
	}
	for _, member := range config.Get("inputs").Members() {
		if !c.wf.Takes(member.Key) {
			c.report.Unknown(member.At(), "input", member.Key, names)
		} else if strings.Contains(string(member.JSON()), "${") {
			c.report.Add(member.At(), "a schedule's inputs are plain values; for the tick's time, declare a string variable named %s", scheduledFor)
		}
	}
}
