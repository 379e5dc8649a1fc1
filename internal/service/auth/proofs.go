package auth

import (
	"context"
	"errors"
	"time"

	"github.com/doorsill/doorsill/internal/service/identity"
	"github.com/doorsill/doorsill/internal/store"
)

var errOtherKey = errors.New("the token is bound to a key that has not signed a DPoP proof")

// possesses checks that a request comes from the holder of the key that its token is bound to, if it is.
func (s *Sentry) possesses(ctx context.Context, door string, shown identity.Shown, key string) error {
	switch {
	case key == "" && shown.Bound:
		return refuse(errors.New("the token came as DPoP, and is not bound to a key"))
	case key == "":
		return nil
	case !shown.Bound:
		return refuse(errors.New("the token is bound to a key, and came as Bearer"))
	}
	trusted, err := s.Trusted(ctx)
	if err != nil {
		return err
	}
	proof, err := trusted.Prove(door, shown, time.Now())
	if err != nil {
		return refuse(err)
	} else if proof.Key != key {
		return refuse(errOtherKey)
	}
	return s.spend(ctx, proof)
}

// spend takes a proof once, on whichever replica. It comes after the check of a token, so that a stranger writes nothing.
func (s *Sentry) spend(ctx context.Context, proof *identity.Proof) error {
	s.pruning.Do(func() {
		// A window's grace is for a transaction that read the clock before this one.
		if err := s.Store.Write(ctx, func(tx *store.Tx) error { tx.ForgetProofs(tx.Now().Add(-identity.ProofWindow)); return nil }); err != nil {
			s.Log.Warn("old DPoP proofs cannot be pruned", "error", err)
		}
	})
	return s.Store.Write(ctx, func(tx *store.Tx) error {
		// The clock that prunes must also be one that judges, or a slow replica would take a forgotten proof.
		if err := proof.Fresh(tx.Now()); err != nil {
			return refuse(err)
		} else if !tx.SpendProof(proof.ID, proof.IssuedAt.Add(identity.ProofWindow)) {
			return refuse(errors.New("the DPoP proof has been used before"))
		}
		return nil
	})
}
