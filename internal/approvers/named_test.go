package approvers

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/identity"
)

func TestPeopleInManyOfAGatesGroupsAreReadOnce(t *testing.T) {
	d := newDirectory(t)
	var groups []string
	for i := range maxMemberships {
		groups = append(groups, fmt.Sprint(i, strings.Repeat("x", 250)))
	}
	put(t, d, "acme", "ana", Profile{Groups: groups})
	put(t, d, "acme", "ben", Profile{Groups: groups})
	put(t, d, "acme", "cy", Profile{Groups: groups[1:]})
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	people, complete, err := d.Named(t.Context(), "acme", identity.Names{Groups: groups})
	runtime.ReadMemStats(&after)
	if err != nil || !complete || len(people) != 3 || people[2].ID != "cy" {
		t.Fatalf("%d people, %t, %v", len(people), complete, err)
	}
	if allocated := (after.TotalAlloc - before.TotalAlloc) >> 10; allocated > 8<<10 {
		t.Errorf("three records took %d KiB", allocated)
	}
	if people, _, _ := d.Named(t.Context(), "acme", identity.Names{Groups: []string{"none\ngroup:" + groups[0]}}); len(people) > 0 {
		t.Error("one name was taken for two")
	}

	for i := range groups {
		groups[i] = fmt.Sprint(i, strings.Repeat("語", 250))
	}
	if _, err := d.Put(t.Context(), auth.Operator("acme"), "di", Profile{Groups: groups}, nil); !fault.Is(err, fault.Validation) {
		t.Errorf("a record of 75 kB gives %v", err)
	}
}
