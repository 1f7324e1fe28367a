package store

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/wophost/wophost/internal/fair"
)

// Watch receives a topic's wake-ups. They cut latency and promise nothing: one
// from a host that dies is lost, so a watcher calls Expect, or looks by itself now and then.
type Watch struct {
	// C holds a value if the topic was signalled since it was last received from.
	C <-chan struct{}

	wake          chan struct{}
	tenant, topic string
	db            *DB
	expected      atomic.Pointer[expectation]
	missed        atomic.Bool
}

type signals struct {
	mu      sync.Mutex
	watches map[string]map[*Watch]struct{}
	// crowds has the topics that wakeCrowd is at work on, and whether each was signalled since its round began.
	crowds map[string]bool
}

// Watch subscribes to a topic. Watch first and read second, or a change between the two is missed.
func (db *DB) Watch(topic string) *Watch { return db.WatchFor("", topic) }

// WatchFor is Watch for a topic of one tenant's, which may have thousands of watchers.
func (db *DB) WatchFor(tenant, topic string) *Watch {
	s := &db.signals
	wake := make(chan struct{}, 1)
	watch := &Watch{C: wake, wake: wake, tenant: tenant, topic: topic, db: db}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.watches == nil {
		s.watches, s.crowds = map[string]map[*Watch]struct{}{}, map[string]bool{}
	}
	if s.watches[topic] == nil {
		s.watches[topic] = map[*Watch]struct{}{}
	}
	s.watches[topic][watch] = struct{}{}
	return watch
}

// Close ends the subscription.
func (w *Watch) Close() {
	s := &w.db.signals
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.watches[w.topic], w)
	if len(s.watches[w.topic]) == 0 {
		delete(s.watches, w.topic)
	}
}

// Signal wakes the topic's watchers on every host. A topic has no spaces.
func (db *DB) Signal(topic string) {
	db.signals.wake(topic)
	if db.Shared() {
		db.postgres.tellPeers(topic)
	}
}

func (s *signals) wake(topic string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.wakeLocked(topic)
}

func (s *signals) wakeAll() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for topic := range s.watches {
		s.wakeLocked(topic)
	}
}

const (
	// crowdSize is how many of a topic's watchers are woken at once.
	crowdSize = 16
	// timePerWatcher is about what one takes of a processor to read an event and send it.
	timePerWatcher = 50 * time.Microsecond
)

func (s *signals) wakeLocked(topic string) {
	watches := s.watches[topic]
	if len(watches) <= crowdSize {
		for watch := range watches {
			watch.signal()
		}
		return
	}
	if _, isWaking := s.crowds[topic]; !isWaking {
		go s.wakeCrowd(topic)
	}
	s.crowds[topic] = true
}

// wakeCrowd keeps a topic's many watchers from delaying the commit that signals them.
// While tenants compete it wakes a few in each of their tenant's turns at a processor, since
// every other request would wait behind them all. The signals that come meanwhile make one more round.
func (s *signals) wakeCrowd(topic string) {
	for crowd := s.nextRound(topic); len(crowd) > 0; crowd = s.nextRound(topic) {
		for some := range slices.Chunk(crowd, crowdSize) {
			if first := some[0]; first.db.Contended() {
				_ = fair.Reserve(context.Background(), first.tenant, time.Duration(len(some))*timePerWatcher) // that context never ends
			}
			for _, watch := range some {
				watch.signal()
			}
		}
	}
}

func (s *signals) nextRound(topic string) []*Watch {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.crowds[topic] || len(s.watches[topic]) == 0 {
		delete(s.crowds, topic)
		return nil
	}
	s.crowds[topic] = false
	return slices.Collect(maps.Keys(s.watches[topic]))
}

func (w *Watch) signal() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}
