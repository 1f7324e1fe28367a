package apitest

import (
	"bytes"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/wophost/wophost/api"
)

// schemaSet compiles each schema when it is first needed.
type schemaSet struct {
	mu       sync.Mutex
	compiler *jsonschema.Compiler
}

func newSchemaSet() *schemaSet {
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	return &schemaSet{compiler: compiler}
}

func (set *schemaSet) check(address string, body []byte) error {
	set.mu.Lock()
	schema, err := set.compiler.Compile(address)
	set.mu.Unlock()
	if err != nil {
		return err
	}
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(body))
	if err != nil {
		return err
	}
	return schema.Validate(value)
}

const contractAddress = "urn:wophost:openapi"

var contractSchemas = sync.OnceValues(func() (*schemaSet, error) {
	text, err := api.JSON()
	if err != nil {
		return nil, err
	}
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err != nil {
		return nil, err
	}
	set := newSchemaSet()
	return set, set.compiler.AddResource(contractAddress, document)
})

// Fits checks a body against a named schema of api/openapi.yaml.
func Fits(name string, body []byte) error {
	return FitsAt("#/components/schemas/"+name, body)
}

// FitsAt checks a body against the schema at a JSON pointer into the document, such as "#/components/schemas/Run".
func FitsAt(pointer string, body []byte) error {
	set, err := contractSchemas()
	if err != nil {
		return err
	}
	return set.check(contractAddress+pointer, body)
}
