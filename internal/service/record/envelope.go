package record

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"slices"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/store"
)

func errNotOnRecord(id string) error {
	return kernel.NotFoundf("nothing is on record under %.60q; a candidate that made or joined an intent is under that intent's id", id)
}

// loadEnvelope returns the envelope of an entry, and the log entries that it was built from: the entry's own, and those
// that issued and revoked its grant. An entry outside the scope is reported as not found.
func loadEnvelope(tx *store.ReadTx, scope kernel.ReadScope, id string) (*evidence.Envelope, []evidence.Entry, error) {
	readable, err := tx.CanRead(scope, id)
	if err != nil {
		return nil, nil, err
	}
	if !readable {
		return nil, nil, errNotOnRecord(id)
	}
	entries, err := tx.LogEntriesOf(id)
	if err != nil {
		return nil, nil, err
	}
	// The first event is enough to name the grant.
	envelope, err := evidence.NewEnvelope(id, entries[:min(len(entries), 1)])
	if errors.Is(err, evidence.ErrNoStory) {
		return nil, nil, errNotOnRecord(id)
	}
	if err != nil {
		return nil, nil, err
	}
	ofGrant, err := tx.LogEntriesOf(envelope.Authority.Grant)
	if err != nil {
		return nil, nil, err
	}
	entries = append(entries, slices.DeleteFunc(ofGrant, func(entry evidence.Entry) bool {
		e, _ := evidence.ParseEvent(entry.Event)
		return e.Type != evidence.GrantIssued && e.Type != evidence.GrantRevoked
	})...)
	slices.SortFunc(entries, func(a, b evidence.Entry) int { return cmp.Compare(a.Position, b.Position) })
	envelope, err = evidence.NewEnvelope(id, entries)
	return envelope, entries, err
}

// Envelope returns everything in the record about an intent or another entry, as one document.
func (s *Service) Envelope(ctx context.Context, p api.Person, id string) (envelope *evidence.Envelope, err error) {
	if err := s.Seal(ctx); err != nil {
		return nil, err
	}
	err = s.store.Read(ctx, func(tx *store.ReadTx) error {
		envelope, _, err = loadEnvelope(tx, s.releases.ReadScope(p), id)
		return err
	})
	return envelope, err
}

// Receipts returns a file that can be verified offline: an intent's events with their inclusion proofs, its receipts,
// and a signature over both.
func (s *Service) Receipts(ctx context.Context, p api.Person, id string) ([]byte, error) {
	var lines bytes.Buffer
	err := s.withSealedLog(ctx, func(tx *store.ReadTx, signed string) error {
		envelope, entries, err := loadEnvelope(tx, s.releases.ReadScope(p), id)
		if err != nil {
			return err
		}
		lines.Reset()
		size, err := tx.LogSize()
		if err != nil {
			return err
		}
		for _, entry := range entries {
			entry.Proof, err = tlog.ProveRecord(size, entry.Position, tx)
			if err != nil {
				return err
			}
			lines.Write(entry.Line())
		}
		for _, receipt := range envelope.Receipts() {
			lines.Write(receipt.Line())
		}
		seal, err := s.keys().SignNote(s.store.Origin(), evidence.SealText(id, sha256.Sum256(lines.Bytes())))
		lines.Write(evidence.LastLine(signed, seal))
		return err
	})
	return lines.Bytes(), err
}
