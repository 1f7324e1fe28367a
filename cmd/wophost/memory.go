package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// headroom is how far the heap may grow between collections. The live heap is some
// megabytes, and by default a busy host would collect a hundred times a second. That costs
// a quarter more processor time for an approval round trip at 64 clients.
// A fixed, higher GOGC would save as much, but would multiply a large heap too.
const headroom = 64 << 20

// A large heap grows by a quarter if that is more, and not by as much again. The host's memory is at its peak just then.
const leastPercent = 25

// tuneCollector gives back what starting up used, and then keeps the headroom.
// It leaves the collector to an operator who has set GOGC.
func tuneCollector() {
	debug.FreeOSMemory()
	if os.Getenv("GOGC") == "" {
		keepHeadroom(struct{}{})
	}
}

// keepHeadroom sets the pace for the next collection, and runs again after it.
func keepHeadroom(struct{}) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(growthPercent(live[0].Value.Uint64()))
	runtime.AddCleanup(new([64]byte), keepHeadroom, struct{}{})
}

func growthPercent(live uint64) int {
	// The runtime scales its own floor of 4 MiB by the same percentage.
	const floor = 4 << 20
	return int(max(leastPercent, 100*headroom/max(live, floor)))
}
