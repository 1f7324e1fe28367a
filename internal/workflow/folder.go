package workflow

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Load reads workflow files, and folders of them with their subfolders. It
// returns those that are sound, and one error that lists what is wrong with the rest.
func Load(paths []string, catalog Catalog) ([]*Workflow, error) {
	var workflows []*Workflow
	var problems []error
	type origin struct{ file, hash string }
	seen := map[string]origin{}
	for _, path := range paths {
		files, err := Files(path)
		problems = append(problems, err)
		for _, file := range files {
			wf, err := ParseFile(file, catalog)
			if err != nil {
				problems = append(problems, err)
			} else if first, repeated := seen[wf.ID]; !repeated {
				seen[wf.ID] = origin{file, wf.Hash}
				workflows = append(workflows, wf)
			} else if first.hash != wf.Hash {
				problems = append(problems, fmt.Errorf("%s: the id %s is already used by %s", file, wf.ID, first.file))
			}
		}
	}
	return workflows, errors.Join(append(problems, checkTogether(workflows, catalog))...)
}

// checkTogether applies the rules that reach across calls, among these workflows.
func checkTogether(workflows []*Workflow, catalog Catalog) error {
	byID := map[string]*Workflow{}
	for _, wf := range workflows {
		byID[wf.ID] = wf
	}
	linker := Linker{Catalog: catalog, Find: func(id string) (*Workflow, error) { return byID[id], nil }}
	var problems []error
	for _, wf := range workflows {
		problems = append(problems, linker.Check(wf))
		wf.Warnings = linker.links[wf.ID].Warnings
	}
	return errors.Join(problems...)
}

// ParseFile is Parse for a file.
func ParseFile(path string, catalog Catalog) (*Workflow, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	source, err := io.ReadAll(io.LimitReader(file, MaxSourceBytes+1))
	if err != nil {
		return nil, err
	}
	return Parse(path, source, catalog)
}

// Files lists the workflow files in a folder, passing over tests and what editors
// and tools leave there. Any other path is returned as it is, unless it is a test.
func Files(path string) ([]string, error) {
	files, err := listFiles(path)
	return slices.DeleteFunc(files, isTestFile), err
}

// TestFiles lists the tests in a folder. For a workflow's file, it gives the test beside it.
func TestFiles(path string) ([]string, error) {
	files, err := listFiles(path)
	if len(files) == 1 && files[0] == path && !isTestFile(path) {
		stem := strings.TrimSuffix(path, filepath.Ext(path))
		files = nil
		for _, extension := range extensions {
			if _, err := os.Stat(stem + testMark + extension); err == nil {
				files = append(files, filepath.Clean(stem+testMark+extension))
			}
		}
	}
	return slices.DeleteFunc(files, func(file string) bool { return !isTestFile(file) }), err
}

const testMark = ".test"

var extensions = []string{".json", ".yaml", ".yml"}

func isTestFile(path string) bool {
	return slices.ContainsFunc(extensions, func(extension string) bool { return strings.HasSuffix(strings.ToLower(path), testMark+extension) })
}

func listFiles(path string) ([]string, error) {
	if info, err := os.Stat(path); err != nil {
		return nil, fmt.Errorf("cannot read workflows from %s: %w", path, errors.Unwrap(err))
	} else if !info.IsDir() {
		return []string{path}, nil
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, err
	}
	var files []string
	for _, entry := range entries {
		name := strings.ToLower(entry.Name())
		switch {
		case strings.IndexAny(name, ".#~") == 0, name == "__macosx", strings.HasSuffix(name, ".schema.json"):
		case entry.IsDir():
			nested, err := listFiles(filepath.Join(path, entry.Name()))
			if err != nil {
				return nil, err
			}
			files = append(files, nested...)
		case slices.Contains(extensions, filepath.Ext(name)):
			files = append(files, filepath.Join(path, entry.Name()))
		}
	}
	return files, nil
}
