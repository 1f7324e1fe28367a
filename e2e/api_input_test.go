package e2e

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/wophost/wophost/internal/hosttest"
)

func quickWith(members string) string { return `{"workflowId":"quick",` + members + `}` }

// inputsOfDepth makes a body that is nested that deep, counting itself.
func inputsOfDepth(depth int) string {
	return quickWith(`"inputs":{"a":` + strings.Repeat("[", depth-2) + strings.Repeat("]", depth-2) + `}`)
}

func bodyOfSize(size int) string {
	body := `{"workflowId":"quick"}`
	return body + strings.Repeat(" ", size-len(body))
}

func TestABadBodyIsRefusedByItsCause(t *testing.T) {
	t.Parallel()
	_, ana := startAPI(t)
	for name, test := range map[string]struct{ body, code, field, says string }{
		"empty":              {"", "validation_error", "", "needs a JSON body"},
		"cut short":          {`{"workflowId":"qui`, "validation_error", "", "not valid JSON"},
		"trailing comma":     {quickWith(""), "validation_error", "", "at byte 21"},
		"two values":         {`{"workflowId":"quick"} {}`, "validation_error", "", "after top-level value"},
		"not an object":      {`["quick"]`, "validation_error", "", "must be an object"},
		"null":               {`null`, "validation_error", "", "cannot be null"},
		"no workflow":        {`{}`, "validation_error", "workflowId", "required"},
		"misspelt":           {quickWith(`"callbackURL":"x"`), "validation_error", "callbackURL", "did you mean callbackUrl?"},
		"unknown, nested":    {quickWith(`"configurable":{"version":1,"run":{"speed":9}}`), "validation_error", "configurable.run.speed", "recursionLimit"},
		"missing, nested":    {quickWith(`"configurable":{}`), "validation_error", "configurable.version", "required"},
		"wrong type":         {quickWith(`"tags":["a",2]`), "validation_error", "tags.1", "string"},
		"null member":        {quickWith(`"inputs":null`), "validation_error", "inputs", "cannot be null"},
		"too many":           {quickWith(`"tags":[` + strings.Repeat(`"a",`, 100) + `"a"]`), "validation_error", "tags", "100"},
		"repeated":           {quickWith(`"workflowId":"gated"`), "validation_error", "workflowId", "more than once"},
		"repeated in inputs": {quickWith(`"inputs":{"a":{"b":1,"\u0062":2}}`), "validation_error", "inputs.a.b", "more than once"},
		"Latin-1":            {quickWith("\"inputs\":{\"a\":\"caf\xe9\"}"), "validation_error", "", "UTF-8"},
		"lone surrogate":     {quickWith(`"inputs":{"a":"\ud800"}`), "validation_error", "", "surrogate"},
		"too deep":           {inputsOfDepth(65), "validation_error", "", "64 levels"},
		"far too deep":       {strings.Repeat("[", 500_000), "validation_error", "", "64 levels"},
		"too large":          {bodyOfSize(1<<20 + 1), "payload_too_large", "", "1 MiB"},
		"an evaluation":      {`{"mode":"eval","agentId":"a"}`, "capability_not_provided", "", "evaluations"},
		"a region":           {quickWith(`"residency":{"region":"eu"}`), "capability_not_provided", "", "region"},
		"secrets":            {quickWith(`"runSecrets":[]`), "validation_error", "runSecrets", "/admin/secrets"},
		"unknown workflow":   {`{"workflowId":"slow"}`, "not_found", "", "slow"},
	} {
		t.Run(name, func(t *testing.T) {
			answer := ana.In(t).Post("/runs", test.body)
			if answer.Text("error") != test.code || test.field != "" && answer.Text("details.field") != test.field ||
				!strings.Contains(answer.Text("message"), test.says) {
				t.Errorf("answered %d %s", answer.Status, answer.JSON)
			}
		})
	}
	if answer := ana.Post("/runs", quickWith(`"`+strings.Repeat("é", 100_000)+`":1`)); answer.Status != http.StatusBadRequest || len(answer.JSON) > 2000 {
		t.Errorf("a huge field name got %d and %d bytes", answer.Status, len(answer.JSON))
	}
	for _, header := range [][]string{
		{"Content-Type", "application/x-www-form-urlencoded"}, {"Content-Type", "text/plain"}, {"Content-Type", ""}, {"Content-Encoding", "gzip"},
	} {
		ana.Post("/runs", apiStartQuick, header...).WantError(http.StatusUnsupportedMediaType, "unsupported_media_type")
	}
	ana.Post("/runs", apiStartQuick, "OpenWOP-Force-Engine-Version", "1").WantError(http.StatusForbidden, "force_engine_version_forbidden")

	unannounced := ana.NewRequest(http.MethodPost, "/runs", "")
	unannounced.Body, unannounced.ContentLength = io.NopCloser(strings.NewReader(bodyOfSize(1<<20+1))), -1
	if response, err := ana.HTTP.Do(unannounced); err != nil || response.StatusCode != http.StatusRequestEntityTooLarge {
		t.Errorf("a large body of unknown length: %v, %v", response, err)
	}
	if stored := ana.Get("/runs").At("runs").Items(); len(stored) > 0 {
		t.Errorf("refused requests left %s", stored)
	}
}

func TestABadParameterIsRefusedByName(t *testing.T) {
	t.Parallel()
	_, ana := startAPI(t)
	run := ana.CreateRun(apiStartQuick).Path
	for path, field := range map[string]string{
		"/runs?limit=0": "limit", "/runs?limit=ten": "limit", "/runs?limit=1&limit=2": "limit", "/runs?status=done": "status",
		"/runs?cursor=made-up": "cursor", "/runs?tag=%00": "tag", "/runs?tag=%ff": "tag", "/runs?limit=%zz": "", "/workflows/a%20b": "workflowId",
		run + "/events/poll?timeout=61": "timeout", run + "/events/poll?afterSequence=-1": "afterSequence",
		run + "/events?bufferMs=5001": "bufferMs", run + ":diff": "against",
	} {
		if refusal := ana.Do(http.MethodGet, path, nil).WantError(http.StatusBadRequest, "validation_error"); refusal.Text("details.field") != field {
			t.Errorf("%s answered %s", path, refusal)
		}
	}
	const huge = "99999999999999999999999"
	for _, path := range []string{"/runs?limit=" + huge, "/runs?cursor=&status=&unknown=1", run + "/events/poll?afterSequence=" + huge, "/audit/verify?toSeq=" + huge} {
		ana.Get(path)
	}
}

func TestABodyAsPeopleSendItMeansTheSame(t *testing.T) {
	t.Parallel()
	_, ana := startAPI(t)
	const inputs = `{"big":9007199254740993,"vast":1e999,"text":"café <b>\n"}`
	plain := quickWith(`"inputs":` + inputs)
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(plain)
	if err != nil {
		t.Fatal(err)
	}
	for name, test := range map[string]struct{ body, mediaType string }{
		"charset":         {plain, "Application/JSON ; charset=UTF-8"},
		"byte-order mark": {"\uFEFF" + plain, "application/json"},
		"UTF-16":          {wide, "application/json"},
		"indented, CRLF":  {strings.NewReplacer(",", ",\r\n\t", ":", " : ").Replace(plain) + "\r\n", "application/json"},
	} {
		run := ana.CreateRun(test.body, "Content-Type", test.mediaType)
		snapshot := run.Await("completed")
		for _, member := range []string{"big", "vast", "text"} {
			if got, want := snapshot.Text("inputs."+member), hosttest.JSON(inputs).Text(member); got != want {
				t.Errorf("%s: %s became %s", name, want, got)
			}
		}
	}
	ana.CreateRun(inputsOfDepth(64))
	ana.CreateRun(bodyOfSize(1 << 20))

	for _, optional := range []any{nil, "", " \n", "{}"} {
		ana.Post(ana.CreateRun(apiStartGated).Path+"/cancel", optional).Want(http.StatusOK)
	}
	ana.Post(ana.CreateRun(apiStartGated).Path+"/cancel", "", "Content-Type", "application/x-www-form-urlencoded").Want(http.StatusOK)
}
