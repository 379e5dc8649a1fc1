// Package review gathers what a person is shown, within their purview: their
// inbox, the dossier of one intent, the state of the whole. It changes nothing,
// and knows no page.
package review

import (
	"context"
	"slices"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/engine/active"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/store"
)

// Desk reads for the people of one deployment.
type Desk struct{ *active.Deployment }

// Page is how many intents a part of an inbox holds.
const Page = 50

// Inbox is what needs a person. Each part is oldest first.
type Inbox struct {
	// Mine waits for this person's approval, and Others for someone else's.
	Mine, Others []Item
	// Doubts is those that are unknown or escalated.
	Doubts []Item
	// Next is the cursor of what waits for their approval after Mine, or zero.
	Next int64
	// MoreOthers and MoreDoubts say that those parts are cut short.
	MoreOthers, MoreDoubts bool
}

// Item is an intent as one person meets it.
type Item struct {
	*api.Intent
	kernel.Options
	// Since is when it came into its state.
	Since time.Time
}

func (d Desk) item(tx *store.Tx, i *kernel.Intent, p api.Person) Item {
	return Item{kernel.ReviewerView(i, tx.Now()), kernel.OptionsOf(i, p, d.Governing().Over(i), tx.Facts(kernel.Wants{People: i.Approvers()})), i.Since}
}

// Inbox gives a person's, from a cursor on.
func (d Desk) Inbox(ctx context.Context, p api.Person, cursor int64) (box Inbox, err error) {
	v := d.Purview(p)
	asked := v
	asked.Whole = false // what they only oversee must not crowd out what waits for them
	err = d.Store.View(ctx, func(tx *store.Tx) error {
		var waiting []*kernel.Intent
		waiting, box.Next = tx.Oldest(api.AwaitingApproval, asked, cursor, 4*Page)
		for _, i := range waiting {
			if item := d.item(tx, i, p); item.Approve {
				box.Mine = append(box.Mine, item)
			}
		}
		waiting, next := tx.Oldest(api.AwaitingApproval, v, 0, Page)
		box.MoreOthers = next != 0
		for _, i := range waiting {
			if item := d.item(tx, i, p); !item.Approve {
				box.Others = append(box.Others, item)
			}
		}
		for _, state := range []api.State{api.Escalated, api.Unknown} {
			doubted, next := tx.Oldest(state, v, 0, Page)
			box.MoreDoubts = box.MoreDoubts || next != 0
			for _, i := range doubted {
				box.Doubts = append(box.Doubts, d.item(tx, i, p))
			}
		}
		return nil
	})
	slices.SortStableFunc(box.Doubts, func(a, b Item) int { return a.CreatedAt.Compare(b.CreatedAt) })
	return box, err
}
