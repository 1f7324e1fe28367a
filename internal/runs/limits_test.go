package runs

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/must"
	"github.com/wophost/wophost/internal/store"
)

// passing is a row of nodes that each give the variable text, and then a gate.
func passing(length int) string {
	body, edges := "variables: [{name: text, type: string}]\nnodes:\n  - {id: gate, type: core.approvalGate}\n", ""
	for i := range length {
		body += fmt.Sprintf("  - {id: n%d, type: core.identity, inputs: {text: \"${text}\"}}\n", i)
		edges += fmt.Sprintf("n%d -> ", i)
	}
	return body + "edges: [" + edges + "gate]"
}

var megabyteOfText = `{"text":"` + strings.Repeat("x", 1_000_000) + `"}`

// ended returns a context under which whatever would wait fails.
func ended() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}

const allMemory = 1 << 40

func TestALargeFoldHoldsItsShareOfMemory(t *testing.T) {
	g := newRig(t)
	g.define("large", passing(2))
	id := g.start("large", megabyteOfText)
	g.pass(0)
	isFree := func() bool {
		release, err := g.loader.Reserve(ended(), "acme", allMemory)
		if err == nil {
			release()
		}
		return err == nil
	}
	cursor := g.loader.Open(id)
	must.Do(cursor.FoldAll(g.ctx, nil))
	equal(t, isFree(), false)
	cursor.Close()
	equal(t, isFree(), true)
}

func TestTheRunCacheIsBoundedInBytesAndSoIsALog(t *testing.T) {
	g := newRig(t)
	g.define("quick", oneGate)
	g.define("long", passing(70))
	small, large := g.start("quick", `{}`), g.start("long", megabyteOfText)
	if !g.db.Shared() {
		equal(t, g.loader.Cached(g.ctx, small) != nil, true)
	}
	g.pass(0)
	equal(t, g.loader.Cached(g.ctx, small) == nil, true)
	standing := must.Get(g.Standing(g.ctx, large, true))
	equal(t, standing.Status, Failed)
	equal(t, standing.Failure.Code, fault.StorageLimitExceeded)
}

func TestANodesInputsAreBoundedTogether(t *testing.T) {
	g := newRig(t)
	g.define("wide", `variables: [{name: text, type: string}]
nodes: [{id: n, type: core.noop, inputs: {a: "${text}", b: "${text}", c: "${text}", d: "${text}", e: "${text}"}}]`)
	id := g.start("wide", megabyteOfText)
	g.pass(0)
	equal(t, strings.Contains(g.expect(id, Failed, fault.NodeConfigInvalid).Error.Message, "larger than 4 MiB"), true)
}

func TestAnnotationsAreBoundedAndAListOfThemHoldsRoom(t *testing.T) {
	g := newRig(t)
	g.define("quick", chain(2))
	id := g.start("quick", `{}`)
	annotate := func(bytes int) error {
		_, err := g.Annotate(g.ctx, ada, id, AnnotationRequest{Signal: AnnotationSignal{Kind: "flag"}, Note: strings.Repeat("x", bytes)}, nil)
		return err
	}
	refused(t, annotate(maxAnnotationBytes+1), fault.Validation)
	must.Do(annotate(1000))
	var copies store.Write
	for range maxAnnotations - 1 {
		copies.Exec(`INSERT INTO run_annotations (id, run_id, body) SELECT $1, run_id, body FROM run_annotations LIMIT 1`, g.db.NewKey())
	}
	must.Do(g.db.Commit(g.ctx, &copies))
	refused(t, annotate(1), fault.StorageLimitExceeded)

	equal(t, len(must.Get(g.Annotations(g.ctx, id)).Annotations), maxAnnotations)
	equal(t, errors.Is(g.HoldRoom(ended(), "acme", allMemory), context.Canceled), true)
	equal(t, g.HoldRoom(ended(), "globex", allMemory), nil)
}
