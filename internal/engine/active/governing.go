package active

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/store"
)

// Governing is the releases of one rollout. It does not change.
type Governing struct {
	Rollout api.Rollout
	Active  *release.Release
	// Share is the release on trial, if that governs a share.
	Share *release.Release

	mark string
}

// For is the release that governs what is proposed for a requestor. Nothing that an
// agent sends has a part in that, and a larger share keeps all those of a smaller one.
func (g *Governing) For(requestor string) *release.Release {
	if g.Share != nil && InShare(g.Rollout.Trial, requestor) {
		return g.Share
	}
	return g.Active
}

// InShare reports whether a requestor is among those whom a trial governs.
func InShare(t api.Trial, requestor string) bool {
	sum := sha256.Sum256([]byte(t.Release + "\n" + requestor))
	return int(binary.BigEndian.Uint32(sum[:])%100) < t.Share
}

// Over is the release that governs an intent: the one on trial while that which decided it is, and else the active one.
func (g *Governing) Over(i *kernel.Intent) *release.Release { return g.of(i.Terms.Release) }

func (g *Governing) of(digest string) *release.Release {
	if g.Share != nil && g.Share.Digest == digest {
		return g.Share
	}
	return g.Active
}

// Connectors is those of the active release, and any that only the one with a share has.
func (g *Governing) Connectors() map[string]*release.Connector {
	if g.Share == nil {
		return g.Active.Connectors
	}
	all := maps.Clone(g.Share.Connectors)
	maps.Copy(all, g.Active.Connectors)
	return all
}

func (g *Governing) all() []*release.Release {
	if g == nil {
		return nil
	}
	return slices.DeleteFunc([]*release.Release{g.Active, g.Share}, func(r *release.Release) bool { return r == nil })
}

// without is its releases that the other does not have.
func (g *Governing) without(other *Governing) []*release.Release {
	return slices.DeleteFunc(g.all(), func(r *release.Release) bool { return slices.Contains(other.all(), r) })
}

// loaded is the release with this id, if it has that.
func (g *Governing) loaded(id string) *release.Release {
	switch {
	case g == nil:
	case g.Rollout.Active == id:
		return g.Active
	case g.Rollout.Trial.Release == id:
		return g.Share
	}
	return nil
}

// ErrOutdated says that another replica has changed what governs.
var ErrOutdated = errors.New("another release has been activated")

// Holds fails a transaction that would decide under releases which no longer
// govern as they did. [Deployment.Holding] then starts over.
func (g *Governing) Holds(tx *store.Tx) error {
	if tx.RolloutMark() != g.mark {
		return ErrOutdated
	}
	return nil
}

// Holding runs work under the releases that govern, and again if they change under it.
func (d *Deployment) Holding(ctx context.Context, work func(*Governing) error) error {
	for {
		if err := work(d.Governing()); !errors.Is(err, ErrOutdated) {
			return err
		}
		if err := d.Follow(ctx); err != nil {
			return err
		}
	}
}

// Governs is [Governing.Holds] for work in which no share has a say.
func Governs(tx *store.Tx, r *release.Release) error {
	if tx.ActiveRelease() != r.Digest {
		return ErrOutdated
	}
	return nil
}

// Keeping is [Deployment.Holding] for such work.
func (d *Deployment) Keeping(ctx context.Context, work func(*release.Release) error) error {
	return d.Holding(ctx, func(g *Governing) error { return work(g.Active) })
}

// Follow takes up the releases that the store says govern. It fails if this
// process lacks what they need, since it must not go on under the old ones.
func (d *Deployment) Follow(ctx context.Context) error { return d.follow(ctx, false, nil) }

// follow takes a release from those at hand, by its id, or else loads it, since a file
// that it reads may have changed. Unless afresh, those that govern here are at hand too.
func (d *Deployment) follow(ctx context.Context, afresh bool, atHand map[string]*release.Release) error {
	for {
		was, g := d.Governing(), &Governing{}
		var made []*release.Release
		if err := d.Store.View(ctx, func(tx *store.Tx) error {
			if g.mark = tx.RolloutMark(); afresh || was == nil || g.mark != was.mark {
				g.Rollout = tx.Rollout()
			}
			return nil
		}); err != nil || g.Rollout.Active == "" {
			return err
		}
		take := func(id string) (r *release.Release, err error) {
			if r = atHand[id]; r == nil && !afresh {
				r = was.loaded(id)
			}
			if r == nil {
				if r, err = d.Open(ctx, id, afresh); err == nil {
					made = append(made, r)
				}
			}
			return r, err
		}
		var err error
		if g.Active, err = take(g.Rollout.Active); err == nil && g.Rollout.Trial.Share > 0 {
			g.Share, err = take(g.Rollout.Trial.Release)
		}
		if err == nil && d.governing.CompareAndSwap(was, g) {
			d.retire(was.without(g))
			if made != nil && !afresh {
				d.Log.Info("following the release that another replica activated", "release", g.Active.Digest, "share", g.Rollout.Trial.Share)
			}
			return nil
		}
		for _, r := range made { // whoever was quicker may have brought an older one
			r.Close()
		}
		if err != nil {
			return err
		}
	}
}

// Open loads a stored release, with this process's environment and files. Unless strict,
// it fails only for a value without which the release would send to the wrong place, or not at all.
func (d *Deployment) Open(ctx context.Context, id string, strict bool) (*release.Release, error) {
	m, source, err := d.Stored(ctx, id)
	if err != nil {
		return nil, err
	}
	load := release.Restore
	if strict {
		load = release.Resolve
	}
	r, err := load(source, d.Options)
	if err != nil {
		return nil, Unfit{id, err}
	}
	if slices.ContainsFunc(slices.Collect(maps.Values(r.Connectors)), func(c *release.Connector) bool { return c.Destination == "" }) {
		err = r.Warnings
	} else if r.Digest != m.Release {
		err = errors.New("it means something else to this version of doorsill, or with these values; run one version on every replica")
	}
	if err != nil {
		r.Close()
		return nil, Unfit{id, err}
	}
	return r, nil
}

// Stored is the manifest and the source of the release with this id.
func (d *Deployment) Stored(ctx context.Context, id string) (m *store.Manifest, source []byte, err error) {
	err = d.Store.View(ctx, func(tx *store.Tx) error {
		if m, source = tx.Manifest(id), tx.Source(id); m == nil {
			return NoRelease(id)
		}
		return nil
	})
	return m, source, err
}

// Inert loads a stored release so that it can be looked at and decided under, and can reach nothing.
func (d *Deployment) Inert(ctx context.Context, id string) (*release.Release, error) {
	_, source, err := d.Stored(ctx, id)
	if err != nil {
		return nil, err
	}
	options := d.Options
	options.Inert = true
	r, err := release.Restore(source, options)
	if err != nil {
		return nil, Unfit{id, err}
	}
	return r, nil
}

// NoRelease says that the store has none with this id.
func NoRelease(id string) error {
	return kernel.Deny(kernel.NotFound, "there is no release %.80q; doorsill release list has their ids", id)
}

// Unfit is the failure to load a stored release in this process.
type Unfit struct {
	ID    string
	Cause error
}

func (u Unfit) Error() string {
	return fmt.Sprintf("the release %s cannot be loaded at this server: %s", u.ID, release.Words(u.Cause))
}

// retire closes the connectors of some releases once their last call must have
// ended. A connector that is called after that opens what it needs again.
func (d *Deployment) retire(all []*release.Release) {
	for _, r := range all {
		var longest time.Duration
		for _, c := range r.Connectors {
			longest = max(longest, c.Timeout)
		}
		d.keep(r.Digest, r)
		time.AfterFunc(2*longest, r.Close)
	}
}
