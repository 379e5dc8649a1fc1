package record

import (
	"context"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/store"
)

// Search returns one page of the entries that a person may read, and the cursor of the next page.
func (s *Service) Search(ctx context.Context, p api.Person, search api.Search, cursor int64, limit int) (page []api.Story, next int64, err error) {
	var entries []*api.Story
	err = s.store.Read(ctx, func(tx *store.ReadTx) (err error) {
		entries, next, err = tx.Search(store.Query{Search: search, Scope: new(s.releases.ReadScope(p))}, cursor, limit)
		return err
	})
	for _, entry := range entries {
		page = append(page, *entry)
	}
	return page, next, err
}
