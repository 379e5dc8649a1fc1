// Package deployment knows which release governs, and finds the contract and
// the connectors that an older intent was made under. It decides nothing of any
// proposal.
package deployment

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/canon"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/contract"
	"github.com/doorsill/doorsill/internal/health"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/passkey"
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

	current   atomic.Pointer[release.Release]
	mu        sync.Mutex
	throttles map[string]*throttle
	kept      []*release.Release
	older     map[string]*release.Release
}

// Current is the release that governs.
func (d *Deployment) Current() *release.Release { return d.current.Load() }

// Purview is what of the record a person may read.
func (d *Deployment) Purview(p api.Person) kernel.Purview { return kernel.PurviewOf(p, d.Current()) }

// Activate makes a release the one that governs. It refuses one that would
// give stored intents other keys without saying so.
func (d *Deployment) Activate(ctx context.Context, r *release.Release) error {
	var gone []string
	err := d.Store.Exclusive(ctx, func(tx *store.Tx) error {
		keyings := tx.Keyings()
		for _, name := range canon.Keys(r.Actions) {
			if err := rekey(tx, r.Actions[name], keyings[name]); err != nil {
				return err
			}
			delete(keyings, name)
		}
		if previous := tx.ActiveRelease(); previous != r.Digest {
			gone = canon.Keys(keyings)
			data := canon.Object{"previous": previous}
			if len(r.Passkeys) > 0 {
				data["passkeys"] = passkey.Lines(r.Passkeys)
			}
			tx.Record(kernel.Event{Type: evidence.ReleaseActivated, Subject: r.Digest, Data: data, Content: canon.Object{"files": json.RawMessage(r.Source)}})
		}
		tx.ActivateRelease(r.Digest, r.Source)
		return nil
	})
	if err != nil {
		return err
	}
	if len(gone) > 0 {
		d.Log.Warn("earlier actions are not in this release; if one was renamed, give it `consequence: OLD_NAME`, or what it did can be done again", "actions", gone)
	}
	d.govern(r)
	return nil
}

func (d *Deployment) govern(r *release.Release) {
	if previous := d.current.Swap(r); previous != nil {
		d.retire(previous)
	}
}

// retire closes a release's connectors once its last call must have ended. A
// connector that is called after that opens what it needs again.
func (d *Deployment) retire(r *release.Release) {
	var longest time.Duration
	for _, c := range r.Connectors {
		longest = max(longest, c.Timeout)
	}
	d.keep(r.Digest, r)
	time.AfterFunc(2*longest, r.Close)
}

// ErrOutdated says that another replica has activated another release.
var ErrOutdated = errors.New("another release has been activated")

// Governs fails a transaction that would decide under a release which is no
// longer the active one. [Deployment.Keeping] then starts over.
func Governs(tx *store.Tx, r *release.Release) error {
	if tx.ActiveRelease() != r.Digest {
		return ErrOutdated
	}
	return nil
}

// Keeping runs work under the active release, and again if that changes under it.
func (d *Deployment) Keeping(ctx context.Context, work func(*release.Release) error) error {
	for {
		if err := work(d.Current()); !errors.Is(err, ErrOutdated) {
			return err
		}
		if err := d.Follow(ctx); err != nil {
			return err
		}
	}
}

// Follow takes up the release that the store says is active. It fails if this
// process lacks what that needs, since it must not go on under the old one.
func (d *Deployment) Follow(ctx context.Context) error {
	was := d.Current()
	var digest string
	if err := d.Store.View(ctx, func(tx *store.Tx) error { digest = tx.ActiveRelease(); return nil }); err != nil || digest == was.Digest {
		return err
	}
	r, err := d.load(ctx, digest) // afresh, since a file that it reads may have changed
	if err != nil {
		return fmt.Errorf("the active release cannot be loaded here: %w", err)
	}
	if err := whole(r, digest); err != nil {
		r.Close()
		return err
	}
	if !d.current.CompareAndSwap(was, r) {
		r.Close()
		return d.Follow(ctx) // whoever was quicker may have brought an older one
	}
	d.retire(was)
	d.Log.Info("following the release that another replica activated", "release", digest)
	return nil
}

func whole(r *release.Release, digest string) error {
	for _, c := range r.Connectors {
		if c.Destination == "" {
			return fmt.Errorf("the active release needs what this replica lacks: %w", r.Warnings)
		}
	}
	if r.Digest != digest {
		return errors.New("the active release means something else to this version of doorsill; run one version on every replica")
	}
	return nil
}

func rekey(tx *store.Tx, action *release.Action, keying string) error {
	if keying == action.Keying || action.Effect == contract.Read { // a read leaves any intents their keying
		return nil
	}
	tx.SetKeying(action.Name, action.Keying)
	if keying == "" {
		return nil
	}
	return tx.EachIntent(action.Name, func(i *kernel.Intent) error {
		change, err := kernel.Rekey(i, action, tx.Now())
		if change != nil {
			tx.Apply(change)
		}
		return err
	})
}

// Under is the action as it was when an intent was made.
func (d *Deployment) Under(ctx context.Context, i *kernel.Intent) (*release.Action, error) {
	if action := d.Current().Actions[i.Terms.Action]; i.Under(action) {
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
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, r := range d.kept {
		r.Close()
	}
	if r := d.Current(); r != nil {
		r.Close()
	}
}
