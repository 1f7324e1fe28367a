package api

import (
	_ "embed"
	"sync"

	"github.com/getkin/kin-openapi/openapi3"
)

//go:embed openapi.yaml
var source []byte

// Load parses the whole document once. Callers share it and must not change it.
// The server needs only [Requests].
var Load = sync.OnceValues(parse)

func parse() (*openapi3.T, error) { return openapi3.NewLoader().LoadFromData(source) }

// JSON is the document as /openapi.json serves it. Only the text is kept.
var JSON = sync.OnceValues(func() ([]byte, error) {
	document, err := parse()
	if err != nil {
		return nil, err
	}
	return document.MarshalJSON()
})

// ProtocolTag marks the operations that OpenWOP defines. The rest are this host's own.
const ProtocolTag = "OpenWOP"
