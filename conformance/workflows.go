package conformance

import (
	"cmp"
	_ "embed"
	"fmt"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v4"
)

//go:embed workflows.yaml
var compactWorkflows []byte

// A definition reads from the compact form and writes as the protocol's.
type definition struct {
	ID        string           `json:"id"`
	Name      string           `json:"name"`
	Version   string           `json:"version"`
	Nodes     []definedNode    `json:"nodes"`
	Edges     []definedEdge    `json:"edges"`
	Triggers  jsontext.Value   `json:"triggers"`
	Variables []jsontext.Value `json:"variables"`
	Metadata  struct{}         `json:"metadata"`
	Settings  jsonObject       `json:"settings"`
	Others    jsontext.Value   `json:",embed"`
}

type definedNode struct {
	ID       string         `json:"id"`
	Name     string         `json:"name"`
	Position map[string]int `json:"position"`
	Config   jsonObject     `json:"config"`
	Inputs   jsonObject     `json:"inputs"`
	Others   jsontext.Value `json:",embed"`
}

type definedEdge struct {
	ID     string         `json:"id"`
	From   string         `json:"from,omitempty"`
	To     string         `json:"to,omitempty"`
	Source string         `json:"sourceNodeId"`
	Target string         `json:"targetNodeId"`
	Others jsontext.Value `json:",embed"`
}

type jsonObject map[string]jsontext.Value

func yamlToJSON(source []byte) ([]byte, error) {
	var document any
	if err := yaml.Unmarshal(source, &document); err != nil {
		return nil, err
	}
	return json.Marshal(document, json.Deterministic(true))
}

// ownWorkflows reads the workflows that the checks start, by name.
func ownWorkflows() (definitions map[string]*definition, err error) {
	text, err := yamlToJSON(compactWorkflows)
	if err == nil {
		err = json.Unmarshal(text, &definitions)
	}
	return definitions, err
}

// ExportWorkflows writes the workflows that the checks start into dir, one
// file of the protocol's JSON each, for the host under test to load.
func ExportWorkflows(dir string) error {
	definitions, err := ownWorkflows()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for name, d := range definitions {
		d.fill(name)
		document, err := json.Marshal(d, json.Deterministic(true), jsontext.WithIndent("  "))
		if err != nil {
			return fmt.Errorf("%s: %w", d.ID, err)
		}
		if err := os.WriteFile(filepath.Join(dir, d.ID+".json"), append(document, '\n'), 0o644); err != nil {
			return err
		}
	}
	return nil
}

func (d *definition) fill(name string) {
	d.ID, d.Name, d.Version = fixturePrefix+name, "Conformance: "+name, "1.0"
	d.Triggers = jsontext.Value(`[{"id":"manual","type":"manual"}]`)
	for i := range d.Nodes {
		d.Nodes[i].Name, d.Nodes[i].Position = d.Nodes[i].ID, map[string]int{"x": 200 * i, "y": 0}
	}
	for i, e := range d.Edges {
		d.Edges[i] = definedEdge{ID: cmp.Or(e.ID, e.From+"-"+e.To), Source: e.From, Target: e.To, Others: e.Others}
	}
}
