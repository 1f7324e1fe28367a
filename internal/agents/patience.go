package agents

import "time"

const (
	// DefaultWait is how long a call is held. Most clients give up after 60 s.
	DefaultWait = 30 * time.Second
	// LongestWait is the most time between two progress notifications, or two checks that a held call's key is still good.
	LongestWait = 10 * time.Second
)

// Patience cuts the holding of one call into waits, with a progress notification before each.
type Patience struct {
	beat time.Duration
	// until is zero for a client that waits for as long as it hears of progress.
	until time.Time
}

// NewPatience begins a hold of at most limit, or an endless one.
func NewPatience(limit time.Duration, endless bool) Patience {
	if endless {
		return Patience{beat: min(limit, LongestWait)}
	}
	return Patience{beat: LongestWait, until: time.Now().Add(limit)}
}

// Next gives the length of the next wait, if there is to be one.
func (p Patience) Next() (wait time.Duration, more bool) {
	if p.until.IsZero() {
		return p.beat, true
	}
	left := time.Until(p.until)
	return min(p.beat, left), left > 0
}
