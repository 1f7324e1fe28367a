package effects

import (
	"context"
	"fmt"

	"github.com/wophost/wophost/internal/fair"
)

// One process makes this many calls at once, and no tenant gets more than its share.
const (
	HostSlots   = 1024
	TenantSlots = 256
)

// A call keeps several copies of its request and of its response, so large ones also share a budget of each.
const (
	// The slots alone bound the small ones. A response that trickles in keeps its room all the while, so fewer of those need any.
	smallRequest  = 32 << 10
	smallResponse = 128 << 10
	// tenantRoom is half of the host's.
	tenantRoom = 16 << 20
	// assuredRoom is each tenant's whatever others hold. No response counts as more.
	assuredRoom = 4 << 20
)

func newRoom() *fair.Pool {
	return fair.NewPool(fair.Limits{Size: 2 * tenantRoom, PerTenant: tenantRoom, Assured: assuredRoom})
}

// Slot is the memory that one call may take. A call waits for its request's before it
// begins, and for its response's later, so none waits for another that waits for it.
type Slot struct {
	tenant            string
	request, response fair.Hold
}

func (r *Runner) newSlot(tenant string) *Slot {
	return &Slot{tenant: tenant, request: r.requests.Hold(tenant, smallRequest), response: r.responses.Hold(tenant, smallResponse)}
}

func (s *Slot) release() {
	s.request.Release()
	s.response.Release()
}

// noRoom is the size of a request that must wait.
type noRoom int64

func (n noRoom) Error() string {
	return fmt.Sprintf("a request of %d bytes must wait for memory", int64(n))
}

// Admit fails if there is no room now for a request of that size. BeginCall returns that error, and commits nothing.
func (s *Slot) Admit(bytes int64) error {
	if !s.request.Try(bytes) {
		return noRoom(bytes)
	}
	return nil
}

func (s *Slot) awaitResponse(ctx context.Context, bytes int64) error {
	return s.response.Await(ctx, min(bytes, assuredRoom))
}

// TrySlot returns nil unless a call with a request of that size can start now.
// The slot must be given to Begin, or to GiveBack.
func (r *Runner) TrySlot(tenant string, bytes int64) *Slot {
	r.closing.RLock()
	defer r.closing.RUnlock()
	if r.closed || !r.Queue.TryWorker(tenant) {
		return nil
	}
	slot := r.newSlot(tenant)
	if slot.Admit(bytes) != nil {
		r.GiveBack(slot)
		return nil
	}
	return slot
}

// GiveBack frees a slot from TrySlot.
func (r *Runner) GiveBack(slot *Slot) {
	slot.release()
	r.Queue.Done(slot.tenant)
}
