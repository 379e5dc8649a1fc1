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

// PreApprove takes a person's yes to arguments that have yet to be proposed.
func (a Engine) PreApprove(ctx context.Context, p api.Person, asked api.NewAdvance) (given api.Advance, err error) {
	if err := kernel.ValidateRequestor(asked.Requestor); err != nil {
		return given, err
	}
	id := ids.New("adv")
	err = a.WithSnapshot(ctx, func(g *active.Snapshot) error {
		return a.Store.Write(ctx, func(tx *store.Tx) error {
			if err := g.CheckCurrent(tx); err != nil {
				return err
			}
			advance, event, err := kernel.NewPreApproval(g.ForRequestor(asked.Requestor), p, asked, id, tx.Now())
			if err == nil {
				tx.PutPreApproval(advance)
				tx.Record(event)
				given = preApprovalView(tx, advance)
			}
			return err
		})
	})
	return given, a.Store.RecordRefusal(ctx, p.ID, p.ID, "approve-in-advance", err)
}

// preApprovalView takes the arguments and the note from the event, which is the one place that erasure has to reach.
func preApprovalView(tx *store.Tx, a *kernel.PreApproval) api.Advance {
	shown := a.Advance
	if events, _ := tx.Timeline(a.ID, 0, 1); len(events) > 0 {
		_ = json.Unmarshal(events[0].Content, &shown) // or it has been erased
	}
	return shown
}

// WithdrawPreApproval ends an approval in advance that has not been used.
func (a Engine) WithdrawPreApproval(ctx context.Context, p api.Person, id string) (withdrawn api.Advance, err error) {
	err = a.Store.WriteExclusive(ctx, func(tx *store.Tx) error {
		before := tx.PreApproval(id)
		if before == nil {
			return kernel.NotFoundf("there is no approval %.60q", id)
		}
		if err := kernel.Authorize(p, kernel.PermWithdrawPreApproval, kernel.OwnedBy(before.By)); err != nil {
			return err
		}
		after, err := tx.WithdrawPreApproval(before, p.ID)
		if err == nil {
			withdrawn = preApprovalView(tx, after)
		}
		return err
	})
	return withdrawn, a.Store.RecordRefusal(ctx, id, p.ID, "withdraw-approval", err)
}

// ListPreApprovals is one page of the approvals in advance that a person may read, and the cursor of the next.
func (a Engine) ListPreApprovals(ctx context.Context, p api.Person, cursor int64, limit int) (page []api.Advance, next int64, err error) {
	purview := a.ReadScope(p)
	err = a.Store.Read(ctx, func(tx *store.Tx) error {
		var found []*kernel.PreApproval
		found, next = tx.PreApprovals(cursor, limit)
		for _, advance := range found {
			if advance.By == p.ID || purview.CoversRequestor(advance.Requestor) {
				page = append(page, preApprovalView(tx, advance))
			}
		}
		return nil
	})
	return page, next, err
}
