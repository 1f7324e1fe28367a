package agents

import (
	"sync"
	"time"

	"github.com/wophost/wophost/internal/ids"
)

const (
	// DefaultWait is how long a call is held. Most clients give up after 60 s.
	DefaultWait = 30 * time.Second
	// LongestWait is the most time between two progress notifications, or two checks that a held call's key is still good.
	LongestWait = 10 * time.Second
)

// Hold is one request of an agent's that stays open while its call waits.
type Hold struct {
	Limit time.Duration
	// HearsProgress lifts the limit, for a client that waits as long as it is told of progress.
	HearsProgress bool
	// Wait tells the client of progress, and gives the call's status once that changes or wait has passed. Beats count from 1.
	Wait func(beat int, status Status, wait time.Duration) (Status, error)
	// CanAnswer, if set, ends the hold for a call that still waits.
	CanAnswer func(Status) bool
	// Abandoned reports whether the agent has hung up.
	Abandoned func() bool
	Withdraw  func(Withdrawal)
}

// Holds counts the holds of each call, so that one that gives up does not withdraw another's.
type Holds struct {
	mu     sync.Mutex
	counts map[ids.Bound]int
}

// Keep waits until there is something to tell the agent, and returns the last
// status that it saw. The last of a call's holds withdraws it if its agent hangs up.
func (h *Holds) Keep(hold Hold, status Status) (Status, error) {
	began := time.Now()
	h.count(status.RunID, +1)
	status, err := hold.wait(status)
	if h.count(status.RunID, -1) == 0 && hold.Abandoned() {
		hold.Withdraw(Withdrawal{MayReturn: time.Since(began) > hold.Limit})
	}
	return status, err
}

func (h *Holds) count(id ids.Bound, change int) int {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.counts == nil {
		h.counts = map[ids.Bound]int{}
	}
	if h.counts[id] += change; h.counts[id] == 0 {
		delete(h.counts, id)
	}
	return h.counts[id]
}

func (hold Hold) wait(status Status) (Status, error) {
	endless, until := hold.HearsProgress && !status.Impatient, time.Now().Add(hold.Limit)
	for beat := 1; status.State == Waiting && (hold.CanAnswer == nil || !hold.CanAnswer(status)); beat++ {
		left := hold.Limit
		if !endless {
			if left = time.Until(until); left <= 0 {
				break
			}
		}
		next, err := hold.Wait(beat, status, min(left, LongestWait))
		if err != nil {
			return status, err
		}
		status = next
	}
	return status, nil
}
