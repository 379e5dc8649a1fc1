// Package review loads the data for the console's pages: a person's inbox (inbox.go), the details of one intent
// (details.go), the overview and connectors (overview.go), and grant trees (grants.go). It returns only what the
// person may read, and changes nothing.
package review

import (
	"github.com/doorsill/doorsill/internal/engine"
	"github.com/doorsill/doorsill/internal/engine/active"
	"github.com/doorsill/doorsill/internal/store"
)

// Service loads what a person may see.
type Service struct {
	store    *store.Store
	releases *active.Releases
	engine   *engine.Engine
}

// New returns a Service for the given store and its engine.
func New(db *store.Store, e *engine.Engine) *Service {
	return &Service{store: db, releases: e.Releases(), engine: e}
}

// PageSize is the usual number of entries on a page.
const PageSize = 50
