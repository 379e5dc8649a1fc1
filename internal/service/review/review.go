// Package review gathers what a person is shown, within their purview: their
// inbox, the dossier of one intent, the state of the whole. It changes nothing,
// and knows no page.
package review

import (
	"context"
	"slices"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/engine"
	"github.com/doorsill/doorsill/internal/engine/active"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/store"
)

// Service reads for the people of one deployment.
type Service struct {
	store    *store.Store
	releases *active.Releases
	engine   *engine.Engine
}

// New returns a Service for the given store and its engine.
func New(db *store.Store, e *engine.Engine) *Service {
	return &Service{store: db, releases: e.Releases(), engine: e}
}

// PageSize is how many intents a part of an inbox holds.
const PageSize = 50

// Inbox is what needs a person. Each part is oldest first.
type Inbox struct {
	// Mine waits for this person's approval, and Others for someone else's.
	Mine, Others []Item
	// InDoubt is those that are unknown or escalated.
	InDoubt []Item
	// Next is the cursor of what waits for their approval after Mine, or zero.
	Next int64
	// MoreOthers and MoreInDoubt say that those parts are cut short.
	MoreOthers, MoreInDoubt bool
}

// Item is an intent as one person meets it.
type Item struct {
	*api.Intent
	kernel.Permissions
	// Since is when it came into its state.
	Since time.Time
}

func (d *Service) newItem(tx *store.ReadTx, i *kernel.Intent, p api.Person) (Item, error) {
	facts, err := tx.Facts(kernel.FactQuery{People: i.Approvers()})
	if err != nil {
		return Item{}, err
	}
	return Item{kernel.ReviewerView(i, tx.Now()), kernel.PermissionsFor(i, p, d.releases.Snapshot().ForIntent(i), facts), i.Since}, nil
}

// Inbox gives a person's, from a cursor on.
func (d *Service) Inbox(ctx context.Context, p api.Person, cursor int64) (box Inbox, err error) {
	v := d.releases.ReadScope(p)
	asked := v
	asked.All = false // what they only oversee must not crowd out what waits for them
	err = d.store.Read(ctx, func(tx *store.ReadTx) (err error) {
		var waiting []*kernel.Intent
		waiting, box.Next, err = tx.OldestIntents(api.AwaitingApproval, asked, cursor, 4*PageSize)
		if err != nil {
			return err
		}
		for _, i := range waiting {
			item, err := d.newItem(tx, i, p)
			if err != nil {
				return err
			}
			if item.Approve {
				box.Mine = append(box.Mine, item)
			}
		}
		waiting, next, err := tx.OldestIntents(api.AwaitingApproval, v, 0, PageSize)
		if err != nil {
			return err
		}
		box.MoreOthers = next != 0
		for _, i := range waiting {
			item, err := d.newItem(tx, i, p)
			if err != nil {
				return err
			}
			if !item.Approve {
				box.Others = append(box.Others, item)
			}
		}
		for _, state := range []api.State{api.Escalated, api.Unknown} {
			doubted, next, err := tx.OldestIntents(state, v, 0, PageSize)
			if err != nil {
				return err
			}
			box.MoreInDoubt = box.MoreInDoubt || next != 0
			for _, i := range doubted {
				item, err := d.newItem(tx, i, p)
				if err != nil {
					return err
				}
				box.InDoubt = append(box.InDoubt, item)
			}
		}
		return nil
	})
	slices.SortStableFunc(box.InDoubt, func(a, b Item) int { return a.CreatedAt.Compare(b.CreatedAt) })
	return box, err
}
