package main

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// A package may import only from the rows below its own. A subpackage counts as its parent.
var layers = []string{
	"cmd",
	"apply mcpwrap",
	"host client conformance testrunner",
	"metrics",
	"httpapi console",
	"discovery idempotency schedules slack triggers",
	"agents",
	"runs",
	"nodes",
	"interrupt",
	"workflow approvers secrets",
	"gate",
	"expr userschema webhooks mail",
	"oidc outbox",
	"tenants",
	"auth",
	"audit",
	"search seal lease telemetry",
	"store egress",
	"ids fair",
	"keylock identity backoff fault loop stamp clip rawjson limits pattern suggest api spec",
	"textfile",
}

func TestImportsRunOneWay(t *testing.T) {
	const module = "github.com/wophost/wophost/"
	listing, err := exec.Command("go", "list", "-deps", "-f", `{{.ImportPath}} {{join .Imports " "}}`, ".").Output()
	if err != nil {
		t.Fatal(err)
	}
	place := func(path string) (name string, layer int) {
		name, _, _ = strings.Cut(strings.TrimPrefix(strings.TrimPrefix(path, module), "internal/"), "/")
		return name, slices.IndexFunc(layers, func(row string) bool { return slices.Contains(strings.Fields(row), name) })
	}
	for line := range strings.Lines(string(listing)) {
		paths := strings.Fields(line)
		if !strings.HasPrefix(paths[0], module) {
			continue
		}
		importer, above := place(paths[0])
		if above < 0 {
			t.Errorf("%s has no layer", paths[0])
		}
		for _, path := range paths[1:] {
			if path == "testing" {
				t.Errorf("the binary holds %s, which is for tests", paths[0])
			}
			if imported, below := place(path); strings.HasPrefix(path, module) && imported != importer && below <= above {
				t.Errorf("%s imports %s, which is not below it", paths[0], path)
			}
		}
	}
}
