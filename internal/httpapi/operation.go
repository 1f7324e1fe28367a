package httpapi

import (
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/wophost/wophost/api"
	"github.com/wophost/wophost/internal/auth"
)

// operation is what the document says of one route, in the form that serving needs.
type operation struct {
	id, method, path string
	isProtocol       bool
	needsBearer      bool
	needsToken       bool // the resolve token in its path is the credential
	scopes           []auth.Scope
	parameters       []parameter
	queryNames       []string
	body             *openapi3.RequestBody // nil if it takes none
	status           int                   // of a success
}

func operationsOf(document *openapi3.T) []*operation {
	var operations []*operation
	for path, item := range document.Paths.Map() {
		for method, declared := range item.Operations() {
			operations = append(operations, newOperation(method, path, item, declared))
		}
	}
	return operations
}

func newOperation(method, path string, item *openapi3.PathItem, declared *openapi3.Operation) *operation {
	op := &operation{
		id: declared.OperationID, method: method, path: path,
		isProtocol: slices.Contains(declared.Tags, api.ProtocolTag),
		needsToken: strings.Contains(path, "{token}"),
		// An operation is public only if it says so, with an empty list.
		needsBearer: declared.Security == nil || len(*declared.Security) > 0,
	}
	if declared.Security != nil {
		for _, requirement := range *declared.Security {
			for _, scope := range requirement["bearer"] {
				op.scopes = append(op.scopes, auth.Scope(scope))
			}
		}
	}
	for _, ref := range slices.Concat(item.Parameters, declared.Parameters) {
		op.parameters = append(op.parameters, newParameter(ref.Value))
		if ref.Value.In == openapi3.ParameterInQuery {
			op.queryNames = append(op.queryNames, ref.Value.Name)
		}
	}
	if declared.RequestBody != nil {
		op.body = declared.RequestBody.Value
	}
	for status := http.StatusNoContent; status >= http.StatusOK; status-- {
		if declared.Responses.Status(status) != nil {
			op.status = status
		}
	}
	return op
}

var placeholder = regexp.MustCompile(`\{(\w+)\}`)

// routeOf spells a path for echo, where a bare colon starts a parameter.
func routeOf(path string) string {
	return placeholder.ReplaceAllString(strings.ReplaceAll(path, ":", `\:`), ":$1")
}
