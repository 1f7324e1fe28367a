package workflow

import (
	"maps"
	"regexp"
	"slices"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/workflow/document"
)

var nodeID = regexp.MustCompile(`^[A-Za-z0-9._~:-]+$`)

// gatedTypes are the protocol's node types that belong to a capability this host lacks.
var gatedTypes = map[string]string{
	"core.conversationGate":        "conversationPrimitive",
	"core.dispatch":                "dispatch",
	"core.orchestrator.supervisor": "orchestrator",
	"core.channelWrite":            "channels",
}

func (c *compiler) buildNodes() {
	wf := c.wf
	wf.nodes = make(map[string]*Node, len(c.def.Nodes))
	for i, def := range c.def.Nodes {
		node := &Node{Index: i, ID: def.ID, TypeID: def.TypeID, Name: def.Name, Rule: AllSuccess, Disabled: def.Disabled}
		wf.Nodes = append(wf.Nodes, node)
		if wf.nodes[def.ID] != nil {
			c.report.Add(def.Item.At("id"), "another node has the id %s", document.Quote(def.ID))
			continue
		}
		wf.nodes[def.ID] = node
		if !nodeID.MatchString(def.ID) {
			c.report.Add(def.Item.At("id"), "a node's id has only letters, digits and . _ ~ : -")
		}
		for _, member := range def.Item.Get("inputs").Members() {
			node.ports = append(node.ports, c.buildPort(node, member))
		}
		for _, output := range slices.Sorted(maps.Keys(def.OutputSensitivity)) {
			if def.OutputSensitivity[output] {
				node.sensitiveOutputs = append(node.sensitiveOutputs, output)
				c.use(use{at: def.Item.At("outputSensitivity", output), node: node, onEdge: true, namesOnly: true}, outputReference(output))
			}
		}
	}
	for _, group := range c.def.Item.Get("groups").Elements() {
		for _, member := range group.Get("nodeIds").Elements() {
			c.findNode(member.At(), member.Text())
		}
	}
}

func (c *compiler) findNode(at document.Place, id string) *Node {
	node := c.wf.nodes[id]
	if node == nil {
		c.report.Unknown(at, "node", id, namesFor(c, c.wf.nodes))
	}
	return node
}

// namesFor lists candidates for a suggestion, unless none will be shown.
func namesFor[V any](c *compiler, named map[string]V) []string {
	if c.report.Full() {
		return nil
	}
	return slices.Sorted(maps.Keys(named))
}

func (c *compiler) buildSteps() {
	types := c.catalog.Types()
	history := map[string][]string{}
	for _, edge := range c.def.Edges {
		if edge.Loopback != nil && edge.Loopback.HistoryInput != "" {
			history[edge.TargetNodeID] = append(history[edge.TargetNodeID], edge.Loopback.HistoryInput)
		}
	}
	c.traits = make([]Traits, len(c.wf.Nodes))
	for i, node := range c.wf.Nodes {
		def := c.def.Nodes[i]
		switch {
		case slices.Contains(types, node.TypeID):
			c.buildStep(node, def.Item.Get("config"), history[node.ID])
		case gatedTypes[node.TypeID] != "":
			c.lacks(def.Item.At("typeId"), gatedTypes[node.TypeID], node.TypeID+" nodes")
		case node.TypeID != "":
			c.report.Unsafe(def.Item.At("typeId"), "%s", document.Unknown("node type", node.TypeID, types))
		}
		if node.Step != nil {
			c.traits[i] = node.Step.Traits()
		} else if c.report.Stored {
			node.Step = unknownStep{}
		}
		traits := c.traits[i]
		c.wf.gates.restricted = c.wf.gates.restricted || traits.Restricted
		if traits.IsGate {
			node.Artifact = c.bindArtifact(node)
		}
		node.Retry = c.buildRetry(def, traits, node.IsFinally)
		if traits.Calls != "" && !slices.Contains(c.wf.Calls, traits.Calls) {
			c.wf.Calls = append(c.wf.Calls, traits.Calls)
		}
		if traits.Calls != "" && traits.Calls == c.wf.ID {
			c.report.Add(def.Item.At("config", "workflowId"), "a workflow cannot call itself")
		}
	}
}

func (c *compiler) buildStep(node *Node, config *document.Item, historyInputs []string) {
	if config.Kind() != '{' {
		return
	}
	ports := slices.Clone(historyInputs)
	for _, bound := range node.ports {
		ports = append(ports, bound.name)
	}
	for _, edge := range node.In {
		if edge.targetInput == "" {
			continue
		}
		if c.def.Nodes[node.Index].Item.Get("inputs").Get(edge.targetInput) != nil {
			c.report.Warn(c.edgeItems[edge.Index].At("targetInput"), "%s binds the input %s itself, which wins over what this edge carries", document.Quote(node.ID), document.Quote(edge.targetInput))
		}
		ports = append(ports, edge.targetInput)
	}
	slices.Sort(ports)
	spec := NodeSpec{
		ID: node.ID, TypeID: node.TypeID, Name: node.Name, Config: config.JSON(), Ports: slices.Compact(ports),
		nodeBuild: &nodeBuild{compiler: c, node: node, config: config},
	}
	// A step may keep its spec, which must not keep the compiler.
	defer func() { *spec.nodeBuild = nodeBuild{} }()
	if c.report.Stored {
		// A type may count on a rule that its config no longer meets.
		defer func() {
			if cause := recover(); cause != nil {
				c.report.Unsafe(config.At(), "this config cannot be compiled: %v", cause)
			}
		}()
	}
	before := c.report.Count()
	step, err := c.catalog.Compile(spec)
	if err != nil {
		spec.Unsafe(err.Error())
	}
	// A step whose config had mistakes may be half built.
	if c.report.Count() == before || c.report.Stored {
		node.Step = step
	}
}

// MasksOutput reports whether outputSensitivity hides an output.
func (n *Node) MasksOutput(name string) bool { return slices.Contains(n.sensitiveOutputs, name) }

// MaskOutputs applies the node's outputSensitivity, leaving its argument as it was.
func (n *Node) MaskOutputs(outputs expr.Values) expr.Values {
	if len(n.sensitiveOutputs) == 0 {
		return outputs
	}
	outputs = maps.Clone(outputs)
	for _, name := range n.sensitiveOutputs {
		if value, ok := outputs[name]; ok {
			outputs[name] = expr.Sensitive(value.Real)
		}
	}
	return outputs
}
