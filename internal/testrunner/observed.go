package testrunner

import (
	"mime"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/wophost/wophost/internal/egress"
	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/runs/journal"
	"github.com/wophost/wophost/internal/runs/machine"
	"github.com/wophost/wophost/internal/runs/simulate"
	"github.com/wophost/wophost/internal/workflow/document"
)

// gateRecord follows one raising of a gate.
type gateRecord struct {
	site
	gate       *gate.Gate
	reminders  int64
	resolution *gate.Resolution
	// closedAt is zero while it is open.
	closedAt time.Time
}

// expect compares all that has happened so far with a pattern.
func (t *trial) expect(pattern *document.Item) {
	observed := expr.Values{"outcome": expr.String("ignored")}
	if t.root != nil {
		observed = t.observeRun(t.root, pattern)
	} else if t.refusal != nil {
		observed = expr.Values{"outcome": expr.String("refused"), "error": observeError(fault.From(t.refusal).Code, explain(t.refusal)).Object()}
	}
	observed["calls"], observed["notes"] = expr.Array(t.calls), expr.Array(t.notes)
	if pattern.Get("calls").Kind() == '{' {
		observed["calls"] = t.countCalls()
	}
	if pattern.Get("gates") != nil {
		gates := make([]expr.Value, len(t.gates))
		for i, record := range t.gates {
			gates[i] = t.observeGate(record)
		}
		observed["gates"] = expr.Array(gates)
	}
	if patterns := pattern.Get("children"); patterns != nil {
		observed["children"] = t.observeChildren(patterns.Elements())
	}
	compare(pattern, observed.Object(), &t.report)
}

func observeError(code fault.Code, message string) expr.Values {
	return expr.Values{"code": expr.String(string(code)), "message": expr.String(message)}
}

// observeRun gives only those nodes and variables that the pattern names.
func (t *trial) observeRun(run *simulate.Run, pattern *document.Item) expr.Values {
	observed := expr.Values{"outcome": expr.String("waiting")}
	if run.Ended() {
		observed["outcome"] = expr.String(string(run.Status()))
	}
	for _, entry := range run.Facts {
		switch end := entry.Fact.(type) {
		case *journal.RunCompleted:
			observed["outputs"] = run.FinalOutputs().Object()
		case *journal.RunFailed:
			failure := observeError(end.Error.Code, end.Error.Message)
			failure["node"] = expr.String(end.FailedNodeID)
			observed["error"] = failure.Object()
		}
	}
	variables, nodes := expr.Values{}, expr.Values{}
	for _, named := range pattern.Get("variables").Members() {
		if value, isSet := run.Variable(named.Key); isSet {
			variables[named.Key] = value
		}
	}
	for _, named := range pattern.Get("nodes").Members() {
		if run.Workflow().Node(named.Key) == nil {
			continue
		}
		node := expr.Values{"state": expr.String("unreached")}
		if state, reached := expr.Plain(run.Snapshot().NodeStates).At(named.Key); reached {
			node["state"] = state
		}
		if outputs, has := run.Outputs(named.Key); has {
			node["outputs"] = outputs.Object()
		}
		nodes[named.Key] = node.Object()
	}
	observed["variables"], observed["nodes"] = variables.Object(), nodes.Object()
	return observed
}

func (t *trial) observeChildren(patterns []*document.Item) expr.Value {
	var children []expr.Value
	for _, run := range t.world.Runs {
		if run == t.root {
			continue
		}
		var pattern *document.Item
		if len(children) < len(patterns) {
			pattern = patterns[len(children)]
		}
		child := t.observeRun(run, pattern)
		child["workflow"] = expr.String(run.Workflow().ID)
		if item, inList := t.items[run.ID()]; inList {
			child["item"] = expr.Int(int64(item))
		}
		children = append(children, child.Object())
	}
	return expr.Array(children)
}

// origin holds the members that a call, a gate and a note all have.
func (t *trial) origin(from site, at time.Time) expr.Values {
	members := expr.Values{"node": expr.String(t.nameOf(from.run.Workflow(), from.nodeID)), "at": expr.String(spell(at.Sub(t.start)))}
	if item, inList := t.items[from.run.ID()]; inList {
		members["item"] = expr.Int(int64(item))
	}
	return members
}

func (t *trial) observeCall(from site, request egress.Request) expr.Value {
	call, headers := t.origin(from, t.world.Now()), expr.Values{}
	for name, values := range request.Header {
		headers[strings.ToLower(name)] = expr.String(strings.Join(values, ", "))
	}
	_, query, _ := strings.Cut(request.URL, "?")
	call["method"], call["url"], call["query"], call["headers"] = expr.String(request.Method), expr.String(request.URL), fieldsOf(query), headers.Object()
	if len(request.Body) > 0 {
		call["body"] = bodyOf(request)
	}
	observed := call.Object()
	t.calls = append(t.calls, observed)
	return observed
}

func bodyOf(request egress.Request) expr.Value {
	media, _, _ := mime.ParseMediaType(request.Header.Get("Content-Type")) // A body of no known type is text.
	if media == "application/x-www-form-urlencoded" {
		return fieldsOf(string(request.Body))
	}
	if parsed, err := expr.ReadJSON(request.Body); err == nil && strings.Contains(media, "json") {
		return expr.Plain(parsed)
	}
	return expr.String(strings.ToValidUTF8(string(request.Body), "\ufffd"))
}

// fieldsOf reads a query or a form. A field that repeats is a list.
func fieldsOf(encoded string) expr.Value {
	fields, _ := url.ParseQuery(encoded) // What cannot be read is absent, which an expectation then reports.
	members := expr.Values{}
	for name, values := range fields {
		if members[name] = expr.String(values[0]); len(values) > 1 {
			members[name] = texts(values)
		}
	}
	return members.Object()
}

func texts(list []string) expr.Value {
	items := make([]expr.Value, len(list))
	for i, text := range list {
		items[i] = expr.String(text)
	}
	return expr.Array(items)
}

func (t *trial) countCalls() expr.Value {
	counts, members := map[string]int64{}, expr.Values{}
	for _, call := range t.calls {
		node, _ := call.At("node")
		counts[node.Text()]++
	}
	for name := range t.nodes {
		members[name] = expr.Int(counts[name])
	}
	return members.Object()
}

// observeGate shows a gate as its approvers see it, with sensitive values masked.
func (t *trial) observeGate(record *gateRecord) expr.Value {
	g, now, outcome := record.gate, t.world.Now(), gate.Pending
	if !record.closedAt.IsZero() {
		now, outcome = record.closedAt, record.resolution.Outcome()
	}
	data, _ := gate.ReadData(g.Request.Data.Logged()) // The machine has made this data.
	observed := t.origin(record.site, g.RaisedAt)
	observed["title"], observed["description"] = expr.String(data.Heading()), expr.String(data.Description)
	observed["outcome"], observed["reminders"] = expr.String(string(outcome)), expr.Int(record.reminders)
	if artifact, has := g.Request.Artifact(); has {
		observed["artifact"] = expr.Plain(artifact.Logged())
	}
	var approvedBy []string
	for _, vote := range g.Votes {
		if vote.Approves() && vote.Voter.ID != "" {
			approvedBy = append(approvedBy, vote.Voter.ID)
		}
	}
	slices.Sort(approvedBy)
	observed["approvedBy"], observed["deciders"] = texts(approvedBy), texts(t.people.deciders(g, gate.Env{Now: now, People: t.people}))
	return observed.Object()
}

func (t *trial) observeNote(from site, sent machine.NoteQueued) {
	note := t.origin(from, t.world.Now())
	note["to"], note["title"], note["message"] = texts(sent.Notified), expr.String(sent.Title), expr.String(sent.Message)
	t.notes = append(t.notes, note.Object())
	t.log("%s tells %s", t.label(from), note["to"].Real)
}
