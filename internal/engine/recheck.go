package engine

import (
	"context"

	"github.com/doorsill/doorsill/internal/engine/outbound"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/store"
)

// recheck reads back the finished intent that the candidate would join, if the kernel wants that.
func (s *submission) recheck(ctx context.Context, facts kernel.Facts) error {
	finished := s.candidate.NeedsJoinCheck(facts)
	if finished == nil {
		return nil
	}
	under, err := s.ActionFor(ctx, finished)
	if err != nil {
		return err
	}
	var later kernel.LaterChanges
	err = s.withDBSlot(ctx, func() error {
		return s.Store.Read(ctx, func(tx *store.Tx) error {
			later = tx.LaterChanges(finished)
			return nil
		})
	})
	if err != nil {
		return err
	}
	call, crowded := s.ProposalCaller(ctx, under)
	s.recheckResult = outbound.Run(s.candidate.CheckJoin(finished, under.Contract, later, facts.Now), call).Result()
	return crowded()
}

// stopEarlierIfStale stops the consequence's waiting intent if it can no longer pass the gate, so that it does not capture the candidate.
func (s *submission) stopEarlierIfStale(ctx context.Context, facts kernel.Facts) (bool, error) {
	waiting := s.candidate.WaitingDuplicate(facts)
	if waiting == nil {
		return false, nil
	}
	found, err := s.stopIfStale(ctx, waiting.ID, staleReadTimeout)
	return found.Stopped, err
}
