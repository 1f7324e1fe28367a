package fair

import (
	"context"
	"slices"
	"time"
)

// Hold is what one piece of work has of a pool of bytes. It belongs to one goroutine at a time.
type Hold struct {
	pool   *Pool
	tenant string
	// free is what the work may keep without the pool, because something else bounds how many such there are.
	free  int64
	bytes int64
}

// Hold returns a hold on nothing yet, for work that needs the pool only for more than free bytes.
func (p *Pool) Hold(tenant string, free int64) Hold { return Hold{pool: p, tenant: tenant, free: free} }

// Fits reports whether the work may keep that many bytes.
func (h *Hold) Fits(bytes int64) bool { return bytes <= max(h.bytes, h.free) }

// IsEmpty reports whether it has nothing of the pool.
func (h *Hold) IsEmpty() bool { return h.bytes == 0 }

// Try makes bytes fit if that needs no wait. Otherwise it holds nothing.
func (h *Hold) Try(bytes int64) bool {
	if h.Fits(bytes) {
		return true
	}
	if h.Release(); h.pool.TryAcquire(h.tenant, bytes) {
		h.bytes = bytes
	}
	return !h.IsEmpty()
}

// Await makes bytes fit. It lets go of what is held before it waits, so that two holders never wait for each other.
func (h *Hold) Await(ctx context.Context, bytes int64) error {
	if h.Try(bytes) {
		return nil
	}
	err := h.pool.Acquire(ctx, h.tenant, bytes)
	if err == nil {
		h.bytes = bytes
	}
	return err
}

// AwaitWithin is Await that gives up after patience, and then returns late.
func (h *Hold) AwaitWithin(ctx context.Context, bytes int64, patience time.Duration, late error) error {
	if h.Try(bytes) {
		return nil
	}
	err := h.pool.AcquireWithin(ctx, h.tenant, bytes, patience, late)
	if err == nil {
		h.bytes = bytes
	}
	return err
}

// IsWanted reports whether it has something of the pool while more of its tenant's work waits.
func (h *Hold) IsWanted() bool { return !h.IsEmpty() && slices.Contains(h.pool.Waiting(), h.tenant) }

// Release gives back what is held. It may be called again.
func (h *Hold) Release() {
	if !h.IsEmpty() {
		h.pool.Release(h.tenant, min(h.bytes, h.pool.largest))
		h.bytes = 0
	}
}
