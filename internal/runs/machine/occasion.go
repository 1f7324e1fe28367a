package machine

import (
	"cmp"
	"encoding/hex"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/nodes"
	"github.com/wophost/wophost/internal/runs/journal"
	"github.com/wophost/wophost/internal/workflow"
)

// Occasion is what a call with a business key is made for. It is stored with the
// result, to tell a repeat of that call from another that only has the same key and request.
type Occasion struct {
	// Approval is set for an approved call whose key may name a state, such as a version, that can be wanted again.
	Approval string `json:"approval,omitempty"`
	// List and Item are those of the run's ParentLink.
	List string `json:"list,omitempty"`
	Item string `json:"item,omitempty"`
}

// Repeats returns the node's failure if the result of the earlier call may not be taken for this one's.
// Nothing is sent either way, since the service would take the call for a repeat too.
func (o Occasion) Repeats(earlier Occasion) error {
	var why string
	switch {
	case o.List != "" && o.List == earlier.List && o.Item != earlier.Item:
		why = "another item of the list has used this business key, so nothing was sent; put in the key what tells the items apart"
	case o.Approval != "" && o.Approval != earlier.Approval:
		why = "this business key was used before this approval, so nothing was sent; make it from an id of the occasion, such as changeId, or leave it out"
	default:
		return nil
	}
	return &nodes.Failure{Code: fault.IdempotencyKeyMismatch, Message: why + ". If the earlier call will do, set reuseResult: true"}
}

func (s *State) occasionOf(n *node) (o Occasion) {
	if !n.effect.Business || !n.KeyMayHideACall() {
		return o
	}
	above := cmp.Or(s.header.Parent, &journal.ParentLink{})
	o.List, o.Item = above.List, above.Item
	if (s.approved || above.Approved) && n.NeedsApproval() && !n.KeyNamesOccasion(above.Lasting) {
		// A cycle may ask again, and a retry keeps its source's identity and answers.
		answers := 0
		for i, isBefore := range s.reachable([]*node{n}, (*node).predecessors) {
			if earlier := &s.nodes[i]; isBefore && (earlier.isApproval() || earlier.childApproved) {
				answers += earlier.ordinal
			}
		}
		o.Approval = fmt.Sprint(s.identity(), " ", answers)
	}
	return o
}

// noteOccasion gives a new child's link what its calls' occasions are made of.
func (t *Turn) noteOccasion(link *journal.ParentLink, n *node, call nodes.Call) {
	above := cmp.Or(t.header.Parent, &journal.ParentLink{})
	link.Approved, link.List, link.Item = t.approved || above.Approved, above.List, above.Item
	if n.list == nil {
		return
	}
	digest := func(text string) string { return hex.EncodeToString(t.env.Host.Digest(text)[:12]) }
	item := call.Inputs[workflow.ItemVariable].Real.Clone()
	check(item.Format(jsontext.ReorderRawObjects(true)))
	link.List = cmp.Or(above.List, digest(fmt.Sprintf("list %s %s %d", t.identity(), n.ID, n.ordinal)))
	link.Item = digest("item " + above.Item + " " + string(item))
}
