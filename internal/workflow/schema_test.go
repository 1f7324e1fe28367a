package workflow_test

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/wophost/wophost/internal/userschema"
	"github.com/wophost/wophost/internal/workflow"
	"github.com/wophost/wophost/internal/workflow/document"
	"github.com/wophost/wophost/spec"
)

const upstream = "../../../shared/openwop-v2"

// upstreamFiles serves the protocol's schemas from the local copy.
type upstreamFiles struct{}

func (upstreamFiles) Load(url string) (any, error) {
	source, err := os.ReadFile(filepath.Join(upstream, "schemas", filepath.Base(url)))
	if err != nil {
		return nil, err
	}
	return jsonschema.UnmarshalJSON(bytes.NewReader(source))
}

var upstreamSchema = sync.OnceValues(func() (*jsonschema.Schema, error) {
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(upstreamFiles{})
	return compiler.Compile("https://openwop.dev/spec/v2/workflow-definition.schema.json")
})

func hasUpstream() bool {
	_, err := os.Stat(upstream)
	return err == nil
}

// fitsUpstream passes everything when the protocol's files are absent.
func fitsUpstream(definition []byte) error {
	if !hasUpstream() {
		return nil
	}
	schema, err := upstreamSchema()
	if err != nil {
		return err
	}
	instance, err := jsonschema.UnmarshalJSON(bytes.NewReader(definition))
	if err != nil {
		return err
	}
	return schema.Validate(instance)
}

// editorSchema is compacted, to come under the size that users' schemas may have.
func editorSchema(t *testing.T) *userschema.Schema {
	t.Helper()
	compact := jsontext.Value(spec.WorkflowSchema).Clone()
	if err := compact.Compact(); err != nil {
		t.Fatal(err)
	}
	editors, err := userschema.Compile(compact)
	if err != nil {
		t.Fatal(err)
	}
	return editors
}

func checkFolder(t *testing.T, folder string) (count int) {
	editors := editorSchema(t)
	files, err := workflow.Files(folder)
	if err != nil {
		t.Fatal(err)
	}
	for _, file := range files {
		source, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		wf := mustParse(t, string(source))
		asWritten := document.Read(source, new(document.Report)).JSON()
		for _, err := range []error{fitsUpstream(wf.ProtocolDocument()), editors.Validate(wf.Document), editors.Validate(asWritten)} {
			if err != nil {
				t.Errorf("%s: %v", file, err)
			}
		}
	}
	return len(files)
}

func TestUpstreamFixturesLoad(t *testing.T) {
	if !hasUpstream() {
		t.Skip("the protocol's fixtures are not beside the repository")
	}
	if count := checkFolder(t, upstream+"/fixtures"); count < 32 {
		t.Errorf("only %d fixtures", count)
	}
}

func TestOurWorkflowsFitBothSchemas(t *testing.T) {
	checkFolder(t, write(t, map[string]string{"refund.yaml": refund, "constrained.yaml": constrained}))
	checkFolder(t, "../../examples/workflows")
}

var rewriteSchema = flag.Bool("rewrite-schema", false, "write spec/workflow.schema.json from the code")

func TestEditorSchemaIsCurrent(t *testing.T) {
	generated, err := workflow.EditorSchema(catalog)
	if err != nil {
		t.Fatal(err)
	}
	if generated = append(generated, '\n'); *rewriteSchema {
		if err := os.WriteFile("../../spec/workflow.schema.json", generated, 0o600); err != nil {
			t.Fatal(err)
		}
	} else if !bytes.Equal(generated, spec.WorkflowSchema) {
		t.Error("spec/workflow.schema.json is not what the code describes; run go generate ./spec")
	}
}

func TestEditorSchemaFindsMistakes(t *testing.T) {
	editors := editorSchema(t)
	for source, want := range map[string]string{
		"{id: w, nodes: [{id: a, type: core.openwop.http.fetch@2.0.0, config: {url: u}}], edges: [a -> a]}": "<nil>",
		"{id: w, nodes: [{id: a, type: core.approvalGate, config: {titel: x}}]}":                            "titel",
		"{id: w, nodes: [{id: a, typeId: core.noop, config: {title: x}}]}":                                  "title",
		"{id: w, nodes: [{id: a, type: core.noop, inputs: {p: {type: variable}}}]}":                         "variableName",
		"{id: w, nodes: [], variables: [{name: v, type: text}]}":                                            "'string'",
	} {
		err := editors.Validate(document.Read([]byte(source), new(document.Report)).JSON())
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: %v", source, err)
		}
	}
}
