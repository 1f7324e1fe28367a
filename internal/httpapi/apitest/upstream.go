package apitest

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/wophost/wophost/internal/repotest"
)

// upstreamSchemas names, for each operation, the schema of the protocol's own that its success fits.
var upstreamSchemas = map[string]string{
	"getCapabilities":         "capabilities",
	"getRun":                  "run-snapshot",
	"listRuns":                "run-list-response",
	"diffRun":                 "run-diff-response",
	"getRunEffects":           "effect-ledger-projection",
	"createAnnotation":        "annotation",
	"inspectInterruptByToken": "suspend-request",
	"listWebhookDeadLetters":  "webhook-dead-letter-page",
	"verifyAuditLog":          "audit-verify-result",
	"getWorkflow":             "workflow-definition",
}

const upstreamBase = "https://openwop.dev/spec/v2/"

// corpus is the protocol's published schemas, which lie beside the repository or are absent.
type corpus struct {
	schemas     *schemaSet
	payloadDefs map[string]string
	codes       map[string]struct {
		Status int `json:"status"`
	}
}

var loadCorpus = sync.OnceValues(func() (*corpus, error) {
	folder := repotest.Path("..", "shared", "openwop-v2", "schemas")
	if _, err := os.Stat(folder); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	loaded := &corpus{schemas: newSchemaSet()}
	loaded.schemas.compiler.UseLoader(folderLoader(folder))
	loaded.schemas.compiler.UseRegexpEngine(compileWithLookahead)
	return loaded, errors.Join(
		readJSON(filepath.Join(folder, "event-types.json"), &loaded.payloadDefs),
		readJSON(filepath.Join(folder, "errors.json"), &loaded.codes))
})

func readJSON(file string, into any) error {
	text, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, into)
}

// Upstream checks a body against the protocol's schema of that name, such as
// "webhook-delivery". Without the protocol's schemas, every body passes.
func Upstream(name string, body []byte) error {
	corpus, err := loadCorpus()
	if corpus == nil || err != nil {
		return err
	}
	return corpus.schemas.check(upstreamBase+name+".schema.json", body)
}

// Event checks an event's envelope, and its payload against the definition for its type.
func Event(envelope []byte) error {
	if err := Fits("Event", envelope); err != nil {
		return err
	}
	corpus, err := loadCorpus()
	if corpus == nil || err != nil {
		return err
	}
	var event struct {
		Type    string         `json:"type"`
		Payload jsontext.Value `json:"payload"`
	}
	if err := errors.Join(Upstream("run-event", envelope), json.Unmarshal(envelope, &event)); err != nil {
		return err
	}
	definition, known := corpus.payloadDefs[event.Type]
	if !known {
		return nil // the published index covers only some of the registered types
	}
	return corpus.schemas.check(upstreamBase+"run-event-payloads.schema.json#/$defs/"+definition, event.Payload)
}

func upstreamError(status int, body []byte) error {
	corpus, err := loadCorpus()
	if corpus == nil || err != nil {
		return err
	}
	var envelope struct {
		Code string `json:"error"`
	}
	if err := errors.Join(Upstream("error-envelope", body), json.Unmarshal(body, &envelope)); err != nil {
		return err
	}
	if want := corpus.codes[envelope.Code].Status; status != want {
		return fmt.Errorf("the registry gives %s the status %d", envelope.Code, want)
	}
	return nil
}

// folderLoader reads a schema's address as a file's name, so that nothing is fetched.
type folderLoader string

func (folder folderLoader) Load(address string) (any, error) {
	text, err := os.ReadFile(filepath.Join(string(folder), path.Base(address)))
	if err != nil {
		return nil, err
	}
	schema, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err == nil {
		admitLaterAdditions(path.Base(address), schema)
	}
	return schema, err
}

// lookahead is a pattern that starts with (?!...), which Go's regexp lacks.
type lookahead struct {
	jsonschema.Regexp
	excluded *regexp.Regexp
}

func (l lookahead) MatchString(text string) bool {
	return !l.excluded.MatchString(text) && l.Regexp.MatchString(text)
}

var leadingLookahead = regexp.MustCompile(`^\^\(\?!((?:[^()]|\([^()]*\))*)\)`)

func compileWithLookahead(pattern string) (jsonschema.Regexp, error) {
	match := leadingLookahead.FindStringSubmatch(pattern)
	if match == nil {
		return regexp.Compile(pattern)
	}
	excluded, err := regexp.Compile("^(?:" + match[1] + ")")
	if err != nil {
		return nil, err
	}
	rest, err := compileWithLookahead("^" + strings.TrimPrefix(pattern, match[0]))
	return lookahead{Regexp: rest, excluded: excluded}, err
}

// admitLaterAdditions applies what bounded loopback (RFC 0258) and the fixtures
// add to the protocol after these copies of its schemas were taken.
func admitLaterAdditions(file string, schema any) {
	switch file {
	case "run-event-payloads.schema.json":
		objectAt(schema, "$defs", "nodeCompleted", "properties")["loopback"] = true
		kind := objectAt(schema, "$defs", "capBreached", "properties", "kind")
		kind["enum"] = append(kind["enum"].([]any), "loopback-iterations")
	case "workflow-definition.schema.json":
		objectAt(schema, "$defs", "WorkflowMetadata")["additionalProperties"] = true
	}
}

func objectAt(value any, names ...string) map[string]any {
	for _, name := range names {
		value = value.(map[string]any)[name]
	}
	return value.(map[string]any)
}
