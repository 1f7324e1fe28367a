package testrunner

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/interrupt"
	"github.com/wophost/wophost/internal/nodes"
	"github.com/wophost/wophost/internal/nodes/fetch"
	"github.com/wophost/wophost/internal/workflow"
	"github.com/wophost/wophost/internal/workflow/document"
)

// File is a test file with the workflows that it runs. It belongs to one goroutine.
type File struct {
	Path string
	// Workflows holds the one under test, and then its descendants.
	Workflows []*workflow.Workflow

	spec     fileSpec
	people   directory
	services *services
	// nodes has every node of the Workflows under its full name.
	nodes  map[string]*workflow.Node
	linker *workflow.Linker
}

// Load reads a test file and its workflows. The error lists every mistake, each with its line.
func Load(path string) (*File, error) {
	source, err := readSource(path)
	if err != nil {
		return nil, err
	}
	f := &File{Path: path, services: &services{}}
	var report document.Report
	if root := document.Read(source, &report); root != nil {
		if err := f.read(root, &report); err != nil {
			return nil, err
		}
	}
	if report.Count() > 0 {
		return nil, &workflow.InvalidError{File: path, Problems: report.Problems()}
	}
	return f, nil
}

func readSource(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	source, err := io.ReadAll(io.LimitReader(file, workflow.MaxSourceBytes+1))
	if len(source) > workflow.MaxSourceBytes {
		return nil, &workflow.InvalidError{File: path, Problems: []fault.Problem{{Message: "the test file is larger than 1 MiB"}}}
	}
	return source, err
}

// read returns the mistakes of the workflows, and reports those of the test file.
func (f *File) read(root *document.Item, report *document.Report) error {
	if root.Kind() != '{' || root.Get("nodes") != nil {
		report.Add(root.At(), "a test file is an object with a list of cases; those of invoice.yaml go in invoice.test.yaml")
		return nil
	}
	expandShorthand(root, report)
	document.Decode(root, &f.spec, report)
	finder := finder{
		report: report, root: root, test: f.Path,
		catalog: nodes.NewCatalog(fetch.Type(f.services.options())), found: map[string]*workflow.Workflow{},
	}
	f.linker = &workflow.Linker{Catalog: finder.catalog, Find: func(id string) (*workflow.Workflow, error) { return finder.found[id], nil }}
	finder.linker = f.linker
	var err error
	if f.Workflows, err = finder.family(f.spec); f.Workflows != nil {
		(&checker{File: f, report: report}).check(root)
	}
	return err
}

// finder loads the workflow that a test file is about, and its descendants.
type finder struct {
	report  *document.Report
	root    *document.Item
	test    string
	catalog workflow.Catalog
	found   map[string]*workflow.Workflow
	linker  *workflow.Linker
	// searched is set once every workflow of the folder is in found.
	searched bool
}

// family is nil if any of them is missing or has a mistake.
func (f *finder) family(spec fileSpec) ([]*workflow.Workflow, error) {
	stem := strings.TrimSuffix(f.test, filepath.Ext(f.test))
	named := strings.TrimSuffix(stem, filepath.Ext(stem))
	if spec.Workflow != "" {
		named = f.beside(spec.Workflow)
	}
	path := withExtension(named)
	if path == "" {
		f.report.Add(f.root.At("workflow"), "there is no workflow file %s; name it with the key workflow, as a path from this file", named)
		return nil, nil
	}
	top, err := workflow.ParseFile(path, f.catalog)
	if err != nil {
		return nil, err
	}
	for i, child := range spec.Children {
		listed, err := workflow.Load([]string{f.beside(child)}, f.catalog)
		if _, isInvalid := errors.AsType[*workflow.InvalidError](err); isInvalid {
			return nil, err
		} else if err != nil {
			f.report.Add(f.root.At("children", fmt.Sprint(i)), "%v", err)
			return nil, nil
		}
		for _, wf := range listed {
			f.found[wf.ID] = wf
		}
	}
	f.found[top.ID] = top
	family := []*workflow.Workflow{top}
	for i := 0; i < len(family); i++ {
		for _, id := range family[i].Calls {
			child, err := f.child(id, filepath.Dir(path))
			switch {
			case err != nil:
				return nil, err
			case child == nil:
				f.report.Add(f.root.At("children"), "%s calls %s, and no sound workflow in %s has that id; list its file under children",
					family[i].ID, document.Quote(id), filepath.Dir(path))
				return nil, nil
			case !slices.Contains(family, child):
				family = append(family, child)
			}
		}
	}
	return f.link(family)
}

// link applies the rules that reach across calls, as a host does when it starts a run.
func (f *finder) link(family []*workflow.Workflow) ([]*workflow.Workflow, error) {
	for _, wf := range family {
		if err := f.linker.Check(wf); err != nil {
			return nil, err
		}
	}
	link, err := f.linker.Link(family[0])
	if err != nil {
		return nil, err
	}
	family[0] = link.Apply(family[0])
	return family, nil
}

func (f *finder) child(id, folder string) (*workflow.Workflow, error) {
	if f.found[id] != nil {
		return f.found[id], nil
	}
	builtIn, err := workflow.Parse("", interrupt.ApprovalWorkflow, f.catalog)
	if err != nil {
		return nil, err
	}
	builtIn.OnlyDeclared = true
	f.add(builtIn)
	if path := withExtension(filepath.Join(folder, id)); path != "" && f.found[id] == nil {
		wf, err := workflow.ParseFile(path, f.catalog)
		if err != nil {
			return nil, err
		}
		f.add(wf)
	}
	if f.found[id] == nil && !f.searched {
		// The folder may hold other files, whose mistakes are not this test's.
		others, _ := workflow.Load([]string{folder}, f.catalog)
		for _, wf := range others {
			f.add(wf)
		}
		f.searched = true
	}
	return f.found[id], nil
}

func (f *finder) add(wf *workflow.Workflow) {
	if f.found[wf.ID] == nil {
		f.found[wf.ID] = wf
	}
}

func (f *finder) beside(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(f.test), path)
}

// withExtension finds a file whose extension may have been left out. It is empty if there is none.
func withExtension(path string) string {
	for _, extension := range []string{".yaml", ".yml", ".json", ""} {
		if info, err := os.Stat(path + extension); err == nil && !info.IsDir() && (extension != "" || filepath.Ext(path) != "") {
			return path + extension
		}
	}
	return ""
}

// expandShorthand writes out the short forms: one response for a list of them, and a word for a pattern.
func expandShorthand(root *document.Item, report *document.Report) {
	wordFor := func(key string, items []*document.Item) {
		for _, item := range items {
			if item.Kind() == '"' {
				item.Become(document.Object(item.Detach().Named(key)))
			}
		}
	}
	listResponses := func(owner *document.Item) {
		for _, responses := range owner.Get("responses").Members() {
			if responses.Kind() == '{' {
				responses.Become(document.Array(responses.Detach()))
			}
		}
	}
	listResponses(root)
	for _, c := range root.Get("cases").Elements() {
		listResponses(c)
		for _, owner := range append([]*document.Item{c}, c.Get("steps").Elements()...) {
			expect := owner.Get("expect")
			for _, key := range []string{"calls", "gates", "notes", "children"} {
				// Decoding would drop the key, and the case would check less than it seems to.
				if expect.Get(key).Kind() == 'n' {
					report.Add(expect.At(key), "has no value; write [] to expect none")
				}
			}
			for _, list := range []string{"calls", "gates", "notes"} {
				wordFor("node", expect.Get(list).Elements())
			}
			wordFor("outcome", expect.Get("children").Elements())
			for _, run := range append([]*document.Item{expect}, expect.Get("children").Elements()...) {
				wordFor("state", run.Get("nodes").Members())
				wordFor("code", []*document.Item{run.Get("error")})
			}
		}
	}
}
