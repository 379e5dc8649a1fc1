package review

import (
	"context"
	"slices"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/store"
)

// Inbox lists the intents that need attention. Each list is oldest first.
type Inbox struct {
	// Mine lists the intents that wait for this person's approval, and Others those that wait for someone else's.
	Mine, Others []Item
	// InDoubt lists the intents that are unknown or escalated.
	InDoubt []Item
	// Next is the cursor of the next page of Mine, or zero.
	Next int64
	// MoreOthers and MoreInDoubt are true if those lists are truncated.
	MoreOthers, MoreInDoubt bool
}

// Item is an intent, with what one person may do with it.
type Item struct {
	*api.Intent
	kernel.IntentPermissions
}

func (s *Service) newItem(tx *store.ReadTx, i *kernel.Intent, p api.Person) (Item, error) {
	facts, err := tx.Facts(kernel.FactQuery{People: i.Approvers()})
	if err != nil {
		return Item{}, err
	}
	permissions := kernel.PermissionsFor(i, p, s.releases.Snapshot().ForIntent(i), facts)
	return Item{Intent: kernel.ReviewerView(i, tx.Now()), IntentPermissions: permissions}, nil
}

// oldestItems returns one page of the intents in a state, and the cursor of the next page.
func (s *Service) oldestItems(tx *store.ReadTx, state api.State, scope kernel.ReadScope, cursor int64, limit int) ([]Item, int64, error) {
	intents, next, err := tx.OldestIntents(state, scope, cursor, limit)
	if err != nil {
		return nil, 0, err
	}
	var items []Item
	for _, i := range intents {
		item, err := s.newItem(tx, i, scope.Person)
		if err != nil {
			return nil, 0, err
		}
		items = append(items, item)
	}
	return items, next, nil
}

// Inbox returns a person's inbox. The cursor applies only to Mine.
func (s *Service) Inbox(ctx context.Context, p api.Person, cursor int64) (box Inbox, err error) {
	scope := s.releases.ReadScope(p)
	// Intents that the person can only read must not fill the page and hide those that they can approve.
	approverScope := scope
	approverScope.All = false
	err = s.store.Read(ctx, func(tx *store.ReadTx) error {
		mine, next, err := s.oldestItems(tx, api.AwaitingApproval, approverScope, cursor, 4*PageSize)
		if err != nil {
			return err
		}
		box.Mine = slices.DeleteFunc(mine, func(item Item) bool { return !item.Approve })
		box.Next = next

		others, next, err := s.oldestItems(tx, api.AwaitingApproval, scope, 0, PageSize)
		if err != nil {
			return err
		}
		box.Others = slices.DeleteFunc(others, func(item Item) bool { return item.Approve })
		box.MoreOthers = next != 0

		for _, state := range []api.State{api.Escalated, api.Unknown} {
			inDoubt, next, err := s.oldestItems(tx, state, scope, 0, PageSize)
			if err != nil {
				return err
			}
			box.InDoubt = append(box.InDoubt, inDoubt...)
			box.MoreInDoubt = box.MoreInDoubt || next != 0
		}
		return nil
	})
	slices.SortStableFunc(box.InDoubt, func(a, b Item) int { return a.CreatedAt.Compare(b.CreatedAt) })
	return box, err
}
