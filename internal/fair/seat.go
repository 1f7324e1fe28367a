package fair

import "context"

// Seat is one unit of a pool, held by work that learns only later whose it is.
// It belongs to one goroutine.
type Seat struct {
	pool    *Pool
	account string
	// prefix keeps the accounts that the seat moves to apart from the pool's others.
	prefix string
}

// TrySeat takes one unit for an account that work without a tenant shares.
func (p *Pool) TrySeat(account string) (*Seat, bool) {
	if !p.TryAcquire(account, 1) {
		return nil, false
	}
	return &Seat{pool: p, account: account, prefix: account + "/"}, true
}

// Account names whose share the seat now counts against.
func (s *Seat) Account() string { return s.account }

// Release gives the seat back.
func (s *Seat) Release() { s.pool.Release(s.account, 1) }

type seatKey struct{}

// WithSeat lets MoveSeat find the seat.
func WithSeat(ctx context.Context, s *Seat) context.Context {
	return context.WithValue(ctx, seatKey{}, s)
}

// MoveSeat counts the seat of ctx, if it has one, against the tenant from now on.
// It reports false, and moves nothing, if the tenant has used up its share.
func MoveSeat(ctx context.Context, tenant string) bool {
	s, _ := ctx.Value(seatKey{}).(*Seat)
	if s == nil || s.account == s.prefix+tenant {
		return true
	}
	if !s.pool.TryAcquire(s.prefix+tenant, 1) {
		return false
	}
	s.Release()
	s.account = s.prefix + tenant
	return true
}
