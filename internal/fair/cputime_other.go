//go:build !(linux || darwin || freebsd)

package fair

import "time"

var processStarted = time.Now()

// threadTime is the wall clock where a thread's own is missing, or too coarse for short work.
func threadTime() time.Duration { return time.Since(processStarted) }
