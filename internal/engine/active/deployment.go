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
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/engine/health"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/store"
)

// Deployment is the releases of one store.
type Deployment struct {
	Store   *store.Store
	Options release.Options
	Log     *slog.Logger
	Health  health.Board
	// Delegator makes the grants that sends lend to remote agents.
	Delegator connector.Delegator

	governing atomic.Pointer[Governing]
	intake    intake
	peers     peers
	mu        sync.Mutex
	throttles map[string]*throttle
	kept      []*release.Release
	older     map[string]*release.Release
}

// Current is the active release.
func (d *Deployment) Current() *release.Release {
	if g := d.governing.Load(); g != nil {
		return g.Active
	}
	return nil
}

// Governing is the releases that govern, as this process last saw them.
func (d *Deployment) Governing() *Governing { return d.governing.Load() }

// Purview is what of the record a person may read.
func (d *Deployment) Purview(p api.Person) kernel.Purview {
	g := d.Governing()
	purview := kernel.PurviewOf(p, g.Active)
	if g.Share != nil {
		purview.Actions = slices.Compact(slices.Sorted(slices.Values(append(purview.Actions, kernel.PurviewOf(p, g.Share).Actions...))))
	}
	return purview
}

// Under is the action as it was when an intent was made.
func (d *Deployment) Under(ctx context.Context, i *kernel.Intent) (*release.Action, error) {
	if action := d.Governing().Over(i).Actions[i.Terms.Action]; i.Under(action) {
		return action, nil
	}
	r, err := d.restore(ctx, i.Terms.Release)
	if err != nil {
		return nil, fmt.Errorf("the release that %s was made under: %w", i.ID, err)
	}
	return r.Actions[i.Terms.Action], nil
}

func (d *Deployment) restore(ctx context.Context, digest string) (*release.Release, error) {
	d.mu.Lock()
	r := d.older[digest]
	d.mu.Unlock()
	if r != nil {
		return r, nil
	}
	r, err := d.load(ctx, digest)
	if err != nil {
		return nil, err
	}
	return d.keep(digest, r), nil
}

func (d *Deployment) load(ctx context.Context, digest string) (*release.Release, error) {
	var source []byte
	if err := d.Store.View(ctx, func(tx *store.Tx) error { source = tx.Release(digest); return nil }); err != nil {
		return nil, err
	}
	return release.Restore(source, d.Options)
}

// keep holds a release for as long as the process lives, since calls may be under
// way through it. It gives the one that stands for its digest.
func (d *Deployment) keep(digest string, r *release.Release) *release.Release {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.older == nil {
		d.older = map[string]*release.Release{}
	}
	if d.older[digest] == nil {
		d.older[digest] = r
	}
	if !slices.Contains(d.kept, r) {
		d.kept = append(d.kept, r)
	}
	return d.older[digest]
}

// Undo is what the reading of a compensation needs of the intent that it undoes. It is nil for nil.
func (d *Deployment) Undo(ctx context.Context, original *kernel.Intent) (*kernel.Undo, error) {
	if original == nil {
		return nil, nil
	}
	action, err := d.Under(ctx, original)
	if err != nil {
		return nil, err
	}
	return &kernel.Undo{Original: original, Contract: action.Contract, Call: d.Caller(ctx, action, original.Terms.Destinations)}, nil
}

// Close lets go of every connector.
func (d *Deployment) Close() {
	if d.peers.stop != nil {
		d.peers.stop()
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, r := range d.kept {
		r.Close()
	}
	for _, r := range d.Governing().all() {
		r.Close()
	}
}
