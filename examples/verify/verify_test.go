package verify

import (
	"bytes"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
)

// request is the published test vector, or a change to it.
type request struct {
	Secret  string            `json:"secret"`
	Now     int64             `json:"now"`
	Headers map[string]string `json:"headers"`
	Body    string            `json:"body"`
}

func read(t *testing.T, path string) []byte {
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return content
}

// requests returns the vector, under the name "good", and changes that must be refused.
func requests(t *testing.T) map[string]request {
	var vector request
	if err := json.Unmarshal(read(t, "../../spec/signature-vector.json"), &vector); err != nil {
		t.Fatal(err)
	}
	all := map[string]request{"good": vector}
	for name, change := range map[string]func(*request){
		"another secret":       func(r *request) { r.Secret += "x" },
		"another body":         func(r *request) { r.Body += " " },
		"too old":              func(r *request) { r.Now += 301 },
		"too new":              func(r *request) { r.Now -= 301 },
		"no headers":           func(r *request) { clear(r.Headers) },
		"no signature":         func(r *request) { delete(r.Headers, "openwop-signature") },
		"an odd signature":     func(r *request) { r.Headers["openwop-signature"] = "sha256=é" },
		"an odd timestamp":     func(r *request) { r.Headers["openwop-timestamp"] = "²" },
		"an unknown algorithm": func(r *request) { r.Headers["openwop-signature-algorithm"] = "v2" },
	} {
		changed := vector
		changed.Headers = maps.Clone(vector.Headers)
		change(&changed)
		all[name] = changed
	}
	return all
}

func TestGo(t *testing.T) {
	for name, r := range requests(t) {
		header := http.Header{}
		for name, value := range r.Headers {
			header.Set(name, value)
		}
		if got := Verify(r.Secret, header, []byte(r.Body), time.Unix(r.Now, 0)); got != (name == "good") {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

// Each script reads the requests and prints the names of those that it accepts.
func TestOtherLanguages(t *testing.T) {
	for program, args := range map[string][]string{
		"node": {"--input-type=module", "-e", `
import { json } from "node:stream/consumers";
import { verify } from "./verify.mjs";
for (const [name, r] of Object.entries(await json(process.stdin)))
  if (verify(r.secret, r.headers, Buffer.from(r.body), r.now)) console.log(name);`},
		"python3": {"-B", "-c", `
import json, sys
from verify import verify
for name, r in json.load(sys.stdin.buffer).items():
    if verify(r["secret"], r["headers"], r["body"].encode(), r["now"]): print(name)`},
	} {
		t.Run(program, func(t *testing.T) {
			if _, err := exec.LookPath(program); err != nil {
				t.Skip(err)
			}
			input, err := json.Marshal(requests(t))
			if err != nil {
				t.Fatal(err)
			}
			command := exec.CommandContext(t.Context(), program, args...)
			command.Stdin, command.Stderr = bytes.NewReader(input), t.Output()
			if accepted, err := command.Output(); err != nil || strings.TrimSpace(string(accepted)) != "good" {
				t.Errorf("it accepted %q (%v), want only the good request", accepted, err)
			}
		})
	}
}

func TestTheManualShowsTheseSnippets(t *testing.T) {
	manual := read(t, "../../docs/webhooks.md")
	for _, file := range []string{"verify.go", "verify.mjs", "verify.py"} {
		snippet := read(t, file)
		if start := bytes.Index(snippet, []byte("// Verify takes")); start >= 0 {
			snippet = snippet[start:]
		}
		if !bytes.Contains(manual, snippet) {
			t.Errorf("docs/webhooks.md differs from %s", file)
		}
	}
}
