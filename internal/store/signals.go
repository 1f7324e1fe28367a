package store

import "sync"

// Watch receives a topic's wake-ups. They cut latency and promise nothing: one
// from a host that dies is lost, so a watcher also looks by itself now and then.
type Watch struct {
	// C holds a value if the topic was signalled since it was last received from.
	C <-chan struct{}

	wake    chan struct{}
	topic   string
	signals *signals
}

type signals struct {
	mu      sync.Mutex
	watches map[string]map[*Watch]struct{}
}

// Watch subscribes to a topic. Watch first and read second, or a change between the two is missed.
func (db *DB) Watch(topic string) *Watch {
	s := &db.signals
	wake := make(chan struct{}, 1)
	watch := &Watch{C: wake, wake: wake, topic: topic, signals: s}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.watches == nil {
		s.watches = map[string]map[*Watch]struct{}{}
	}
	if s.watches[topic] == nil {
		s.watches[topic] = map[*Watch]struct{}{}
	}
	s.watches[topic][watch] = struct{}{}
	return watch
}

// Close ends the subscription.
func (w *Watch) Close() {
	s := w.signals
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
	wakeEach(s.watches[topic])
}

func (s *signals) wakeAll() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, watches := range s.watches {
		wakeEach(watches)
	}
}

func wakeEach(watches map[*Watch]struct{}) {
	for watch := range watches {
		watch.Wake()
	}
}

// Wake signals this watch alone.
func (w *Watch) Wake() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}
