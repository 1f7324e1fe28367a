package runs

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/must"
)

func TestLargeSnapshotsWaitForRoom(t *testing.T) {
	g := newRig(t)
	g.define("large", "variables: [{name: text, type: string}]\n"+chain(2))
	large, small := g.start("large", `{"text":"`+strings.Repeat("x", 900<<10)+`"}`), g.start("large", `{}`)
	g.pass(0)
	want := g.expect(large, Completed)
	wantJSON := string(must.Get(json.Marshal(want)))
	var followers []*Follower
	for waited := false; !waited; {
		if len(followers) > 32 {
			t.Fatal("nothing bounds the states that streams hold")
		}
		ctx, cancel := context.WithTimeout(g.ctx, 300*time.Millisecond)
		follower := g.Follow(large)
		snapshot, err := follower.AppendSnapshot(ctx, nil, want.LastSequence)
		cancel()
		if waited = errors.Is(err, context.DeadlineExceeded); !waited {
			equal(t, string(snapshot), wantJSON)
		}
		followers = append(followers, follower)
	}
	g.expect(small, Completed)
	for _, follower := range followers {
		follower.Close()
	}
	equal(t, len(must.Get(g.Get(g.ctx, large)).Variables), len(want.Variables))
}

func TestARunWhoseOutputsAreTooLargeFails(t *testing.T) {
	g := newRig(t)
	nodes := make([]string, 9)
	for i := range nodes {
		nodes[i] = fmt.Sprintf(`{id: n%[1]d, type: core.identity, inputs: {port%[1]d: "${text}"}}`, i)
	}
	g.define("large", "variables: [{name: text, type: string}]\nnodes: ["+strings.Join(nodes, ", ")+"]\n")
	id := g.start("large", `{"text":"`+strings.Repeat("x", 1_000_000)+`"}`)
	g.pass(0)
	run := must.Get(g.Get(g.ctx, id))
	equal(t, run.Status, Failed)
	equal(t, run.Error.Code, fault.StorageLimitExceeded)
}
