package workflow

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/fair"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/userschema"
	"github.com/wophost/wophost/internal/workflow/document"
)

// Parse reads a definition in JSON or YAML, checks it and compiles it. The file
// name only labels errors. Any error is an *InvalidError.
func Parse(file string, source []byte, catalog Catalog) (*Workflow, error) {
	if len(source) > MaxSourceBytes {
		return nil, &InvalidError{File: file, Problems: []fault.Problem{{Message: "the definition is larger than 1 MiB"}}}
	}
	c := &compiler{catalog: catalog}
	c.validation.Pacer = c
	defer c.work.Rest()
	root := document.Read(source, &c.report)
	if root != nil {
		c.expandShorthand(root)
	}
	if root != nil && c.decode(root) {
		c.build()
		c.check()
		// Writing a short form out adds a level, and the result must load too.
		document.CheckDepth(root, &c.report)
	}
	if c.report.Count() > 0 {
		return nil, &InvalidError{File: file, Problems: c.report.Problems(), capability: c.capability}
	}
	c.wf.File = file
	return c.finish(root.JSON()), nil
}

func (c *compiler) finish(definition jsontext.Value) *Workflow {
	sum := sha256.Sum256(definition)
	c.wf.Document, c.wf.Hash = definition, hex.EncodeToString(sum[:])
	c.wf.Problems, c.wf.Warnings = c.report.Problems(), c.report.Warnings()
	// These are measured: a compiled expression takes far more than its text.
	const perDocumentByte, perNode, perExpression, perExpressionByte, perPatternStep = 4, 2048, 1024, 180, 50
	c.wf.Weight = len(definition)*perDocumentByte + len(c.wf.Nodes)*perNode +
		c.expressionCount*perExpression + c.expressionBytes*perExpressionByte + c.patternWeight*perPatternStep
	const perPointer = 8
	for _, node := range c.wf.Nodes {
		if f := node.shortfall; f != nil {
			c.wf.Weight += (len(f.Remedies) + len(f.Lookups) + len(f.Reports) + len(f.Setters)) * perPointer
		}
		if race := node.race; race != nil {
			c.wf.Weight += (len(race.Rivals) + len(race.Vetoes)) * perPointer
		}
	}
	return c.wf
}

// compiler holds what is known while one definition is compiled. It goes on
// after a mistake wherever it can, so that the author sees all of them at once.
type compiler struct {
	catalog Catalog
	report  document.Report
	// capability is the first one that the definition needs and the host lacks.
	capability string

	wf  *Workflow
	def definition
	// edgeItems is parallel to wf.Edges.
	edgeItems []*document.Item
	// traits is parallel to wf.Nodes.
	traits []Traits
	// children is set only by Link.
	children map[string]*Workflow
	// probe is set only while the editors' schema is written.
	probe       *configProbe
	uses        []use
	expressions []expression
	// holes holds the ${...} strings of each node's ports and config.
	holes                                           map[owner][]hole
	expressionCount, expressionBytes, patternWeight int
	validation                                      userschema.Budget
	work                                            fair.Computation
	// incomplete is set when a node or an edge was dropped or not understood,
	// after which complaints about the graph and its data would mislead.
	incomplete bool
}

// Pace lets other long work have its turn. The registry has seen to it that tenants compile in turn.
func (c *compiler) Pace() {
	c.work.Tenant = "/definitions"
	_ = c.work.Pace(context.Background()) // that context never ends
}

// decode reports whether there is enough of a definition to go on with.
func (c *compiler) decode(root *document.Item) bool {
	if root.Kind() != '{' {
		c.report.Add(root.At(), "a workflow is an object with an id and nodes")
		return false
	}
	for key, limit := range map[string]int{"nodes": MaxNodes, "edges": maxEdges, "variables": maxVariables, "triggers": maxTriggers} {
		if len(root.Get(key).Elements()) > limit {
			c.report.Add(root.At(key), "a workflow may have at most %d %s", limit, key)
			if !c.report.Stored {
				return false
			}
		}
	}
	document.Decode(root, &c.def, &c.report)
	def := &c.def
	if nodes := root.Get("nodes"); nodes.Kind() == '[' && len(def.Nodes) == 0 {
		c.report.Add(nodes.At(), "a workflow needs at least one node")
	}
	// What was no object, or lacks what identifies it, has been reported.
	before := len(def.Nodes) + len(def.Edges)
	def.Nodes = slices.DeleteFunc(def.Nodes, func(n nodeDefinition) bool { return n.ID == "" })
	def.Edges = slices.DeleteFunc(def.Edges, func(e edgeDefinition) bool { return e.SourceNodeID == "" || e.TargetNodeID == "" })
	def.Triggers = slices.DeleteFunc(def.Triggers, func(t triggerDefinition) bool { return t.Type == "" })
	def.Variables = slices.DeleteFunc(def.Variables, func(v variableDefinition) bool { return v.Name == "" })
	c.incomplete = len(def.Nodes)+len(def.Edges) < before || def.Edges == nil && root.Get("edges") != nil
	fillIn(def)
	return len(def.Nodes) > 0
}

// build gives the definition its meaning. It must build the same from a stored
// definition in every release, whatever it reports on the way.
func (c *compiler) build() {
	def := &c.def
	c.wf = &Workflow{
		ID: def.ID, Name: def.Name, Version: def.Version, Description: def.Description, Tenant: def.TenantID,
		Active: (def.IsActive == nil || *def.IsActive) && (def.Status == "" || def.Status == "active"),
	}
	c.holes = map[owner][]hole{}
	c.buildSettings()
	c.buildVariables()
	c.buildConstants()
	c.buildLabels()
	c.buildTriggers()
	c.buildNodes()
	c.buildWithoutApproval()
	c.buildFinally()
	c.buildEdges()
	c.buildSteps()
	c.buildGraph()
	c.noteUndeclared()
}

// check applies the rules that need the whole workflow. New ones belong here.
func (c *compiler) check() {
	c.checkLabels()
	c.refuseUnsupported()
	c.checkUses()
	// What follows would mislead while a node or an edge is not understood.
	if c.incomplete || slices.ContainsFunc(c.wf.Nodes, func(n *Node) bool { return n.Step == nil }) {
		return
	}
	c.checkTypes()
	c.checkCalls()
	a := c.analyse()
	a.checkWaysPastGates()
	a.checkFinally()
	a.checkCollectedRejections()
	a.checkBypasses()
	a.checkReplacedVariables()
	a.checkUnseen()
	a.checkUnreadAnswers()
	lastEdits := a.checkEdits()
	a.checkRacingWrites()
	a.checkDeciders()
	a.checkTimeout()
	a.reportWaivables()
	if a.exhausted() {
		c.report.Add(c.def.Item.At(), tooIntricate)
	}
	a.noteLastEdits(lastEdits)
	a.noteEndTimes()
	byItem := a.flowsByItem()
	a.following(byItem, a.noteUsed)
	a.noteSight()
	a.following(byItem, a.noteTakers)
	a.sightOf().noteStandIns()
	a.sightOf().noteChanges()
	a.sightOf().noteMisfit()
	a.sightOf().noteUnheededFailure()
	a.sightOf().noteChoices()
	a.sightOf().noteScalings()
	if a.following(byItem, a.sightOf().noteRecords); a.exhausted() {
		c.report.Warn(c.def.Item.At(), "the workflow is too intricate to check that its actions send each member of what an approver sees; split it into children")
	}
	a.sightOf().noteOccasions()
	a.sightOf().noteShortfalls()
	a.noteHeeds()
	a.noteRaces()
}

var (
	workflowID = regexp.MustCompile(`^[a-z][a-z0-9_-]{0,127}$`)
	slug       = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]*$`)
)

// ValidID reports whether a workflow could have that id.
func ValidID(id string) bool { return workflowID.MatchString(id) }

func (c *compiler) checkLabels() {
	const maxLabel, maxTags = 256, 100
	def, root := &c.def, c.def.Item
	if def.ID != "" && !workflowID.MatchString(def.ID) {
		c.report.Add(root.At("id"), "an id starts with a lower-case letter and has at most 128 of a-z, 0-9, _ and -")
	}
	if root.Get("slug") != nil && !slug.MatchString(def.Slug) {
		c.report.Add(root.At("slug"), "a slug starts with a lower-case letter or a digit, and has only those, _ and -")
	}
	if len(def.Metadata.Tags) > maxTags {
		c.report.Add(root.At("metadata", "tags"), "a workflow may have at most %d tags", maxTags)
	}
	for _, label := range append([]*document.Item{root.Get("name"), root.Get("version")}, root.Get("metadata").Get("tags").Elements()...) {
		if length := utf8.RuneCountInString(label.Text()); length > maxLabel && label.Text() != def.ID || length == 0 && def.ID != "" {
			c.report.Add(label.At(), "must have 1 to %d characters", maxLabel)
		}
	}
}

// lacks reports a feature of the protocol that this host does not have.
func (c *compiler) lacks(at document.Place, capability, what string) {
	c.capability = cmp.Or(c.capability, capability)
	c.report.Unsafe(at, "this host does not support %s", what)
}

func (c *compiler) refuseUnsupported() {
	def, root := &c.def, c.def.Item
	if len(def.Channels) > 0 {
		c.lacks(root.At("channels"), "channels", "channels; use variables")
	}
	if len(def.Defaults) > 0 {
		c.lacks(root.At("defaults"), "prompts", "default prompts")
	}
	if len(def.AcceptsInheritedArtifacts) > 0 {
		c.report.Add(root.At("acceptsInheritedArtifacts"), "this host does not support inherited artifacts; use inputMapping")
	}
	if def.Settings.Compensation != nil {
		c.lacks(def.Settings.Compensation.At(), "compensation", "compensation; use an any_failed edge")
	}
	for _, node := range def.Nodes {
		if node.Compensation != nil {
			c.lacks(node.Compensation.At(), "compensation", "compensation; use an any_failed edge")
		}
		if node.Agent != nil {
			c.lacks(node.Agent.At(), "agents", "agents")
		}
		if node.CredentialsRef != nil {
			c.lacks(node.CredentialsRef.At(), "credentials", "credentialsRef; use ${secrets.NAME} in a fetch node")
		}
	}
}

const maxDurationMs = 10 * 365 * 24 * int64(time.Hour/time.Millisecond)

func (c *compiler) buildSettings() {
	settings, at := c.def.Settings, c.def.Item.At("settings")
	if c.inRange(at.At("timeout"), settings.Timeout, 0, maxDurationMs) {
		c.wf.Timeout = time.Duration(*settings.Timeout) * time.Millisecond
	}
	c.inRange(at.At("maxRetries"), settings.MaxRetries, 0, maxRetries)
	c.inRange(at.At("maxLoopbackIterations"), settings.MaxLoopbackIterations, 1, 1<<53)
	if c.def.ConfigurableSchema != nil {
		schema := c.def.Item.Get("configurableSchema")
		for _, limit := range schema.Get("properties").Get("run").Get("properties").Members() {
			c.wf.admitted = append(c.wf.admitted, limit.Key)
		}
		c.wf.configurable = c.schema(schema.At(), schema.JSON())
	}
}

// inRange reports whether a number is given and is to be used.
func (c *compiler) inRange(at document.Place, n *int64, least, most int64) bool {
	if n != nil && (*n < least || *n > most) {
		c.report.Add(at, "must be from %d to %d", least, most)
		return c.report.Stored
	}
	return n != nil
}

const maxTriggers = 20

var (
	triggerID     = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._~:-]{0,127}$`)
	triggerTypes  = []string{TriggerManual, TriggerWebhook, TriggerSchedule}
	otherTriggers = []string{"event", "artifact", "canvas", "envelope", "command", "chat-message", "channel-write"}
)

func (c *compiler) buildTriggers() {
	for _, def := range c.def.Triggers {
		at := def.Item.At()
		trigger := Trigger{ID: def.ID, Type: def.Type, Enabled: def.Enabled == nil || *def.Enabled}
		switch {
		case slices.Contains(otherTriggers, def.Type):
			c.report.Add(at.At("type"), "this host does not support %s triggers, only manual, webhook and schedule", def.Type)
		case !slices.Contains(triggerTypes, def.Type):
			c.report.Unknown(at.At("type"), "trigger type", def.Type, triggerTypes)
		case !triggerID.MatchString(def.ID):
			c.report.Add(at.At("id"), "a trigger's id has at most 128 letters, digits and . _ ~ : -")
		case slices.ContainsFunc(c.wf.Triggers, func(other Trigger) bool { return other.ID == def.ID }):
			c.report.Add(at.At("id"), "another trigger has the id %s", document.Quote(def.ID))
		case len(def.Config) > 0 && def.Type == TriggerManual:
			c.report.Add(at.At("config"), "a %s trigger takes no config", def.Type)
		case def.NodeID != nil || def.EventType != nil:
			unsupported := cmp.Or(def.NodeID, def.EventType)
			c.report.Add(unsupported.At(), "this host does not support %s on a trigger", unsupported.Key)
		case def.Type == TriggerManual && !trigger.Enabled:
			c.report.Add(at.At("enabled"), "a manual trigger cannot be disabled; remove it, or set isActive to false")
		}
		switch def.Type {
		case TriggerWebhook:
			trigger.Webhook = c.buildWebhook(def.Item.Get("config"))
		case TriggerSchedule:
			trigger.Schedule = c.buildSchedule(def.Item)
		}
		c.wf.Triggers = append(c.wf.Triggers, trigger)
	}
}
