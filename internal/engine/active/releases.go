// Package active tracks which releases govern: the active release, and the canary if a trial has a share of the
// requestors. It also finds the contract and the connectors that an older intent was created under. It decides
// nothing about proposals.
//
// The store has the authoritative rollout, and each process caches it as a [Snapshot]. Work runs in
// [Releases.WithSnapshot] and calls [Snapshot.CheckCurrent] in its transaction, so it starts over if another
// replica has changed the rollout.
//
//	snapshot.go   which release governs a requestor or an intent
//	sync.go       keeps the snapshot up to date with the store
//	load.go       loads stored releases
//	activate.go   changes the rollout
//	configure.go  applies a server's --config file; configage.go and peers.go keep an old file from undoing a new one
package active

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/store"
)

// Releases is one process's view of the releases in a store. It is safe for concurrent use.
type Releases struct {
	store   *store.Store
	options release.Options
	log     *slog.Logger

	snapshot atomic.Pointer[Snapshot]
	peers    peers

	mu sync.Mutex
	// retained has the releases that no longer govern, or were loaded for an older intent. byDigest has one of them
	// for each digest.
	retained []*release.Release
	byDigest map[string]*release.Release
}

// New returns a view that has no release yet. Call [Releases.Configure], [Releases.Activate] or [Releases.Sync] next.
// Stored releases are loaded with the given options.
func New(db *store.Store, options release.Options, log *slog.Logger) *Releases {
	return &Releases{store: db, options: options, log: log, byDigest: map[string]*release.Release{}}
}

// Options returns the options that this process loads releases with.
func (rs *Releases) Options() release.Options { return rs.options }

// Active returns the active release, or nil if none has been loaded yet.
func (rs *Releases) Active() *release.Release {
	if s := rs.snapshot.Load(); s != nil {
		return s.Active
	}
	return nil
}

// Snapshot returns the governing releases as this process last saw them.
func (rs *Releases) Snapshot() *Snapshot { return rs.snapshot.Load() }

// ReadScope returns the part of the record that a person may read, under the active release or the canary.
func (rs *Releases) ReadScope(p api.Person) kernel.ReadScope {
	s := rs.Snapshot()
	scope := kernel.ReadScopeOf(p, s.Active)
	if s.Canary != nil {
		scope.Actions = canon.Distinct(scope.Actions, kernel.ReadScopeOf(p, s.Canary).Actions)
	}
	return scope
}

// ActionFor returns the action as it was defined when the intent was created. It loads an earlier release if
// necessary.
func (rs *Releases) ActionFor(ctx context.Context, i *kernel.Intent) (*release.Action, error) {
	if action := rs.Snapshot().ForIntent(i).Actions[i.Terms.Action]; i.MatchesContract(action) {
		return action, nil
	}
	r, err := rs.restore(ctx, i.Terms.Release)
	if err != nil {
		return nil, fmt.Errorf("loading the release that %s was created under: %w", i.ID, err)
	}
	return r.Actions[i.Terms.Action], nil
}

// restore returns the release with this digest, from the cache or else from the store.
func (rs *Releases) restore(ctx context.Context, digest string) (*release.Release, error) {
	rs.mu.Lock()
	r := rs.byDigest[digest]
	rs.mu.Unlock()
	if r != nil {
		return r, nil
	}
	source, err := store.Get(ctx, rs.store, func(tx *store.ReadTx) ([]byte, error) { return tx.ReleaseSource(digest) })
	if err != nil {
		return nil, err
	}
	r, err = release.Restore(source, rs.options)
	if err != nil {
		return nil, err
	}
	return rs.retain(digest, r), nil
}

// retain keeps a release until [Releases.Close], because calls may be in flight through its connectors. It returns
// the release that is cached for the digest, which may be an earlier copy.
func (rs *Releases) retain(digest string, r *release.Release) *release.Release {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if rs.byDigest[digest] == nil {
		rs.byDigest[digest] = r
	}
	if !slices.Contains(rs.retained, r) {
		rs.retained = append(rs.retained, r)
	}
	return rs.byDigest[digest]
}

// retire closes the connectors of releases that no longer govern, after their calls in flight must have ended. A
// connector that is called later reopens what it needs.
func (rs *Releases) retire(all []*release.Release) {
	for _, r := range all {
		var longest time.Duration
		for _, c := range r.Connectors {
			longest = max(longest, c.Timeout)
		}
		rs.retain(r.Digest, r)
		time.AfterFunc(2*longest, r.Close)
	}
}

// Close closes every connector, and stops answering other servers.
func (rs *Releases) Close() {
	if rs.peers.stop != nil {
		rs.peers.stop()
	}
	rs.mu.Lock()
	defer rs.mu.Unlock()
	closeAll(rs.retained)
	closeAll(rs.Snapshot().releases())
}

func closeAll(releases []*release.Release) {
	for _, r := range releases {
		r.Close()
	}
}

// FindConnector returns the connector with this name that reaches the destination, or nil. It
// prefers that of an active release, which has the current credentials.
func (rs *Releases) FindConnector(action *release.Action, name, destination string) *release.Connector {
	for _, r := range []*release.Release{rs.Snapshot().forDigest(action.Release.Digest), action.Release} {
		if c := r.Connectors[name]; c != nil && c.Destination == destination {
			return c
		}
	}
	return nil
}
