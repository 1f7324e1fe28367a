package httpapi

import (
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/wophost/wophost/api"
	"github.com/wophost/wophost/internal/auth"
)

// Contract holds another way into the host, such as the console, to the scopes
// and the request rules that the document gives each operation.
type Contract struct {
	operations map[string]*operation
}

// NewContract reads the document.
func NewContract() (*Contract, error) {
	document, err := api.Requests()
	if err != nil {
		return nil, err
	}
	contract := &Contract{operations: map[string]*operation{}}
	for _, op := range operationsOf(document) {
		contract.operations[op.id] = op
	}
	return contract, nil
}

func (c *Contract) operation(id string) (*operation, error) {
	if op := c.operations[id]; op != nil {
		return op, nil
	}
	return nil, fmt.Errorf("the document has no operation %s", id)
}

// Scopes returns all that a caller needs for the operations.
func (c *Contract) Scopes(operationIDs ...string) (scopes []auth.Scope, err error) {
	for _, id := range operationIDs {
		op, err := c.operation(id)
		if err != nil {
			return nil, err
		}
		scopes = append(scopes, op.scopes...)
	}
	return auth.ParseScopes(scopes)
}

// CheckBody refuses a request that the operation would refuse as its JSON body.
func (c *Contract) CheckBody(operationID string, request any) error {
	op, err := c.operation(operationID)
	if err != nil {
		return err
	}
	body, err := json.Marshal(request)
	if err != nil {
		return err
	}
	schema := op.body.Content[jsonType].Schema.Value
	value, err := outlineOf(body, schema)
	if err != nil {
		return err
	}
	return validate(schema, value, "")
}
