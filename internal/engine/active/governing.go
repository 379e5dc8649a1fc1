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

// Snapshot is the releases of one rollout. It does not change.
type Snapshot struct {
	Rollout api.Rollout
	Active  *release.Release
	// Canary is the release on trial, if that governs a share.
	Canary *release.Release

	mark string
}

// ForRequestor is the release that governs what is proposed for a requestor. Nothing that an
// agent sends has a part in that, and a larger share keeps all those of a smaller one.
func (g *Snapshot) ForRequestor(requestor string) *release.Release {
	if g.Canary != nil && InCanary(g.Rollout.Trial, requestor) {
		return g.Canary
	}
	return g.Active
}

// InCanary reports whether a requestor is among those whom a trial governs.
func InCanary(t api.Trial, requestor string) bool {
	sum := sha256.Sum256([]byte(t.Release + "\n" + requestor))
	return int(binary.BigEndian.Uint32(sum[:])%100) < t.Share
}

// ForIntent is the release that governs an intent: the one on trial while that which decided it is, and else the active one.
func (g *Snapshot) ForIntent(i *kernel.Intent) *release.Release { return g.forDigest(i.Terms.Release) }

func (g *Snapshot) forDigest(digest string) *release.Release {
	if g.Canary != nil && g.Canary.Digest == digest {
		return g.Canary
	}
	return g.Active
}

// Connectors is those of the active release, and any that only the one with a share has.
func (g *Snapshot) Connectors() map[string]*release.Connector {
	if g.Canary == nil {
		return g.Active.Connectors
	}
	all := maps.Clone(g.Canary.Connectors)
	maps.Copy(all, g.Active.Connectors)
	return all
}

func (g *Snapshot) releases() []*release.Release {
	if g == nil {
		return nil
	}
	return slices.DeleteFunc([]*release.Release{g.Active, g.Canary}, func(r *release.Release) bool { return r == nil })
}

// without is its releases that the other does not have.
func (g *Snapshot) without(other *Snapshot) []*release.Release {
	return slices.DeleteFunc(g.releases(), func(r *release.Release) bool { return slices.Contains(other.releases(), r) })
}

// byID is the release with this id, if it has that.
func (g *Snapshot) byID(id string) *release.Release {
	switch {
	case g == nil:
	case g.Rollout.Active == id:
		return g.Active
	case g.Rollout.Trial.Release == id:
		return g.Canary
	}
	return nil
}

// ErrOutdated says that another replica has changed what governs.
var ErrOutdated = errors.New("another release has been activated")

// CheckCurrent fails a transaction that would decide under releases which no longer
// govern as they did. [Releases.WithSnapshot] then starts over.
func (g *Snapshot) CheckCurrent(tx *store.ReadTx) error {
	version, err := tx.RolloutVersion()
	if err != nil {
		return err
	}
	if version != g.mark {
		return ErrOutdated
	}
	return nil
}

// WithSnapshot runs work under the releases that govern, and again if they change under it.
func (d *Releases) WithSnapshot(ctx context.Context, work func(*Snapshot) error) error {
	for {
		if err := work(d.Snapshot()); !errors.Is(err, ErrOutdated) {
			return err
		}
		if err := d.Sync(ctx); err != nil {
			return err
		}
	}
}

// CheckActive is [Snapshot.CheckCurrent] for work in which no share has a say.
func CheckActive(tx *store.ReadTx, r *release.Release) error {
	digest, err := tx.ActiveRelease()
	if err != nil {
		return err
	}
	if digest != r.Digest {
		return ErrOutdated
	}
	return nil
}

// WithActive is [Releases.WithSnapshot] for such work.
func (d *Releases) WithActive(ctx context.Context, work func(*release.Release) error) error {
	return d.WithSnapshot(ctx, func(g *Snapshot) error { return work(g.Active) })
}

// Sync takes up the releases that the store says govern. It fails if this
// process lacks what they need, since it must not go on under the old ones.
func (d *Releases) Sync(ctx context.Context) error { return d.sync(ctx, false, nil) }

// sync takes a release from those at hand, by its id, or else loads it, since a file
// that it reads may have changed. Unless afresh, those that govern here are at hand too.
func (d *Releases) sync(ctx context.Context, afresh bool, atHand map[string]*release.Release) error {
	for {
		was, g := d.Snapshot(), &Snapshot{}
		var made []*release.Release
		if err := d.Store.Read(ctx, func(tx *store.ReadTx) (err error) {
			g.mark, err = tx.RolloutVersion()
			if err == nil && (afresh || was == nil || g.mark != was.mark) {
				g.Rollout, err = tx.Rollout()
			}
			return err
		}); err != nil || g.Rollout.Active == "" {
			return err
		}
		take := func(id string) (r *release.Release, err error) {
			r = atHand[id]
			if r == nil && !afresh {
				r = was.byID(id)
			}
			if r == nil {
				r, err = d.Load(ctx, id, afresh)
				if err == nil {
					made = append(made, r)
				}
			}
			return r, err
		}
		var err error
		g.Active, err = take(g.Rollout.Active)
		if err == nil && g.Rollout.Trial.Share > 0 {
			g.Canary, err = take(g.Rollout.Trial.Release)
		}
		if err == nil && d.snapshot.CompareAndSwap(was, g) {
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

// Load loads a stored release, with this process's environment and files. Unless strict,
// it fails only for a value without which the release would send to the wrong place, or not at all.
func (d *Releases) Load(ctx context.Context, id string, strict bool) (*release.Release, error) {
	m, source, err := d.LoadSource(ctx, id)
	if err != nil {
		return nil, err
	}
	load := release.Restore
	if strict {
		load = release.Resolve
	}
	r, err := load(source, d.Options)
	if err != nil {
		return nil, LoadError{id, err}
	}
	if slices.ContainsFunc(slices.Collect(maps.Values(r.Connectors)), func(c *release.Connector) bool { return c.Destination == "" }) {
		err = r.Warnings
	} else if r.Digest != m.Release {
		err = errors.New("it means something else to this version of doorsill, or with these values; run one version on every replica")
	}
	if err != nil {
		r.Close()
		return nil, LoadError{id, err}
	}
	return r, nil
}

// LoadSource is the manifest and the source of the release with this id.
func (d *Releases) LoadSource(ctx context.Context, id string) (m *store.Manifest, source []byte, err error) {
	err = d.Store.Read(ctx, func(tx *store.ReadTx) (err error) {
		m, err = tx.Manifest(id)
		if err != nil {
			return err
		}
		if m == nil {
			return NotFound(id)
		}
		source, err = tx.ManifestSource(id)
		return err
	})
	return m, source, err
}

// LoadOffline loads a stored release so that it can be looked at and decided under, and can reach nothing.
func (d *Releases) LoadOffline(ctx context.Context, id string) (*release.Release, error) {
	_, source, err := d.LoadSource(ctx, id)
	if err != nil {
		return nil, err
	}
	options := d.Options
	options.Offline = true
	r, err := release.Restore(source, options)
	if err != nil {
		return nil, LoadError{id, err}
	}
	return r, nil
}

// NotFound says that the store has none with this id.
func NotFound(id string) error {
	return kernel.NotFoundf("there is no release %.80q; doorsill release list has their ids", id)
}

// LoadError is the failure to load a stored release in this process.
type LoadError struct {
	ID    string
	Cause error
}

func (u LoadError) Error() string {
	return fmt.Sprintf("the release %s cannot be loaded at this server: %s", u.ID, release.ErrorLine(u.Cause))
}

// retire closes the connectors of some releases once their last call must have
// ended. A connector that is called after that opens what it needs again.
func (d *Releases) retire(all []*release.Release) {
	for _, r := range all {
		var longest time.Duration
		for _, c := range r.Connectors {
			longest = max(longest, c.Timeout)
		}
		d.retain(r.Digest, r)
		time.AfterFunc(2*longest, r.Close)
	}
}
