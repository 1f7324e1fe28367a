package runs

import "sync"

// familyLocks makes this host's commands on a run and its descendants take
// turns. Between hosts, the compare-and-swap does that.
type familyLocks struct {
	mu   sync.Mutex
	held map[int64]*familyLock
}

type familyLock struct {
	sync.Mutex
	users int
}

func (l *familyLocks) lock(root int64) (unlock func()) {
	l.mu.Lock()
	family := l.held[root]
	if family == nil {
		family = &familyLock{}
		l.held[root] = family
	}
	family.users++
	l.mu.Unlock()

	family.Lock()
	return func() {
		family.Unlock()
		l.mu.Lock()
		defer l.mu.Unlock()
		if family.users--; family.users == 0 {
			delete(l.held, root)
		}
	}
}
