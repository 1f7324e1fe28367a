package journal

import (
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/must"
)

func TestEventsPageListsEveryEventWithItsPayload(t *testing.T) {
	page := string(must.Get(os.ReadFile("../../../docs/events.md")))
	listed := map[string]string{}
	for _, row := range regexp.MustCompile("(?m)^\\| `(\\S+)` \\|.*\\| (.*) \\|$").FindAllStringSubmatch(page, -1) {
		listed[row[1]] = row[2]
	}
	for kind, payload := range facts {
		if !(Record{Kind: kind}).IsEvent() {
			continue
		}
		if kind == "interrupt.requested" {
			payload = reflect.TypeFor[gate.Payload]()
		}
		var names []string
		for _, line := range members("", payload) {
			names = append(names, "`"+regexp.MustCompile(`\w+`).FindString(line)+"`")
		}
		if want := strings.Join(slices.Compact(names), ", "); listed[kind] != want {
			t.Errorf("docs/events.md must list %s with %s", kind, want)
		}
		delete(listed, kind)
	}
	for kind := range listed {
		t.Errorf("docs/events.md lists %s, which is no event", kind)
	}
}
