package runs

import (
	"strings"
	"testing"

	"github.com/wophost/wophost/internal/must"
)

// BenchmarkWholeRuns is for comparing two builds by allocations and by a CPU profile, which other load does not disturb.
func BenchmarkWholeRuns(b *testing.B) {
	for _, c := range []struct{ name, body string }{
		{"three-nodes", chain(3)},
		{"approval", oneGate},
		{"three-calls", strings.ReplaceAll(chain(3), "core.noop", "core.conformance.side-effect")},
	} {
		b.Run(c.name, func(b *testing.B) {
			g := newRig(b)
			g.serve()
			g.define(c.name, c.body)
			b.ReportAllocs()
			b.SetParallelism(32)
			b.ResetTimer()
			b.RunParallel(func(pb *testing.PB) {
				for pb.Next() {
					id := g.start(c.name, `{}`)
					if c.body == oneGate {
						must.Get(g.Read(g.ctx, id, -1))
						g.decide(id, "gate", "accept")
					}
					g.await(id, "run.completed")
				}
			})
		})
	}
}
