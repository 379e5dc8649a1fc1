package active

import (
	"context"
	"errors"
	"fmt"

	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/store"
)

// Load loads a stored release with this process's environment and files. The caller must close it. If strict is
// false, a missing value is an error only if a connector would have no destination or the release's digest would
// change.
func (rs *Releases) Load(ctx context.Context, id string, strict bool) (*release.Release, error) {
	m, source, err := rs.loadSource(ctx, id)
	if err != nil {
		return nil, err
	}
	load := release.Restore
	if strict {
		load = release.Resolve
	}
	r, err := load(source, rs.options)
	if err != nil {
		return nil, LoadError{id, err}
	}
	if err := checkLoaded(r, m); err != nil {
		r.Close()
		return nil, LoadError{id, err}
	}
	return r, nil
}

// checkLoaded returns an error if a release, as this process has loaded it, is not the one that was reviewed.
func checkLoaded(r *release.Release, m *store.Manifest) error {
	for _, c := range r.Connectors {
		if c.Destination == "" {
			return r.Warnings // which name the missing value
		}
	}
	if r.Digest != m.Release {
		return errors.New("it has a different digest with this version of doorsill or this environment; " +
			"run the same version on every replica")
	}
	return nil
}

// loadSource returns the manifest and the source of the release with this id.
func (rs *Releases) loadSource(ctx context.Context, id string) (m *store.Manifest, source []byte, err error) {
	err = rs.store.Read(ctx, func(tx *store.ReadTx) (err error) {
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

// LoadOffline loads a stored release for inspection and for decisions. Its connectors cannot make calls.
func (rs *Releases) LoadOffline(ctx context.Context, id string) (*release.Release, error) {
	_, source, err := rs.loadSource(ctx, id)
	if err != nil {
		return nil, err
	}
	options := rs.options
	options.Offline = true
	r, err := release.Restore(source, options)
	if err != nil {
		return nil, LoadError{id, err}
	}
	return r, nil
}

// NotFound returns the error for a release id that the store does not have.
func NotFound(id string) error {
	return kernel.NotFoundf("there is no release %.80q; doorsill release list shows the ids", id)
}

// LoadError means that a stored release cannot be loaded in this process.
type LoadError struct {
	ID    string
	Cause error
}

func (e LoadError) Error() string {
	return fmt.Sprintf("the release %s cannot be loaded at this server: %s", e.ID, release.ErrorLine(e.Cause))
}
