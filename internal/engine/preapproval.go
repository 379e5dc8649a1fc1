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

// PreApprove records a person's approval of arguments that have not been proposed yet.
func (e *Engine) PreApprove(ctx context.Context, p api.Person, request api.NewAdvance) (created api.Advance, err error) {
	if err := kernel.ValidateRequestor(request.Requestor); err != nil {
		return created, err
	}
	id := ids.New("adv")
	err = e.releases.WithSnapshot(ctx, func(snapshot *active.Snapshot) error {
		return e.store.Write(ctx, func(tx *store.WriteTx) error {
			if err := snapshot.CheckCurrent(tx.ReadTx); err != nil {
				return err
			}
			approval, event, err := kernel.NewPreApproval(snapshot.ForRequestor(request.Requestor), p, request, id, tx.Now())
			if err != nil {
				return err
			}
			tx.PutPreApproval(approval)
			tx.Record(event)
			created, err = preApprovalView(tx.ReadTx, approval)
			return err
		})
	})
	return created, e.store.RecordRefusal(ctx, p.ID, p.ID, "approve-in-advance", err)
}

// preApprovalView adds the arguments and the note to a pre-approval. They are stored only in its
// first event, so that erasure has one place to reach.
func preApprovalView(tx *store.ReadTx, approval *kernel.PreApproval) (api.Advance, error) {
	view := approval.Advance
	events, _, err := tx.Timeline(approval.ID, 0, 1)
	if len(events) > 0 {
		_ = json.Unmarshal(events[0].Content, &view) // fails only if the content has been erased
	}
	return view, err
}

// WithdrawPreApproval ends a pre-approval that has not been used.
func (e *Engine) WithdrawPreApproval(ctx context.Context, p api.Person, id string) (withdrawn api.Advance, err error) {
	err = e.store.WriteExclusive(ctx, func(tx *store.WriteTx) error {
		approval, err := tx.PreApproval(id)
		if err != nil {
			return err
		}
		if approval == nil {
			return kernel.NotFoundf("there is no approval %.60q", id)
		}
		if err := kernel.Authorize(p, kernel.PermWithdrawPreApproval, kernel.OwnedBy(approval.By)); err != nil {
			return err
		}
		approval, err = tx.WithdrawPreApproval(approval, p.ID)
		if err != nil {
			return err
		}
		withdrawn, err = preApprovalView(tx.ReadTx, approval)
		return err
	})
	return withdrawn, e.store.RecordRefusal(ctx, id, p.ID, "withdraw-approval", err)
}

// ListPreApprovals returns one page of the pre-approvals that a person may read, and the next cursor.
func (e *Engine) ListPreApprovals(ctx context.Context, p api.Person, cursor int64, limit int) (page []api.Advance, next int64, err error) {
	scope := e.releases.ReadScope(p)
	err = e.store.Read(ctx, func(tx *store.ReadTx) (err error) {
		var approvals []*kernel.PreApproval
		approvals, next, err = tx.PreApprovals(cursor, limit)
		if err != nil {
			return err
		}
		for _, approval := range approvals {
			if approval.By == p.ID || scope.CoversRequestor(approval.Requestor) {
				view, err := preApprovalView(tx, approval)
				if err != nil {
					return err
				}
				page = append(page, view)
			}
		}
		return nil
	})
	return page, next, err
}
