// Package active knows which releases govern, and finds the contract and
// the connectors that an older intent was made under. It decides nothing of any
// proposal.
package active

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/store"
)

// Releases is the releases of one store.
type Releases struct {
	Store   *store.Store
	Options release.Options
	Log     *slog.Logger

	snapshot atomic.Pointer[Snapshot]
	peers    peers
	mu       sync.Mutex
	retained []*release.Release
	byDigest map[string]*release.Release
}

// Active is the active release.
func (d *Releases) Active() *release.Release {
	if g := d.snapshot.Load(); g != nil {
		return g.Active
	}
	return nil
}

// Snapshot is the releases that govern, as this process last saw them.
func (d *Releases) Snapshot() *Snapshot { return d.snapshot.Load() }

// ReadScope is what of the record a person may read.
func (d *Releases) ReadScope(p api.Person) kernel.ReadScope {
	g := d.Snapshot()
	purview := kernel.ReadScopeOf(p, g.Active)
	if g.Canary != nil {
		purview.Actions = slices.Compact(slices.Sorted(slices.Values(append(purview.Actions, kernel.ReadScopeOf(p, g.Canary).Actions...))))
	}
	return purview
}

// ActionFor is the action as it was when an intent was made.
func (d *Releases) ActionFor(ctx context.Context, i *kernel.Intent) (*release.Action, error) {
	if action := d.Snapshot().ForIntent(i).Actions[i.Terms.Action]; i.MatchesContract(action) {
		return action, nil
	}
	r, err := d.restore(ctx, i.Terms.Release)
	if err != nil {
		return nil, fmt.Errorf("the release that %s was made under: %w", i.ID, err)
	}
	return r.Actions[i.Terms.Action], nil
}

func (d *Releases) restore(ctx context.Context, digest string) (*release.Release, error) {
	d.mu.Lock()
	r := d.byDigest[digest]
	d.mu.Unlock()
	if r != nil {
		return r, nil
	}
	r, err := d.loadByDigest(ctx, digest)
	if err != nil {
		return nil, err
	}
	return d.retain(digest, r), nil
}

func (d *Releases) loadByDigest(ctx context.Context, digest string) (*release.Release, error) {
	source, err := store.Get(ctx, d.Store, func(tx *store.ReadTx) ([]byte, error) { return tx.ReleaseSource(digest) })
	if err != nil {
		return nil, err
	}
	return release.Restore(source, d.Options)
}

// retain holds a release for as long as the process lives, since calls may be under
// way through it. It gives the one that stands for its digest.
func (d *Releases) retain(digest string, r *release.Release) *release.Release {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.byDigest == nil {
		d.byDigest = map[string]*release.Release{}
	}
	if d.byDigest[digest] == nil {
		d.byDigest[digest] = r
	}
	if !slices.Contains(d.retained, r) {
		d.retained = append(d.retained, r)
	}
	return d.byDigest[digest]
}

// Close lets go of every connector.
func (d *Releases) Close() {
	if d.peers.stop != nil {
		d.peers.stop()
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, r := range d.retained {
		r.Close()
	}
	for _, r := range d.Snapshot().releases() {
		r.Close()
	}
}

// FindConnector returns the connector with this name that reaches the destination, or nil. It
// prefers that of an active release, which has the current credentials.
func (d *Releases) FindConnector(action *release.Action, name, destination string) *release.Connector {
	for _, r := range []*release.Release{d.Snapshot().forDigest(action.Release.Digest), action.Release} {
		if c := r.Connectors[name]; c != nil && c.Destination == destination {
			return c
		}
	}
	return nil
}
