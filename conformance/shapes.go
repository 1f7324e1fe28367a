package conformance

import (
	"bytes"
	_ "embed"
	"errors"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

//go:embed shapes.yaml
var shapeSource []byte

var shapes = sync.OnceValues(func() (map[string]*jsonschema.Schema, error) {
	const location = "urn:conformance:shapes"
	text, err := yamlToJSON(shapeSource)
	if err != nil {
		return nil, err
	}
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err != nil {
		return nil, err
	}
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	if err := compiler.AddResource(location, document); err != nil {
		return nil, err
	}
	compiled := map[string]*jsonschema.Schema{}
	for _, name := range (value{raw: text}).at("$defs").names() {
		if compiled[name], err = compiler.Compile(location + "#/$defs/" + name); err != nil {
			return nil, err
		}
	}
	return compiled, nil
})

func (p *probe) shape(name string) *jsonschema.Schema {
	all, err := shapes()
	p.blockedUnless(err == nil, "the runner's shapes do not compile: %v", err)
	return all[name]
}

// fits demands that the value has one of the shapes in shapes.yaml.
func (v value) fits(shape string) value {
	instance, err := jsonschema.UnmarshalJSON(bytes.NewReader(v.present().raw))
	if err == nil {
		err = v.from.p.shape(shape).Validate(instance)
	}
	if invalid, ok := errors.AsType[*jsonschema.ValidationError](err); ok && len(invalid.Causes) > 0 {
		err = invalid.Causes[0] // the top of the tree names only the schema
	}
	v.require(err == nil, "is no valid %s: %v", shape, err)
	return v
}

// isEvent demands the envelope, and the payload too if its type has a shape.
func (v value) isEvent() {
	if eventType := v.fits("event").at("type").str(); v.from.p.shape(eventType) != nil {
		v.at("payload").fits(eventType)
	}
}
