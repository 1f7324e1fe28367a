package tenants

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/store"
)

const (
	meterFreshFor   = 100 * time.Millisecond
	meterRestFactor = 10
	// meterPatience is how long a request waits for a measurement that decides it.
	meterPatience = 500 * time.Millisecond
	// Beside other hosts, one takes this fraction of what was free before it measures again.
	unmeasuredShare = 16
	quotaRetry      = 5 * time.Second
)

type meterKey struct {
	tenant   string
	resource Resource
}

// meter estimates what a tenant holds without a query: the last measurement,
// plus what this host has added that the measurement cannot have seen. What has
// been freed since is left out, so a refusal first waits for a new measurement.
type meter struct {
	sampler[reading]
	// isShared says that other hosts may be adding too.
	isShared bool
	// Both only grow. They differ by what is being written just now.
	reserved, written atomic.Int64
}

type reading struct {
	held int64
	// writtenBefore is the meter's written as the measurement began.
	writtenBefore int64
}

func newMeter(lifetime context.Context, isShared bool, count func(context.Context) (int64, error)) *meter {
	m := &meter{isShared: isShared, sampler: sampler[reading]{lifetime: lifetime, restFactor: meterRestFactor, freshFor: meterFreshFor}}
	m.measure = func(ctx context.Context) (r reading, err error) {
		r.writtenBefore = m.written.Load()
		r.held, err = count(ctx)
		return r, err
	}
	return m
}

func (s *Service) meterOf(tenant string, resource Resource) *meter {
	key := meterKey{tenant, resource}
	found, ok := s.meters.Load(key)
	if !ok {
		found, _ = s.meters.LoadOrStore(key, newMeter(s.running, s.DB.Shared(), func(ctx context.Context) (int64, error) {
			return s.measure(ctx, tenant, resource)
		}))
	}
	return found.(*meter)
}

// reserve adds amount, if the tenant holds less than its quota.
func (m *meter) reserve(ctx context.Context, amount, quota int64) (held int64, fits bool) {
	// Steady use renews a value as it goes stale. After a pause, other hosts may have added anything.
	if last, isRecent := m.latest(time.Second); isRecent {
		allowed := quota
		if m.isShared && amount > 0 {
			allowed = last.held + (quota-last.held)/unmeasuredShare
		}
		if held, fits = m.reserveOn(last, amount, allowed); fits {
			return held, true
		}
	}
	return m.reserveOn(m.await(ctx, meterPatience), amount, quota)
}

func (m *meter) reserveOn(last reading, amount, quota int64) (held int64, fits bool) {
	for {
		reserved := m.reserved.Load()
		if held = last.held + reserved - last.writtenBefore; held >= quota {
			return held, false
		}
		if m.reserved.CompareAndSwap(reserved, reserved+amount) {
			return held, true
		}
	}
}

// AdmitRun refuses a new run of a tenant that is at any quota. Otherwise the
// caller must call done, unless it is nil, once the run is stored or never will be.
func (s *Service) AdmitRun(ctx context.Context, tenant string) (done func(), err error) {
	if err := s.CheckStorage(ctx, tenant); err != nil {
		return nil, err
	}
	if _, err := s.reserve(ctx, tenant, Backlog, 0); err != nil {
		return nil, err
	}
	return s.reserve(ctx, tenant, OpenRuns, 1)
}

// CheckStorage refuses to store more for a tenant that is at its quota of bytes.
func (s *Service) CheckStorage(ctx context.Context, tenant string) error {
	_, err := s.reserve(ctx, tenant, StoredBytes, 0)
	return err
}

func (s *Service) reserve(ctx context.Context, tenant string, resource Resource, amount int64) (done func(), err error) {
	quotas := s.controlOf(tenant).quotas
	quota := *quotas.Of(resource)
	if quota == 0 {
		return nil, nil
	}
	m := s.meterOf(tenant, resource)
	if held, fits := m.reserve(ctx, amount, quota); !fits {
		if s.OnRefusal != nil {
			s.OnRefusal(resource)
		}
		return nil, overQuota(tenant, resource, held, quota)
	}
	return func() { m.written.Add(amount) }, nil
}

// Stored counts the bytes that w adds once it is committed, since a large tenant is measured seldom.
func (s *Service) Stored(w *store.Write, tenant string, size int) {
	if s.controlOf(tenant).quotas.StoredBytes == 0 {
		return
	}
	m := s.meterOf(tenant, StoredBytes)
	w.AfterCommit(func() {
		m.reserved.Add(int64(size))
		m.written.Add(int64(size))
	})
}

func overQuota(tenant string, resource Resource, held, quota int64) error {
	var state, remedy string
	switch resource {
	case OpenRuns:
		state, remedy = "its open runs", "finish or cancel some"
	case StoredBytes:
		state, remedy = "its stored bytes", "wait for old runs to be pruned"
	case Backlog:
		state, remedy = "its undelivered messages", "mend or delete the subscriptions that are behind"
	}
	return &fault.Error{
		Code: fault.RateLimited, RetryAfter: quotaRetry, Details: fault.Details{Limit: quota},
		Message: fmt.Sprintf("the tenant %s is at the quota for %s (%s of %s); %s, or ask the host's operator to raise it",
			tenant, state, resource.Format(held), resource.Format(quota), remedy),
	}
}

// Format writes an amount of the resource for a person.
func (r Resource) Format(amount int64) string {
	if r == StoredBytes {
		return humanize.IBytes(uint64(amount))
	}
	return humanize.Comma(amount)
}
