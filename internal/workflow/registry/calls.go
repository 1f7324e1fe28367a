package registry

import (
	"fmt"
	"slices"
	"strings"
)

// maxCallDepth counts the workflow at the top.
const maxCallDepth = 8

// callTree follows workflows to the children they call.
type callTree struct {
	entries map[string]entry
	// needChildren makes a child that is absent or inactive an error. Until a run
	// starts it is none, so that workflows can be pushed in any order.
	needChildren bool
	depths       map[string]int
}

func newCallTree(entries map[string]entry) *callTree {
	return &callTree{entries: entries, depths: map[string]int{}}
}

func (t *callTree) check(id string) error { return t.descend([]string{id}) }

func (t *callTree) descend(chain []string) error {
	id := chain[len(chain)-1]
	if slices.Contains(chain[:len(chain)-1], id) {
		return fmt.Errorf("workflows cannot call each other in a circle: %s", strings.Join(chain, " -> "))
	}
	if len(chain)-1+max(t.depths[id], 1) > maxCallDepth {
		return fmt.Errorf("workflows may call each other at most %d deep: %s", maxCallDepth, strings.Join(chain, " -> "))
	}
	if t.depths[id] > 0 {
		return nil
	}
	depth := 1
	for _, child := range t.entries[id].calls {
		if found, ok := t.entries[child]; t.needChildren && !ok {
			return fmt.Errorf("the workflow %s calls %s, which is not loaded", id, child)
		} else if t.needChildren && !found.Active {
			return fmt.Errorf("the workflow %s calls %s, which is not active", id, child)
		}
		if err := t.descend(append(chain, child)); err != nil {
			return err
		}
		depth = max(depth, 1+t.depths[child])
	}
	t.depths[id] = depth
	return nil
}
