// Package api holds the HTTP contract. The server takes its routes, scopes and
// request validation from this document, so the two cannot drift apart.
package api

import (
	_ "embed"
	"sync"

	"github.com/getkin/kin-openapi/openapi3"
)

//go:embed openapi.yaml
var source []byte

// Load parses the document once. Callers share it and must not change it.
var Load = sync.OnceValues(func() (*openapi3.T, error) {
	return openapi3.NewLoader().LoadFromData(source)
})

// JSON is the document as /openapi.json serves it.
var JSON = sync.OnceValues(func() ([]byte, error) {
	document, err := Load()
	if err != nil {
		return nil, err
	}
	return document.MarshalJSON()
})

// ProtocolTag marks the operations that OpenWOP defines. The rest are this host's own.
const ProtocolTag = "OpenWOP"
