package workflow

import (
	"time"

	"github.com/wophost/wophost/internal/workflow/document"
)

// checkTimeout warns of waits that the workflow's own timeout is sure to cut short.
func (a *analysis) checkTimeout() {
	if a.wf.Timeout == 0 {
		return
	}
	// ends holds the least time that has passed when each node ends.
	ends := make([]time.Duration, len(a.wf.Nodes))
	for _, node := range a.order {
		var begins time.Duration
		isFirst := true
		forwardSources(node, func(source *Node) {
			if isFirst || ends[source.Index] < begins {
				begins, isFirst = ends[source.Index], false
			}
		})
		if ends[node.Index] = begins; node.Disabled || node.IsFinally {
			continue
		}
		if ends[node.Index] += a.traits[node.Index].Waits; ends[node.Index] > a.wf.Timeout {
			a.report.Warn(a.def.Item.At("settings", "timeout"), "a run times out after %s, and %s cannot end before %s; raise the timeout, which counts such waits",
				a.wf.Timeout, document.Quote(node.ID), ends[node.Index])
			return
		}
	}
}
