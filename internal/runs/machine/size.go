package machine

import "github.com/wophost/wophost/internal/expr"

// SnapshotBytes is about the size of the run's Snapshot, which can be most of its log.
func (s *State) SnapshotBytes() int64 {
	return int64(sizeOf(s.variables) + sizeOf(expr.Values(s.start.Inputs)))
}
