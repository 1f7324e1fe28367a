package workflow_test

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"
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

func checkFolder(t *testing.T, folder string) (count int) {
	editors, err := userschema.Compile(spec.WorkflowSchema)
	if err != nil {
		t.Fatal(err)
	}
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
		for _, err := range []error{fitsUpstream(wf.Document), editors.Validate(wf.Document), editors.Validate(asWritten)} {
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
	checkFolder(t, write(t, map[string]string{"refund.yaml": refund}))
	checkFolder(t, "../../examples/workflows")
}

type schemaPart struct {
	Ref        string                 `json:"$ref"`
	Defs       map[string]*schemaPart `json:"$defs"`
	Properties map[string]*schemaPart `json:"properties"`
	Items      *schemaPart            `json:"items"`
	AnyOf      []*schemaPart          `json:"anyOf"`
	AllOf      []*schemaPart          `json:"allOf"`
	If         *schemaPart            `json:"if"`
	Then       *schemaPart            `json:"then"`
	Enum       []string               `json:"enum"`
}

// The loader lists what it expects in place of a name like no other, so putting
// one at each place of the editors' schema shows whether the two agree.
func TestEditorSchemaMatchesTheLoader(t *testing.T) {
	var root schemaPart
	if err := json.Unmarshal(spec.WorkflowSchema, &root); err != nil {
		t.Fatal(err)
	}
	shorthand := []string{"$schema", "type", "from", "to", "default"}
	refused := []string{"channels", "defaults", "acceptsInheritedArtifacts", "compensation", "agent", "credentialsRef", "nodeId", "eventType"}
	expected := regexp.MustCompile(`"QQQQQQQQ"(?:; expected one of: (.*))?`)
	compare := func(source string, offered []string, judged bool) {
		_, err := parse(source)
		match := expected.FindStringSubmatch(fmt.Sprint(err))
		if match == nil {
			if judged {
				t.Errorf("the loader did not object to %s: %v", source, err)
			}
			return
		}
		accepted := strings.Fields(strings.ReplaceAll(match[1], ",", ""))
		for _, name := range slices.Concat(offered, accepted) {
			inSchema, inLoader := slices.Contains(offered, name), slices.Contains(accepted, name)
			if !inLoader && !slices.Contains(shorthand, name) || !inSchema && !slices.Contains(refused, name) {
				t.Errorf("%s: %q is in the schema: %v, in the loader: %v", source, name, inSchema, inLoader)
			}
		}
	}
	var walk func(part *schemaPart, place string)
	walk = func(part *schemaPart, place string) {
		at := func(value string) string { return strings.Replace(place, "@", value, 1) }
		switch {
		case part.Ref != "":
			walk(root.Defs[filepath.Base(part.Ref)], place)
		case part.Items != nil:
			walk(part.Items, at("[@]"))
		case part.AnyOf != nil:
			walk(part.AnyOf[len(part.AnyOf)-1], place)
		case part.Enum != nil && !strings.Contains(place, "{mode: @"):
			// Some values are judged only once the rest of their node is sound.
			compare(at("QQQQQQQQ"), part.Enum, false)
		case part.Properties != nil:
			compare(at("{QQQQQQQQ: 1}"), slices.Collect(maps.Keys(part.Properties)), true)
			for key, property := range part.Properties {
				if key != "metadata" {
					walk(property, at("{"+key+": @}"))
				}
			}
		}
	}
	walk(&root, "@")
	for _, kind := range []string{"static", "variable", "connection", "expression"} {
		keys := slices.Collect(maps.Keys(root.Defs[kind+"Port"].Properties))
		compare("nodes: [{id: a, inputs: {p: {type: "+kind+", QQQQQQQQ: 1}}}]", keys, true)
	}
	var described []string
	for _, rule := range root.Defs["node"].AllOf[1:] {
		for _, typeID := range rule.If.AnyOf[0].Properties["type"].Enum {
			described = append(described, typeID)
			walk(rule.Then.Properties["config"], "nodes: [{id: a, type: "+typeID+", config: @}]")
		}
	}
	if slices.Sort(described); !slices.Equal(described, catalog.Types()) || !slices.Equal(described, root.Defs["nodeType"].Enum) {
		t.Errorf("the schema describes %v, and the host has %v", described, catalog.Types())
	}
}
