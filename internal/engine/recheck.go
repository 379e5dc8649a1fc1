package engine

import (
	"context"

	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/store"
)

// recheck reads back the finished intent that the candidate would join, if the kernel wants that.
func (s *submission) recheck(ctx context.Context, facts kernel.Facts) error {
	finished := s.candidate.WantsRecheck(facts)
	if finished == nil {
		return nil
	}
	under, err := s.Under(ctx, finished)
	if err != nil {
		return err
	}
	var later kernel.LaterChanges
	err = s.inTurn(ctx, func() error {
		return s.Store.View(ctx, func(tx *store.Tx) error {
			later = tx.LaterChanges(finished)
			return nil
		})
	})
	if err != nil {
		return err
	}
	call, crowded := s.Newcomer(ctx, under)
	s.rechecked = s.candidate.Recheck(finished, under.Contract, later, call, facts.Now)
	return crowded()
}

// stopEarlierIfStale stops the consequence's waiting intent if it can no longer pass the gate, so that it does not capture the candidate.
func (s *submission) stopEarlierIfStale(ctx context.Context, facts kernel.Facts) (bool, error) {
	waiting := s.candidate.MeetsWaiting(facts)
	if waiting == nil {
		return false, nil
	}
	found, err := s.stopIfStale(ctx, waiting.ID, staleReadTimeout)
	return found.Stopped, err
}
