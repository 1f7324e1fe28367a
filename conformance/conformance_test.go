package conformance

import (
	"encoding/xml"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/wophost/wophost/internal/httpapi/apitest"
)

func checkNames() []string {
	var names []string
	for _, c := range slices.Concat(phases()...) {
		names = append(names, c.name)
	}
	slices.Sort(names)
	return names
}

func read(t *testing.T, file string) value {
	t.Helper()
	text, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	return value{raw: text}
}

// upstream reads one of the protocol's published files, if they lie beside the repository.
func upstream(t *testing.T, name string) value {
	file := filepath.Join("../../shared/openwop-v2/schemas", name)
	if _, err := os.Stat(file); errors.Is(err, fs.ErrNotExist) {
		t.Skip("the protocol's schemas are not beside the repository")
	}
	return read(t, file)
}

func TestBadOptions(t *testing.T) {
	notAHost := serve(t, http.NotFoundHandler())
	for want, o := range map[string]Options{
		"the host's URL must be":     {URL: "localhost:8787", Key: "k"},
		"with no user":               {URL: "http://me:hunter2@localhost", Key: "k"},
		"a key for the host":         {URL: notAHost},
		"the receiver's URL must be": {URL: notAHost, Key: "k", ReceiverURL: "tunnel"},
		"cannot be negative":         {URL: notAHost, Key: "k", Wait: -1},
		"the status is 404":          {URL: notAHost, Key: "k"},
	} {
		if _, err := Run(t.Context(), o); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestARemoteHostIsNotGivenALoopbackReceiver(t *testing.T) {
	receiver, local := listen(t)
	for hostURL, want := range map[string]string{"https://host.invalid": "", "http://localhost:8787": local, "http://[::1]:8787": local} {
		o := Options{URL: hostURL, Key: "k", Receiver: receiver}
		if err := o.complete(); err != nil || o.ReceiverURL != want {
			t.Errorf("%s: the receiver's URL is %q (%v), want %q", hostURL, o.ReceiverURL, err, want)
		}
	}
}

func TestReports(t *testing.T) {
	const key, token, secret = "key-of-the-runner", "ow2.hs256.kid.cGF5bG9hZA.bWFj", "whsec_c2VjcmV0"
	indiscreet := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == discoveryPath {
			io.WriteString(w, `{"protocolVersions":["2.0"],"preferredVersion":"2.0"}`) //nolint:errcheck // the report shows it
			return
		}
		http.Error(w, "<b>\x1b[2J\xff"+r.Header.Get("Authorization")+" "+token+" "+secret, http.StatusTeapot)
	}))
	report := mustRun(t, Options{URL: indiscreet, Key: key, Only: regexp.MustCompile(`^(discovery.shape|list.pages|runs.owner|versions.v1-path)$`)})

	var text, junit, object strings.Builder
	if err := errors.Join(report.WriteText(&text), report.WriteJUnit(&junit), report.WriteJSON(&object)); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{
		"pass         discovery.shape\n", "inapplicable list.pages: the host does not advertise runList\n",
		"blocked      runs.owner: the host has not loaded conformance-noop\n", "FAIL versions.v1-path: got 418",
		"rule:     A /v1 path", "request:  GET /v1/runs/", "response: 418 <b>", "1 passed, 1 failed, 1 blocked, 1 inapplicable",
	} {
		if !strings.Contains(text.String(), want) {
			t.Errorf("the text lacks %q:\n%s", want, &text)
		}
	}
	var suite junitSuite
	if err := xml.Unmarshal([]byte(junit.String()), &suite); err != nil || suite.Tests != 4 || suite.Failures != 1 || suite.Skipped != 2 ||
		!strings.Contains(suite.Cases[3].Failure.Text, "GET /v1/runs/") {
		t.Errorf("the JUnit report reads back as %+v (%v)", suite, err)
	}
	var again Report
	if err := json.Unmarshal([]byte(object.String()), &again); err != nil || !slices.Equal(again.Results, report.Results) {
		t.Errorf("the JSON report reads back as %+v (%v)", again, err)
	}
	for _, hidden := range []string{key, token, secret, "\x1b"} {
		if strings.Contains(text.String()+junit.String()+object.String(), hidden) {
			t.Errorf("a report shows %q", hidden)
		}
	}
}

func TestPatternsNameOnlyWhatMatters(t *testing.T) {
	v := value{raw: []byte(`{"a":{"b":[{"c":1,"d":null}]},"n":9007199254740993,"s":"\u00e9"}`)}
	for pattern, want := range map[string]bool{
		`{"a":{"b":[{"c":1}]}}`: true, `{"a":{"b":[{"d":null}]}}`: true, `{"s":"é"}`: true, `{"n":9007199254740993}`: true,
		`{"n":9007199254740992}`: false, `{"a":{"b":[]}}`: false, `{"gone":null}`: false, `{"a":[]}`: false, `{"a":`: false,
	} {
		if v.matches(`%s`, pattern) != want {
			t.Errorf("matching %s is not %t", pattern, want)
		}
	}
}

func TestExportedWorkflowsAreTheProtocolsJSON(t *testing.T) {
	files, _ := filepath.Glob(filepath.Join(exported(t), "*.json"))
	if len(files) == 0 {
		t.Fatal("nothing was exported")
	}
	for _, file := range files {
		definition := read(t, file)
		if err := apitest.Upstream("workflow-definition", definition.raw); err != nil || definition.at("id").str()+".json" != filepath.Base(file) {
			t.Errorf("%s, with the id %s: %v", filepath.Base(file), definition.at("id"), err)
		}
	}
}

func TestRegistriesAgreeWithUpstream(t *testing.T) {
	codes := upstream(t, "errors.json")
	for _, code := range codes.names() {
		if want := codes.at(code + ".status").int(); statusOf(code) != want {
			t.Errorf("%s has the status %d, want %d", code, statusOf(code), want)
		}
	}
	types := upstream(t, "run-event.schema.json").at("properties.type.oneOf").list()[0].at("enum").strings()
	if !slices.Equal(strings.Fields(eventTypes), types) {
		t.Errorf("the event types differ from %v", types)
	}
	keys := upstream(t, "capabilities.schema.json").at("properties").names()
	if !slices.Equal(slices.Sorted(strings.FieldsSeq(families+" "+discoveryMetadata)), keys) {
		t.Errorf("the discovery keys differ from %v", keys)
	}
}
