// Package keylock gives each key a mutex, which exists only while it is in use.
package keylock

import (
	"context"
	"slices"
	"sync"
)

// Locks is a set of mutexes. The zero value is ready to use.
type Locks[K comparable] struct {
	mu sync.Mutex
	// waiters has an entry for each key that is locked.
	waiters map[K][]chan struct{}
}

// TryLock locks key if it is free.
func (l *Locks[K]) TryLock(key K) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.take(key)
}

// Lock waits for key, in order of arrival. If ctx ends first, it returns ctx's
// error and holds nothing. A key that is free is locked even if ctx has ended.
func (l *Locks[K]) Lock(ctx context.Context, key K) error {
	l.mu.Lock()
	if l.take(key) {
		l.mu.Unlock()
		return nil
	}
	turn := make(chan struct{})
	l.waiters[key] = append(l.waiters[key], turn)
	l.mu.Unlock()
	select {
	case <-turn:
		return nil
	case <-ctx.Done():
		l.leave(key, turn)
		return ctx.Err()
	}
}

// Unlock hands key to its next waiter, or frees it.
func (l *Locks[K]) Unlock(key K) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.handOver(key)
}

// Awaited reports whether anyone is waiting for key.
func (l *Locks[K]) Awaited(key K) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.waiters[key]) > 0
}

func (l *Locks[K]) take(key K) bool {
	if _, locked := l.waiters[key]; locked {
		return false
	}
	if l.waiters == nil {
		l.waiters = map[K][]chan struct{}{}
	}
	l.waiters[key] = nil
	return true
}

func (l *Locks[K]) handOver(key K) {
	queue := l.waiters[key]
	if len(queue) == 0 {
		delete(l.waiters, key)
		return
	}
	close(queue[0])
	l.waiters[key] = queue[1:]
}

// leave gives up a place in the queue, or the key if it has just been handed over.
func (l *Locks[K]) leave(key K, turn chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if i := slices.Index(l.waiters[key], turn); i >= 0 {
		l.waiters[key] = slices.Delete(l.waiters[key], i, i+1)
	} else {
		l.handOver(key)
	}
}
