package auth

import (
	"context"
	"time"

	"github.com/doorsill/doorsill/internal/service/auth/verify"
	"github.com/doorsill/doorsill/internal/store"
)

var errWrongProofKey = rejectf("the token is bound to a key that has not signed a DPoP proof")

// checkProofOfPossession checks that the request has a DPoP proof signed by the key with the given
// thumbprint. An empty key means a bearer token, which must not be sent with the DPoP scheme.
func (a *Authenticator) checkProofOfPossession(ctx context.Context, door string, creds verify.Credentials, key string) error {
	switch {
	case key == "" && creds.DPoPScheme:
		return rejectf("the token was sent as DPoP, but is not bound to a key")
	case key == "":
		return nil
	case !creds.DPoPScheme:
		return rejectf("the token is bound to a key, but was sent as Bearer")
	}
	verifier, err := a.verifier(ctx)
	if err != nil {
		return err
	}
	proof, err := verifier.VerifyProof(door, creds, time.Now())
	if err != nil {
		return credentialError{err}
	}
	if proof.Key != key {
		return errWrongProofKey
	}
	return a.consumeProof(ctx, proof)
}

// consumeProof prevents replay: it succeeds once for each proof, across all replicas. Call it only
// after validating the token, so that an unauthenticated caller cannot cause a write.
func (a *Authenticator) consumeProof(ctx context.Context, proof *verify.Proof) error {
	a.pruneProofs.Do(func() {
		err := a.store.Write(ctx, func(tx *store.WriteTx) error {
			// The extra ProofMaxAge covers transactions that read the clock before this one.
			tx.DeleteExpiredProofs(tx.Now().Add(-verify.ProofMaxAge))
			return nil
		})
		if err != nil {
			a.log.Warn("cannot delete expired DPoP proofs", "error", err)
		}
	})
	return a.store.Write(ctx, func(tx *store.WriteTx) error {
		// Check again by the database's clock, which pruning uses. Otherwise a replica with a
		// slow clock would accept a proof that was used and has been pruned.
		if err := proof.CheckFresh(tx.Now()); err != nil {
			return credentialError{err}
		}
		unused, err := tx.UseProof(proof.ID, proof.IssuedAt.Add(verify.ProofMaxAge))
		if err == nil && !unused {
			return rejectf("the DPoP proof has been used before")
		}
		return err
	})
}
