package main

import (
	"os"
	"runtime"
)

// addSpareThread lets Go run one goroutine more than there are processors. With every one of its
// own busy, Go looks at the network and changes goroutines only every 10 ms, and every write waits
// for the writer to get its turn. The kernel runs a thread that wakes far sooner.
// More would be worse: the collector marks on each that is idle, and crowds out the rest.
func addSpareThread() {
	// Under a container's quota, or an operator's GOMAXPROCS, another thread would overrun it.
	if processors := runtime.GOMAXPROCS(0); processors == runtime.NumCPU() && os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(processors + 1)
	}
}
