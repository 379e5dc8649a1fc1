package active

import (
	"crypto/sha256"
	"encoding/binary"
	"maps"
	"slices"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release"
)

// Snapshot is the governing releases at one version of the rollout. It is immutable.
type Snapshot struct {
	Rollout api.Rollout
	Active  *release.Release
	// Canary is the release on trial if that governs a share of the requestors, and otherwise nil.
	Canary *release.Release

	// version is the store's rollout version when the snapshot was taken.
	version string
}

// ForRequestor returns the release that governs a requestor's proposals. Nothing that an agent sends affects the
// choice.
func (s *Snapshot) ForRequestor(requestor string) *release.Release {
	if s.Canary != nil && InCanary(s.Rollout.Trial, requestor) {
		return s.Canary
	}
	return s.Active
}

// InCanary reports whether a requestor is in a trial's share. Raising the share never removes a requestor from it.
func InCanary(t api.Trial, requestor string) bool {
	sum := sha256.Sum256([]byte(t.Release + "\n" + requestor))
	return int(binary.BigEndian.Uint32(sum[:])%100) < t.Share
}

// ForIntent returns the release that governs an intent: the canary if that decided the intent, and otherwise the
// active release.
func (s *Snapshot) ForIntent(i *kernel.Intent) *release.Release { return s.forDigest(i.Terms.Release) }

func (s *Snapshot) forDigest(digest string) *release.Release {
	if s.Canary != nil && s.Canary.Digest == digest {
		return s.Canary
	}
	return s.Active
}

// Connectors returns the connectors of the active release, and any that only the canary has.
func (s *Snapshot) Connectors() map[string]*release.Connector {
	if s.Canary == nil {
		return s.Active.Connectors
	}
	all := maps.Clone(s.Canary.Connectors)
	maps.Copy(all, s.Active.Connectors)
	return all
}

func (s *Snapshot) releases() []*release.Release {
	if s == nil {
		return nil
	}
	return slices.DeleteFunc([]*release.Release{s.Active, s.Canary}, func(r *release.Release) bool { return r == nil })
}

// without returns the snapshot's releases that are not in other.
func (s *Snapshot) without(other *Snapshot) []*release.Release {
	return slices.DeleteFunc(s.releases(), other.contains)
}

func (s *Snapshot) contains(r *release.Release) bool { return slices.Contains(s.releases(), r) }

// byID returns the snapshot's release with this id, or nil.
func (s *Snapshot) byID(id string) *release.Release {
	switch {
	case s == nil:
	case s.Rollout.Active == id:
		return s.Active
	case s.Rollout.Trial.Release == id:
		return s.Canary
	}
	return nil
}
