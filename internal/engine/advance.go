package engine

import (
	"context"
	"encoding/json"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/ids"
	"github.com/doorsill/doorsill/internal/engine/active"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/store"
)

// ApproveInAdvance takes a person's yes to arguments that have yet to be proposed.
func (a Admitter) ApproveInAdvance(ctx context.Context, p api.Person, asked api.NewAdvance) (given api.Advance, err error) {
	if err := kernel.NamedRequestor(asked.Requestor); err != nil {
		return given, err
	}
	id := ids.New("adv")
	err = a.Holding(ctx, func(g *active.Governing) error {
		return a.Store.Write(ctx, func(tx *store.Tx) error {
			if err := g.Holds(tx); err != nil {
				return err
			}
			advance, event, err := kernel.ApproveInAdvance(g.For(asked.Requestor), p, asked, id, tx.Now())
			if err == nil {
				tx.PutAdvance(advance)
				tx.Record(event)
				given = withContent(tx, advance)
			}
			return err
		})
	})
	return given, a.Refusing(ctx, p.ID, p.ID, "approve-in-advance", err)
}

// withContent takes the arguments and the note from the event, which is the one place that erasure has to reach.
func withContent(tx *store.Tx, a *kernel.Advance) api.Advance {
	shown := a.Advance
	if events, _ := tx.Timeline(a.ID, 0, 1); len(events) > 0 {
		_ = json.Unmarshal(events[0].Content, &shown) // or it has been erased
	}
	return shown
}

// WithdrawAdvance ends an approval in advance that has not been used.
func (a Admitter) WithdrawAdvance(ctx context.Context, p api.Person, id string) (withdrawn api.Advance, err error) {
	err = a.Store.Exclusive(ctx, func(tx *store.Tx) error {
		before := tx.Advance(id)
		if before == nil {
			return kernel.Deny(kernel.NotFound, "there is no approval %.60q", id)
		}
		if err := before.Owned(p); err != nil {
			return err
		}
		after, err := tx.Withdraw(before, p.ID)
		if err == nil {
			withdrawn = withContent(tx, after)
		}
		return err
	})
	return withdrawn, a.Refusing(ctx, id, p.ID, "withdraw-approval", err)
}

// Advances is one page of the approvals in advance that a person may read, and the cursor of the next.
func (a Admitter) Advances(ctx context.Context, p api.Person, cursor int64, limit int) (page []api.Advance, next int64, err error) {
	purview := a.Purview(p)
	err = a.Store.View(ctx, func(tx *store.Tx) error {
		var found []*kernel.Advance
		found, next = tx.Advances(cursor, limit)
		for _, advance := range found {
			if advance.By == p.ID || purview.Covers(advance.Requestor) {
				page = append(page, withContent(tx, advance))
			}
		}
		return nil
	})
	return page, next, err
}
