// Package apply makes a tenant match a folder, through the API. Read checks the
// files, Folder.Plan compares them with the host, and only Plan.Apply changes anything.
package apply

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/wophost/wophost/internal/workflow"
	"github.com/wophost/wophost/internal/workflow/document"
)

// Folder is what a tenant should have. A kind that it says nothing of is nil, and is left alone.
type Folder struct {
	Workflows []*workflow.Workflow
	approvers []approver
	endpoints []endpoint
	providers []provider
}

// Read reports every mistake in the folder, each with its file and line.
func Read(dir string, catalog workflow.Catalog) (*Folder, error) {
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		return nil, fmt.Errorf("%s is a file; give the folder that holds it", dir)
	}
	files, err := workflow.Files(dir)
	if err != nil {
		return nil, err
	}
	if err := refuseLinkedFolders(dir); err != nil {
		return nil, err
	}
	var f Folder
	var definitions []string
	var problems []error
	for _, file := range files {
		name := strings.ToLower(strings.TrimSuffix(file, filepath.Ext(file)))
		if filepath.Dir(file) == filepath.Clean(dir) {
			name = filepath.Base(name)
		}
		switch {
		case name == "approvers":
			problems = append(problems, readList(file, &f.approvers))
		case name == "endpoints":
			problems = append(problems, readList(file, &f.endpoints))
		case name == "providers":
			problems = append(problems, readList(file, &f.providers))
		case !strings.HasSuffix(name, ".test"):
			definitions = append(definitions, file)
		}
	}
	f.Workflows, err = workflow.Load(definitions, catalog)
	if err := errors.Join(append(problems, err)...); err != nil {
		return nil, err
	}
	if info, err := os.Stat(filepath.Join(dir, "workflows")); err == nil && info.IsDir() && f.Workflows == nil {
		f.Workflows = []*workflow.Workflow{}
	}
	if f.Workflows == nil && f.approvers == nil && f.endpoints == nil && f.providers == nil {
		return nil, fmt.Errorf("%s holds no workflow, approvers.yaml, endpoints.yaml or providers.yaml", dir)
	}
	return &f, nil
}

// refuseLinkedFolders is needed because workflow.Files passes over them, and their workflows would be pruned.
func refuseLinkedFolders(dir string) error {
	// The separator has the walk enter dir even if that is a link.
	top := dir + string(filepath.Separator)
	return filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || path == top:
			return err
		case strings.HasPrefix(entry.Name(), "."):
			if entry.IsDir() {
				return fs.SkipDir
			}
		case entry.Type() == fs.ModeSymlink:
			if target, err := os.Stat(path); err != nil || target.IsDir() {
				return fmt.Errorf("%s is a link to a folder, or to nothing, so its workflows would be missed; copy them in, or link each file", path)
			}
		}
		return nil
	})
}

// entry is a pointer to one element of a list file.
type entry[T any] interface {
	*T
	// resolve checks the entry, fills in its variables, and returns what identifies it.
	resolve(file *listFile) (identity string, at document.Place)
}

// listFile is a file of entries while it is read.
type listFile struct {
	document.Report
	path string
}

func readList[T any, E entry[T]](path string, list *[]T) error {
	if *list != nil {
		return fmt.Errorf("%s: the folder has this file under another extension too; keep one", path)
	}
	*list = []T{}
	source, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	file := &listFile{path: path}
	root := document.Read(source, &file.Report)
	if root.Kind() != '[' && file.Count() == 0 {
		return fmt.Errorf("%s: must be a list, with a dash before each entry; write [] for none", path)
	}
	seen := map[string]bool{}
	for _, item := range root.Elements() {
		var value T
		if !document.Decode(item, &value, &file.Report) {
			continue
		}
		identity, at := E(&value).resolve(file)
		if seen[identity] {
			file.Add(at, "an earlier entry has the same one")
		}
		seen[identity], *list = true, append(*list, value)
	}
	if file.Count() > 0 {
		return &workflow.InvalidError{File: path, Problems: file.Problems()}
	}
	return nil
}

var variable = regexp.MustCompile(`\$\{env\.(\w+)\}`)

// expand replaces each ${env.NAME} with that variable of the environment.
func (f *listFile) expand(at document.Place, text string) string {
	if strings.Contains(variable.ReplaceAllString(text, ""), "${") {
		f.Add(at, "only ${env.NAME} is filled in here")
	}
	return variable.ReplaceAllStringFunc(text, func(reference string) string {
		name := variable.FindStringSubmatch(reference)[1]
		value := strings.TrimSpace(os.Getenv(name))
		if strings.EqualFold(name, "WOPHOST_KEY") {
			f.Add(at, "WOPHOST_KEY is an admin's key, and is never sent to another service")
		} else if value == "" {
			f.Add(at, "the environment variable %s is not set", name)
		}
		return value
	})
}

// secret is expand for a value that must not be in the file.
func (f *listFile) secret(at document.Place, text string) string {
	if text != "" && !variable.MatchString(text) {
		f.Add(at, "a secret does not belong in a file; write ${env.NAME}, and set that variable")
		return ""
	}
	return f.expand(at, text)
}
