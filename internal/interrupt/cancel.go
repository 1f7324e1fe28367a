package interrupt

import (
	"context"

	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/store"
)

// CancelAll closes a run's open interrupts from their rows alone. It is for a run whose log cannot be read.
func (s *Service) CancelAll(ctx context.Context, w *store.Write, run ids.Bound) error {
	open, err := store.Collect(ctx, s.db, store.Column[int64], `SELECT id FROM interrupts WHERE run = $1 AND outcome = 'pending'`, run.Key())
	if err != nil || len(open) == 0 {
		return err
	}
	keys := store.KeyList(open)
	w.Exec(`UPDATE interrupts SET outcome = $2, closed = $3, callback = NULL WHERE id IN {keys}($1){/keys}`,
		keys, string(gate.Cancelled), s.db.Now().UnixMilli())
	w.Exec(`DELETE FROM interrupt_refs WHERE tenant = $2 AND interrupt IN {keys}($1){/keys}`, keys, run.Tenant)
	for _, key := range open {
		w.Signal(changedTopic(key))
		// The notices of further gates end as their turn comes to be sent.
		if !w.Full() {
			s.outbox.WithdrawCrowd(w, key)
			if err := s.outbox.WeighWithdrawal(ctx, w, key); err != nil {
				return err
			}
		}
	}
	return nil
}
