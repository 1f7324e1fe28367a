package interrupt

import (
	"cmp"
	"context"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/store"
)

// Latest returns the newest open interrupt of any of the runs, or else the one that closed last.
func (s *Service) Latest(ctx context.Context, caller auth.Principal, runKeys []int64) (View, error) {
	latest, err := store.Collect(ctx, s.db, store.Column[int64], `SELECT id FROM interrupts WHERE run IN {keys}($1){/keys}
		ORDER BY outcome = 'pending' DESC, closed DESC, id DESC LIMIT 1`, store.KeyList(runKeys))
	if err != nil || len(latest) == 0 {
		return View{}, cmp.Or(err, notFound())
	}
	r, err := s.loadByKey(ctx, latest[0])
	if err != nil {
		return View{}, err
	}
	return s.Get(ctx, caller, r.ID, 0)
}
