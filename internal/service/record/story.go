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

// Search is one page of stories, and the cursor of the next.
func (k *Service) Search(ctx context.Context, p api.Person, search api.Search, cursor int64, limit int) (page []api.Story, next int64, err error) {
	var stories []*api.Story
	err = k.store.Read(ctx, func(tx *store.ReadTx) (err error) {
		stories, next, err = tx.Search(store.Query{Search: search, Scope: new(k.releases.ReadScope(p))}, cursor, limit)
		return err
	})
	for _, s := range stories {
		page = append(page, *s)
	}
	return page, next, err
}

func errNotOnRecord(id string) error {
	return kernel.NotFoundf("nothing is on record under %.60q; a candidate that made or joined an intent is under that intent's id", id)
}

// loadEnvelope is the entries of a subject, with those that issued and revoked its grant.
func loadEnvelope(tx *store.ReadTx, v kernel.ReadScope, id string) (*evidence.Envelope, []evidence.Entry, error) {
	readable, err := tx.CanRead(v, id)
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
	envelope, err := evidence.NewEnvelope(id, entries[:min(len(entries), 1)])
	if errors.Is(err, evidence.ErrNoStory) {
		return nil, nil, errNotOnRecord(id)
	} else if err != nil {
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

// Envelope is an intent as one document.
func (k *Service) Envelope(ctx context.Context, p api.Person, id string) (envelope *evidence.Envelope, err error) {
	if err := k.Seal(ctx); err != nil {
		return nil, err
	}
	err = k.store.Read(ctx, func(tx *store.ReadTx) error {
		envelope, _, err = loadEnvelope(tx, k.releases.ReadScope(p), id)
		return err
	})
	return envelope, err
}

// Receipts is an intent's events with their proofs, its receipts, and a seal over both.
func (k *Service) Receipts(ctx context.Context, p api.Person, id string) ([]byte, error) {
	var lines bytes.Buffer
	err := k.withSealedLog(ctx, func(tx *store.ReadTx, signed string) error {
		envelope, entries, err := loadEnvelope(tx, k.releases.ReadScope(p), id)
		if err != nil {
			return err
		}
		lines.Reset()
		size, err := tx.LogSize()
		if err != nil {
			return err
		}
		for _, entry := range entries {
			if entry.Proof, err = tlog.ProveRecord(size, entry.Position, tx); err != nil {
				return err
			}
			lines.Write(entry.Line())
		}
		for _, receipt := range envelope.Receipts() {
			lines.Write(receipt.Line())
		}
		seal, err := k.keys().SignNote(k.store.Origin(), evidence.SealText(id, sha256.Sum256(lines.Bytes())))
		lines.Write(evidence.LastLine(signed, seal))
		return err
	})
	return lines.Bytes(), err
}
