//go:build !(linux || darwin || freebsd)

package runs

import "time"

var processStarted = time.Now()

// threadTime is the wall clock where a thread's own is missing, or too coarse to time a commit.
func threadTime() time.Duration { return time.Since(processStarted) }
