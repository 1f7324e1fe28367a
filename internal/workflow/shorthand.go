package workflow

import (
	"cmp"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/workflow/document"
)

// The short spellings of protocol keys.
var (
	nodeAliases     = map[string]string{"type": "typeId"}
	edgeAliases     = map[string]string{"from": "sourceNodeId", "to": "targetNodeId"}
	variableAliases = map[string]string{"default": "defaultValue"}
)

const arrow = "->"

// pinnedType is a node type with the version of its pack. A host has one of each type.
var pinnedType = regexp.MustCompile(`^(.+)@(\d+)\.\d+\.\d+(?:[-+][0-9A-Za-z.+-]+)?$`)

// A later major version may mean something else by the same config.
var knownMajorVersions = []string{"0", "1", "2"}

// expandShorthand rewrites what people write into what the protocol defines.
// It leaves alone whatever has the wrong shape, for decoding to report.
func (c *compiler) expandShorthand(root *document.Item) {
	root.Children = slices.DeleteFunc(root.Children, func(member *document.Item) bool { return member.Key == "$schema" })
	c.regainOwnMembers(root)
	for _, node := range root.Get("nodes").Elements() {
		c.rename(node, nodeAliases)
		if pinned := pinnedType.FindStringSubmatch(node.Get("typeId").Text()); pinned != nil {
			if !slices.Contains(knownMajorVersions, pinned[2]) {
				c.report.Add(node.At("typeId"), "this host has no version %s of %s; its types are those of OpenWOP 2, so pin 2.0.0 or leave the version out",
					document.Quote(pinned[2]), document.Quote(pinned[1]))
			}
			node.Get("typeId").Become(document.String(pinned[1]))
		}
		for _, port := range node.Get("inputs").Members() {
			expandPort(port)
		}
	}
	for _, variable := range root.Get("variables").Elements() {
		c.rename(variable, variableAliases)
	}
	for _, trigger := range root.Get("triggers").Elements() {
		if trigger.Kind() == '"' {
			trigger.Become(document.Object(trigger.Detach().Named("type")))
		}
	}
	c.expandEdges(root.Get("edges"))
	keepCustomMetadata(root.Get("metadata"))
}

func (c *compiler) rename(object *document.Item, aliases map[string]string) {
	for _, member := range object.Members() {
		key, isAlias := aliases[member.Key]
		if isAlias && object.Get(key) != nil {
			c.report.Add(member.At(), "%s is short for %s; give only one of them", member.Key, key)
		}
		if isAlias {
			member.Key = key
		}
	}
}

func (c *compiler) expandEdges(edges *document.Item) {
	written := edges.Elements()
	if written == nil {
		return
	}
	edges.Children = nil
	for _, edge := range written {
		if edge.Kind() != '"' {
			c.rename(edge, edgeAliases)
			if condition := edge.Get("condition"); condition.Kind() == 'n' {
				c.report.Add(condition.At(), "the condition is empty; write one, or remove the key if the edge is always taken")
			} else if condition.MakeText() {
				condition.Become(document.Object(document.String("expression").Named("type"), condition.Detach().Named("expression")))
			}
			edges.Append(edge)
			continue
		}
		chain := strings.SplitN(edge.Text(), arrow, maxEdges+2)
		if len(chain) == 1 {
			c.report.Add(edge.At(), `an edge is "a -> b", or an object with from and to`)
		}
		for i := 1; i < len(chain) && len(edges.Children) <= maxEdges; i++ {
			link := edge.Detach().Named(edge.Key)
			link.Become(document.Object(
				document.String(strings.TrimSpace(chain[i-1])).Named("sourceNodeId"),
				document.String(strings.TrimSpace(chain[i])).Named("targetNodeId"),
			))
			edges.Append(link)
		}
	}
}

// keepCustomMetadata moves unknown keys to the one place the protocol allows them.
func keepCustomMetadata(metadata *document.Item) {
	known := document.ShapeOf(reflect.TypeFor[metadataDefinition]()).Fields
	var standard, custom []*document.Item
	for _, member := range metadata.Members() {
		if _, ok := known[member.Key]; ok {
			standard = append(standard, member)
		} else {
			custom = append(custom, member)
		}
	}
	if len(custom) == 0 {
		return
	}
	metadata.Children = standard
	properties := metadata.Default("customProperties", document.Object())
	if properties.Kind() == 'n' {
		properties.Become(document.Object())
	}
	taken := map[string]bool{}
	for _, member := range properties.Members() {
		taken[member.Key] = true
	}
	for _, member := range custom {
		if !taken[member.Key] {
			properties.Append(member)
		}
	}
}

// expandPort turns a bare value into a static port, or into an expression port
// if it holds ${...}.
func expandPort(port *document.Item) {
	if isLongPort(port) {
		return
	}
	value := port.JSON()
	if !strings.Contains(string(value), "${") {
		port.Become(document.Object(document.String("static").Named("type"), port.Detach().Named("value")))
		return
	}
	expression := string(value)
	if port.Kind() == '"' && !jsontext.Value(port.Text()).IsValid() {
		expression = port.Text()
	}
	port.Become(document.Object(document.String("expression").Named("type"), document.String(expression).Named("expression")))
}

// isLongPort also accepts a port whose type is misspelt, so that it is reported
// rather than passed on as data.
func isLongPort(port *document.Item) bool {
	kind := port.Get("type")
	return port.Kind() == '{' && (slices.Contains(portTypes, kind.Text()) ||
		kind != nil && cmp.Or(port.Get("variableName"), port.Get("outputKey"), port.Get("expression")) != nil)
}

// fillIn adds the members that the protocol requires and an author need not write.
func fillIn(def *definition) {
	const nodeSpacing = 240
	root := def.Item
	def.Name = fillText(root, "name", def.ID)
	def.Version = fillText(root, "version", "1")
	for i := range def.Nodes {
		node := &def.Nodes[i]
		node.Name = fillText(node.Item, "name", node.ID)
		node.Item.Default("position", document.Object(document.Int(i*nodeSpacing).Named("x"), document.Int(0).Named("y")))
		node.Item.Default("config", document.Object())
		node.Item.Default("inputs", document.Object())
	}
	edgeIDs := freshIDs{}
	for _, edge := range def.Edges {
		edgeIDs[edge.ID] = 1
	}
	for i := range def.Edges {
		if edge := &def.Edges[i]; edge.ID == "" {
			edge.ID = fillText(edge.Item, "id", edgeIDs.next(edge.SourceNodeID+"-"+edge.TargetNodeID))
		}
	}
	for i := range def.Triggers {
		def.Triggers[i].ID = fillText(def.Triggers[i].Item, "id", def.Triggers[i].Type)
	}
	for _, key := range []string{"edges", "triggers", "variables"} {
		root.Default(key, document.Array())
	}
	root.Default("metadata", document.Object())
	root.Default("settings", document.Object())
}

func fillText(object *document.Item, key, fallback string) string {
	member := object.Default(key, document.String(fallback))
	if member.Text() == "" {
		member.Become(document.String(fallback))
	}
	return member.Text()
}

// freshIDs counts how often each id was asked for.
type freshIDs map[string]int

func (taken freshIDs) next(wanted string) string {
	id := wanted
	for taken[id] > 0 {
		taken[wanted]++
		id = wanted + "-" + strconv.Itoa(taken[wanted])
	}
	taken[id] = 1
	return id
}
