package fair

import (
	"runtime"
	"sync"
	"time"
)

// An account whose slow jobs add up to more than watchedLoad in a heavyWindow has its jobs
// timed by the processor's clock too, and is heavy while they add up to more than heavyLoad by that.
// The wall clock is cheaper to read, but on a busy host it makes anyone's jobs look slow.
const (
	slowJob     = 5 * time.Millisecond
	watchedLoad = 20 * time.Millisecond
	heavyLoad   = 50 * time.Millisecond
	heavyWindow = time.Second
)

// Cost is the time that a job took. Only an account that is watched has processor time.
type Cost struct{ Wall, Processor time.Duration }

// Plus adds two costs.
func (c Cost) Plus(more Cost) Cost { return Cost{c.Wall + more.Wall, c.Processor + more.Processor} }

// Meter finds the accounts, such as tenants, whose jobs have computed a lot lately. The zero value is ready to use.
type Meter struct {
	mu sync.Mutex
	// current and previous hold each account's slow jobs in the window that began at since, and in the one before.
	current, previous map[string]Cost
	since             time.Time
}

// recent is called with the lock held.
func (m *Meter) recent(account string) Cost {
	if sum := m.current[account].Plus(m.previous[account]); sum.Wall > 0 && time.Since(m.since) < 2*heavyWindow {
		return sum
	}
	return Cost{}
}

// Heavy reports whether the account's jobs should take turns.
func (m *Meter) Heavy(account string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.recent(account).Processor > heavyLoad
}

// Stopwatch times part of a job, on one goroutine.
type Stopwatch struct {
	began     time.Time
	isWatched bool
	before    time.Duration
}

// Start must be followed by Stop.
func (m *Meter) Start(account string) Stopwatch {
	m.mu.Lock()
	s := Stopwatch{began: time.Now(), isWatched: m.recent(account).Wall > watchedLoad}
	m.mu.Unlock()
	if s.isWatched {
		runtime.LockOSThread()
		s.before = threadTime()
	}
	return s
}

// Stop returns the time since Start.
func (s Stopwatch) Stop() Cost {
	took := Cost{Wall: time.Since(s.began)}
	if s.isWatched {
		took.Processor = threadTime() - s.before
		runtime.UnlockOSThread()
	}
	return took
}

// Charge counts a job that has ended.
func (m *Meter) Charge(account string, took Cost) {
	if took.Wall < slowJob {
		return
	}
	// A job that was only kept waiting is no burden.
	keptWaiting := took.Processor > 0 && took.Processor < slowJob/2
	m.mu.Lock()
	defer m.mu.Unlock()
	if age := time.Since(m.since); age > heavyWindow {
		if m.previous = nil; age < 2*heavyWindow {
			m.previous = m.current
		}
		m.current, m.since = map[string]Cost{}, time.Now()
	}
	if !keptWaiting {
		m.current[account] = m.current[account].Plus(took)
	} else if m.recent(account).Processor == 0 {
		// It is the host that is busy, and watching would only add to that.
		delete(m.current, account)
		delete(m.previous, account)
	}
}
