package console

import (
	"fmt"
	"html/template"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/clip"
	"github.com/wophost/wophost/internal/console/form"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/interrupt"
	"github.com/wophost/wophost/internal/stamp"
)

func (c *console) functions() template.FuncMap {
	return template.FuncMap{
		"path":     func(path string) string { return c.prefix + path },
		"static":   func(file string) string { return c.prefix + "/console/static/" + file + "?v=" + staticVersion() },
		"link":     func(section string, id ids.Bound) string { return c.prefix + itemPath(section, id) },
		"workflow": func(id string) string { return c.prefix + "/console/workflows/" + url.PathEscape(id) },
		"approver": func(id string) string { return c.prefix + approverPath(id) },
		"segment":  url.PathEscape,
		"names":    names,
		"last":     last,
		"moment":   func(timestamp string) moment { return describeTime(timestamp, c.DB.Now()) },
		"short":    func(id ids.Bound) string { return id.Opaque[max(len(id.Opaque)-8, 0):] },
		"state":    describeState,
		"sentence": sentence,
		"visible":  visible,
		"stamp":    stamp.Time,
		"took":     took,
		"count":    count,
		"clip":     func(most int, text string) string { return clip.Runes(text, most) },
		"value":    describeValue,
		"indent":   form.Indent,
	}
}

// excerpt is the start of an event's payload.
func excerpt(payload jsontext.Value) string {
	const most = 8000
	// A copy, so that the rest is not kept with it.
	return strings.Clone(clip.Bytes(form.Indent(payload), most))
}

func itemPath(section string, id ids.Bound) string { return "/console/" + section + "/" + id.Segment() }

// names spells out whom a gate names.
func names(named interrupt.Names) []string {
	all := slices.Clone(named.People)
	for _, group := range named.Groups {
		all = append(all, "the group "+group)
	}
	for _, role := range named.Roles {
		all = append(all, "the role "+role)
	}
	return all
}

// last is nil for an empty list.
func last(list []ids.Bound) *ids.Bound {
	if len(list) == 0 {
		return nil
	}
	return &list[len(list)-1]
}

// sentence turns a service's message into one for a page.
func sentence(message string) string {
	first, size := utf8.DecodeRuneInString(message)
	word, _, _ := strings.Cut(message, " ")
	// A leading name from a document, such as inputs.title, keeps its case.
	if size > 0 && word == strings.ToLower(word) && !strings.ContainsAny(word, "._[") {
		message = string(unicode.ToUpper(first)) + message[size:]
	}
	return strings.TrimSuffix(message, ".") + "."
}

// deceptive characters reorder text or draw nothing. The joiners and marks that
// scripts and emoji need are not among them.
var deceptive = &unicode.RangeTable{
	R16: []unicode.Range16{
		{Lo: 0x200b, Hi: 0x200b, Stride: 1},
		{Lo: 0x202a, Hi: 0x202e, Stride: 1},
		{Lo: 0x2060, Hi: 0x206f, Stride: 1},
		{Lo: 0xfeff, Hi: 0xfeff, Stride: 1},
	},
	R32: []unicode.Range32{{Lo: 0xe0000, Hi: 0xe0fff, Stride: 1}},
}

// visible spells out the characters that could make text read as something it is not.
func visible(text string) string {
	var shown strings.Builder
	done := 0
	for i, r := range text {
		if ' ' <= r && r <= '~' {
			continue
		}
		if unicode.Is(deceptive, r) || unicode.IsControl(r) && r != '\n' && r != '\r' && r != '\t' {
			fmt.Fprintf(&shown, "%s‹%U›", text[done:i], r)
			done = i + utf8.RuneLen(r)
		}
	}
	return strings.ToValidUTF8(shown.String()+text[done:], "\uFFFD")
}

// moment is a timestamp in each of the ways that pages show one.
type moment struct {
	Stamp, Full, Clock, Relative string
}

func describeTime(timestamp string, now time.Time) moment {
	t, err := time.Parse(time.RFC3339, timestamp)
	if err != nil {
		return moment{}
	}
	m := moment{Stamp: timestamp, Full: t.Format("2 Jan 2006, 15:04 UTC"), Clock: t.Format("15:04:05.000")}
	switch distance := t.Sub(now); {
	case distance > 0:
		m.Relative = "in " + roughly(distance)
	case distance > -5*time.Second:
		m.Relative = "just now"
	default:
		m.Relative = roughly(-distance) + " ago"
	}
	return m
}

func took(d time.Duration) string {
	if d < time.Second {
		return fmt.Sprint(d.Milliseconds(), " ms")
	}
	return roughly(d)
}

func roughly(d time.Duration) string {
	const day = 24 * time.Hour
	unit, name := time.Second, "second"
	switch {
	case d >= 2*day:
		unit, name = day, "day"
	case d >= 90*time.Minute:
		unit, name = time.Hour, "hour"
	case d >= time.Minute:
		unit, name = time.Minute, "minute"
	}
	return count(int64(max(d.Round(unit)/unit, 1)), name)
}

// count takes any of the services' integer types.
func count(n any, noun string) string {
	if fmt.Sprint(n) != "1" {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// state is a status in words, with the tone that the style sheet colours it by.
type state struct {
	Label, Tone string
}

// states covers runs, nodes, approvals, votes, deliveries and endpoints.
var states = map[string]state{
	"pending":          {"Pending", "wait"},
	"running":          {"Running", "busy"},
	"paused":           {"Paused", "wait"},
	"suspended":        {"Waiting", "wait"},
	"waiting-approval": {"Needs approval", "wait"},
	"waiting-input":    {"Needs an answer", "wait"},
	"waiting-external": {"Awaits an event", "wait"},
	"completed":        {"Completed", "good"},
	"failed":           {"Failed", "bad"},
	"approved":         {"Approved", "good"},
	"edited":           {"Approved with edits", "good"},
	"answered":         {"Answered", "good"},
	"sent-back":        {"Sent back for changes", "busy"},
	"rejected":         {"Rejected", "bad"},
	"timed-out":        {"Timed out", "bad"},
	"accept":           {"Approved", "good"},
	"edit-accept":      {"Approved with edits", "good"},
	"refine":           {"Sent back", "busy"},
	"reject":           {"Rejected", "bad"},
	"answer":           {"Answered", "good"},
	"reply":            {"Replied", "busy"},
	"ask":              {"Asked", "idle"},
	"started":          {"Started a run", "good"},
	"duplicate":        {"Repeat", "idle"},
	"missed":           {"Missed", "bad"},
	"active":           {"Active", "good"},
	"ignored":          {"Left out", "idle"},
	"refused":          {"Refused", "bad"},
	"delivered":        {"Delivered", "good"},
	"retrying":         {"Retrying", "wait"},
	"dead":             {"Dead letter", "bad"},
	"ok":               {"Healthy", "good"},
	"probing":          {"Probing", "wait"},
	"quarantined":      {"Quarantined", "bad"},
	"cancelling":       {"Cancelling", "wait"},
	"invalid":          {"Invalid", "bad"},
	"failing":          {"Failing", "bad"},
	"":                 {"Not started", "idle"},
}

// describeState takes any of the services' string types.
func describeState(status any) state {
	name := fmt.Sprint(status)
	if known, ok := states[name]; ok {
		return known
	}
	return state{Label: strings.TrimSuffix(sentence(strings.ReplaceAll(name, "-", " ")), "."), Tone: "idle"}
}
