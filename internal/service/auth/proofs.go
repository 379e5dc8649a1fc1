package auth

import (
	"context"
	"errors"
	"time"

	"github.com/doorsill/doorsill/internal/service/auth/verify"
	"github.com/doorsill/doorsill/internal/store"
)

var errWrongProofKey = errors.New("the token is bound to a key that has not signed a DPoP proof")

// checkProofOfPossession checks that a request comes from the holder of the key that its token is bound to, if it is.
func (s *Authenticator) checkProofOfPossession(ctx context.Context, door string, shown verify.Credentials, key string) error {
	switch {
	case key == "" && shown.DPoPScheme:
		return rejectCredential(errors.New("the token came as DPoP, and is not bound to a key"))
	case key == "":
		return nil
	case !shown.DPoPScheme:
		return rejectCredential(errors.New("the token is bound to a key, and came as Bearer"))
	}
	trusted, err := s.IdentityConfig(ctx)
	if err != nil {
		return err
	}
	proof, err := trusted.VerifyProof(door, shown, time.Now())
	if err != nil {
		return rejectCredential(err)
	} else if proof.Key != key {
		return rejectCredential(errWrongProofKey)
	}
	return s.consumeProof(ctx, proof)
}

// consumeProof takes a proof once, on whichever replica. It comes after the check of a token, so that a stranger writes nothing.
func (s *Authenticator) consumeProof(ctx context.Context, proof *verify.Proof) error {
	s.pruneProofs.Do(func() {
		// A window's grace is for a transaction that read the clock before this one.
		if err := s.store.Write(ctx, func(tx *store.Tx) error { tx.DeleteExpiredProofs(tx.Now().Add(-verify.ProofMaxAge)); return nil }); err != nil {
			s.log.Warn("old DPoP proofs cannot be pruned", "error", err)
		}
	})
	return s.store.Write(ctx, func(tx *store.Tx) error {
		// The clock that prunes must also be one that judges, or a slow replica would take a forgotten proof.
		if err := proof.CheckFresh(tx.Now()); err != nil {
			return rejectCredential(err)
		} else if !tx.UseProof(proof.ID, proof.IssuedAt.Add(verify.ProofMaxAge)) {
			return rejectCredential(errors.New("the DPoP proof has been used before"))
		}
		return nil
	})
}
