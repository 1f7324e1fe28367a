package main

import (
	"fmt"
	"io"
	"maps"
	"os"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/workflow/document"
)

// readInputs puts each --input over the members of the --inputs file.
func readInputs(stdin io.Reader, file string, pairs []string) (inputs map[string]jsontext.Value, err error) {
	inputs = map[string]jsontext.Value{}
	if file != "" {
		if inputs, err = readInputsFile(stdin, file); err != nil {
			return nil, err
		}
	}
	given, err := readPairs("--input", pairs)
	maps.Copy(inputs, given)
	return inputs, err
}

// readPairs reads the values of a flag that takes name=text or name:=JSON.
func readPairs(flag string, pairs []string) (values map[string]jsontext.Value, err error) {
	values = map[string]jsontext.Value{}
	for _, pair := range pairs {
		name, text, found := strings.Cut(pair, "=")
		name, isJSON := strings.CutSuffix(name, ":")
		if !found || name == "" {
			return nil, usageErrorf("each %s is name=text or name:=JSON", flag)
		}
		if values[name] != nil {
			return nil, usageErrorf("%s %s is given more than once", flag, name)
		}
		value := jsontext.Value(text)
		if !isJSON {
			value, err = jsontext.AppendQuote(nil, text)
		}
		if err != nil || !value.IsValid() {
			return nil, usageErrorf("%s %s is not valid JSON or UTF-8; for plain text write %s=text", flag, name, name)
		}
		values[name] = value
	}
	return values, nil
}

// readInputsFile reads JSON or YAML as a workflow file is read.
func readInputsFile(stdin io.Reader, file string) (inputs map[string]jsontext.Value, err error) {
	var source []byte
	if file == "-" {
		file = "standard input"
		source, err = io.ReadAll(stdin)
	} else {
		source, err = os.ReadFile(file)
	}
	if err != nil {
		return nil, fmt.Errorf("--inputs: %w", err)
	}
	var report document.Report
	root := document.Read(source, &report)
	if problems := report.Problems(); len(problems) > 0 {
		return nil, usageErrorf("--inputs: %s:%d:%d: %s", file, max(problems[0].Line, 1), max(problems[0].Column, 1), problems[0].Message)
	}
	if root.Kind() != '{' {
		return nil, usageErrorf(`--inputs: %s must hold one object and nothing else, such as {"amount": 720}`, file)
	}
	if err := json.Unmarshal(root.JSON(), &inputs); err != nil {
		return nil, usageErrorf("--inputs: %s: %v", file, err)
	}
	return inputs, nil
}
