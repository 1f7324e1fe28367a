package machine

import "time"

// What discovery advertises.
const (
	EngineVersion         = 1
	EventLogSchemaVersion = 3
	MaxNodeExecutions     = 10_000
	// MaxRunDuration bounds the time that counts toward settings.timeout.
	MaxRunDuration = 366 * 24 * time.Hour
	// MaxResultBytes bounds a result that is posted later. It leaves room for the call's other outputs.
	MaxResultBytes = 768 << 10
	// MaxHistoryEntryBytes bounds the outputs in one round of a loopback's history.
	MaxHistoryEntryBytes = 64 << 10
)

// What a root run and all its descendants may use between them.
const (
	MaxFamilyRuns       = 20_000
	MaxFamilyExecutions = 200_000
	MaxFamilyLogBytes   = 1 << 30
)

const (
	maxOutputBytes = 1 << 20
	// maxRunOutputBytes bounds run.completed, which is one event, and so one write and one delivery.
	maxRunOutputBytes = 8 << 20
	maxLogBytes       = 64 << 20
	maxChildDepth     = 8
	// maxLostAttempts ends an effect that takes its host down each time.
	maxLostAttempts = 25
)
