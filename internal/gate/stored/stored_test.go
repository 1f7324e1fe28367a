package stored

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/must"
)

// fill gives every field a value, so that one which is not stored shows.
func fill(v reflect.Value) {
	switch field := v.Addr().Interface().(type) {
	case *time.Time:
		*field = time.Unix(1, 0).UTC()
	case *ids.Bound:
		*field = ids.Bound{Tenant: "acme", Opaque: "0123456789abcdef"}
	case *jsontext.Value:
		*field = jsontext.Value("1")
	case *map[string]int:
		*field = map[string]int{"x": 1}
	default:
		switch v.Kind() {
		case reflect.Struct:
			for i := range v.NumField() {
				fill(v.Field(i))
			}
		case reflect.Slice:
			v.Set(reflect.MakeSlice(v.Type(), 1, 1))
			fill(v.Index(0))
		case reflect.String:
			v.SetString("x")
		case reflect.Bool:
			v.SetBool(true)
		default:
			v.SetInt(2)
		}
	}
}

// A member may be added here. None may be renamed or removed.
const frozen = `{"id":"acme/0123456789abcdef","runId":"acme/0123456789abcdef","workflowId":"x","nodeId":"x","key":"x",
"request":{"kind":"x","data":{"real":1,"shown":1},"resumeSchema":1,"timeout":2,
"policy":{"restricted":true,"approvers":["x"],"groups":["x"],"roles":["x"],"exclude":["x"],"required":2,"majority":true,"forbidSelf":true,
"requireAuth":true,"selfIfListed":true,"computed":["x"],"sensitive":true,"each":true,"escalations":[{"after":2,"approvers":["x"],"groups":["x"],"roles":["x"]}],
"anySpelling":true,"standIns":true},
"reminders":[2],"optional":["x"],"requireComment":["x"],"slackChannel":"x","autoApproved":"x","editRule":"x","artifactSchema":1,"read":["x"],"original":{"real":1,"shown":1}},
"raisedAt":"1970-01-01T00:00:01Z","starters":[{"issuer":"x","subjectId":"x","tenant":"x","lane":"x","kind":"x"}],"hasCallback":true,
"previous":"acme/0123456789abcdef","inReplay":true,
"votes":[VOTE],"asks":[VOTE],"superseded":[VOTE],"answer":{"real":1,"shown":1},
"reassignments":[{"from":"x","to":["x"],"covers":["x"],"by":"x","reason":"x","at":2}],"revision":2,"turns":{"x":1}}`

const frozenVote = `{"voter":{"id":"x","login":"x"},"name":"x","action":"x","comment":"x","surface":"x","at":2,"for":"x","forName":"x","covers":["x"],"revision":2}`

func TestEveryFieldIsStoredUnderItsFrozenName(t *testing.T) {
	var live gate.Gate
	fill(reflect.ValueOf(&live).Elem())
	want := strings.NewReplacer("\n", "", "VOTE", frozenVote).Replace(frozen)
	if got := must.Get(json.Marshal(FromGate(live))); string(got) != want {
		t.Errorf("stored as\n%s\nwant\n%s", got, want)
	}
	var read Gate
	if err := json.Unmarshal([]byte(want), &read, Strict); err != nil {
		t.Fatal(err)
	}
	if got := must.Get(read.Live()); !reflect.DeepEqual(got, live) {
		t.Errorf("read back\n%+v\nwant\n%+v", got, live)
	}
}

func TestAGateThatIsNotUnderstoodDoesNotOpen(t *testing.T) {
	var policy Policy
	if json.Unmarshal([]byte(`{"people":["cfo"]}`), &policy, Strict) == nil {
		t.Error("an unknown member was ignored")
	}
	if _, err := (Policy{Restricted: true}).Live(); err == nil {
		t.Error("a restricted policy came back open to anyone")
	}
}
