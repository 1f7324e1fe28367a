package golden

import (
	"bytes"
	"compress/gzip"
	"database/sql"
	"flag"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/hosttest"
	"github.com/wophost/wophost/internal/seal"
	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/store/storetest"
)

var release = flag.String("release", "", "write the golden store of this name, with the binary that "+hosttest.BinaryVariable+" names")

const (
	manifestFile = "manifest.json.gz"
	storeFile    = "store.gz"
)

func engineUnderTest() string {
	if storetest.OnPostgres() {
		return "postgres"
	}
	return "sqlite"
}

// TestWriteGoldenStore is `make golden`. It talks to the binary only as a user
// would, and kills it with work in flight.
func TestWriteGoldenStore(t *testing.T) {
	if *release == "" {
		t.Skip("only for make golden")
	}
	dir := filepath.Join("testdata", *release, engineUnderTest())
	if _, err := os.Stat(dir); err == nil {
		t.Fatalf("%s exists, and a golden store is never written again", dir)
	}
	outside := newOutside(t)
	process := hosttest.StartProcess(t, "--egress-allow-private", "--retry-base", "30m", "--workflows", hosttest.WorkflowDir(t, folderWorkflow))
	m := &manifest{
		Outside: outside.URL, Keys: map[string]string{}, Notes: map[string]map[string]string{},
		Reads: map[string]jsontext.Value{}, Events: map[string][]jsontext.Value{},
	}
	w := world{T: t, manifest: m, host: &process.Instance, outside: outside}
	createAdmin := hosttest.Command(t, "keys", "create", "--tenant", "acme", "--subject", "admin", "--admin")
	createAdmin.Env = append(createAdmin.Env, process.Env()...)
	m.Keys["admin"] = regexp.MustCompile(`wop_\S+`).FindString(string(output(t, createAdmin)))
	w.setUpTenant()
	for _, s := range scenarios {
		t.Run(s.name, func(t *testing.T) {
			w := w
			w.T, w.name = t, s.name
			w.prepare(s)
		})
	}
	if t.Failed() {
		return
	}
	w.recordReads()
	m.StoppedAt = time.Now()
	process.Kill()

	var stored []byte
	if url := process.Storage.DatabaseURL; url != "" {
		m.MasterKey = process.Storage.MasterKey
		stored = output(t, exec.Command("pg_dump", "--no-owner", "--no-privileges", "--rows-per-insert=1000", url))
		// These lines are for psql alone.
		stored = regexp.MustCompile(`(?m)^\\(un)?restrict .*$`).ReplaceAll(stored, nil)
	} else {
		m.MasterKey = string(readFile(t, filepath.Join(process.Storage.DataDir, seal.KeyFile)))
		stored = checkpointed(t, filepath.Join(process.Storage.DataDir, store.SQLiteFile))
	}
	described, err := json.Marshal(m, json.Deterministic(true))
	check(t, err)
	check(t, os.MkdirAll(dir, 0o750))
	writeZipped(t, filepath.Join(dir, manifestFile), described)
	writeZipped(t, filepath.Join(dir, storeFile), stored)
}

func (w world) prepare(s scenario) {
	for _, definition := range s.workflows {
		definition = strings.NewReplacer("NAME", w.name, "OUTSIDE", w.Outside).Replace(definition)
		id := regexp.MustCompile(`id: (\S+)`).FindStringSubmatch(definition)[1]
		answer := w.as("admin").Do(http.MethodPut, "/admin/workflows/"+id, definition, "Content-Type", "application/yaml")
		if answer.Status == http.StatusBadRequest && s.unsafe {
			w.Skipf("this release refuses the workflow: %s", answer.JSON)
		}
		if answer.Status >= http.StatusMultipleChoices {
			w.Fatal(answer.JSON)
		}
		w.record("/admin/workflows/" + id + "/revisions/1")
	}
	w.Notes[w.name] = map[string]string{}
	s.before(w)
}

func (w world) record(path string) hosttest.JSON {
	answer := w.as("admin").Get(path)
	w.Reads[path] = jsontext.Value(answer)
	return answer
}

func (w world) recordReads() {
	for _, path := range []string{"/admin/keys", "/admin/secrets", "/admin/approvers", "/admin/callback-secret", "/admin/audit?limit=100"} {
		w.record(path)
	}
	for _, listed := range w.record("/runs?limit=100").At("runs").Items() {
		run := w.as("admin").Run(listed.Text("runId"))
		w.record(run.Path)
		w.record(run.Path + "/annotations")
		for _, event := range run.Events() {
			w.Events[run.ID] = append(w.Events[run.ID], jsontext.Value(event))
		}
	}
}

// checkpointed gives the database with its write-ahead log folded in.
func checkpointed(t *testing.T, file string) []byte {
	db, err := sql.Open("sqlite", file)
	check(t, err)
	_, err = db.Exec(`PRAGMA wal_checkpoint(TRUNCATE)`)
	check(t, err)
	check(t, db.Close())
	return readFile(t, file)
}

func writeZipped(t *testing.T, file string, content []byte) {
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	_, err := zipper.Write(content)
	check(t, err)
	check(t, zipper.Close())
	check(t, os.WriteFile(file, zipped.Bytes(), 0o600))
}

func output(t *testing.T, command *exec.Cmd) []byte {
	t.Helper()
	var complaint bytes.Buffer
	command.Stderr = &complaint
	printed, err := command.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", command, err, &complaint)
	}
	return printed
}

func readFile(t *testing.T, file string) []byte {
	t.Helper()
	content, err := os.ReadFile(file)
	check(t, err)
	return content
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
