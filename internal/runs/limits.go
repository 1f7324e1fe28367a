package runs

import "time"

// What discovery advertises.
const (
	EngineVersion         = 1
	EventLogSchemaVersion = 3
	MaxNodeExecutions     = 10_000
	// MaxRunDuration bounds the time that counts toward settings.timeout.
	MaxRunDuration = 366 * 24 * time.Hour
	MaxPageSize    = 100
	// MaxHistoryEntryBytes bounds the outputs in one round of a loopback's history.
	MaxHistoryEntryBytes = 64 << 10
	MaxBulkCancel        = 100
)

const (
	maxOutputBytes = 1 << 20
	maxLogBytes    = 64 << 20
	maxChildDepth  = 8
	// maxLostAttempts ends an effect that takes its host down each time.
	maxLostAttempts = 25
)

// One commit runs nodes until it reaches any of these, so that a long graph
// cannot hold up the writer or a cancel. A timer continues the run.
const (
	sliceSteps = 512
	sliceBytes = 1 << 20
	sliceTime  = 20 * time.Millisecond
	// sliceFanOut bounds the steps times the subscriptions that hear of each.
	sliceFanOut = 1024
)

// lease is how long a claimed timer or an effect stays with a host that has gone quiet.
const (
	lease      = 10 * time.Second
	renewEvery = 3 * time.Second
)
