package assure

import (
	"cmp"
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/doorsill/doorsill/internal/assure/softkey"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/engine"
	"github.com/doorsill/doorsill/internal/engine/active"
	"github.com/doorsill/doorsill/internal/engine/signing"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/release/identity"
	"github.com/doorsill/doorsill/internal/release/passkey"
	"github.com/doorsill/doorsill/internal/store"
)

// Stage is all that is behind a server's doors, for one play at a time. Nothing happens on it unless a play makes it.
type Stage struct {
	Engine   *engine.Engine
	Store    *store.Store
	Releases *active.Releases

	executor jobQueue
	release  *release.Release
	scratch  store.Memory
	clock    atomic.Pointer[time.Time]
	world    *World
	keys     signing.Keys
	passkeys map[string]softkey.Authenticator
}

// NewStage makes one for a release.
func NewStage(ctx context.Context, r *release.Release) (s *Stage, err error) {
	s = &Stage{keys: signing.Keys(nil).Rotated(), passkeys: map[string]softkey.Authenticator{}}
	if s.scratch, err = store.OpenMemory(ctx, func() time.Time { return *s.clock.Load() }); err != nil {
		return nil, err
	}
	s.Store = s.scratch.Store
	s.Releases = &active.Releases{Store: s.Store, Log: slog.New(slog.DiscardHandler)}
	s.Engine = engine.New(engine.Config{Store: s.Store, Releases: s.Releases, Executor: &s.executor})
	s.release = s.staged(r, "the simulated world")
	for person, keys := range r.Passkeys { // whoever has a passkey gets one that the play can sign with
		if len(keys) > 0 {
			a := softkey.New("EdDSA")
			a.RelyingParty, a.Origin = keys[0].RelyingParty, cmp.Or(r.Identity.URLs[identity.OperatorDoor], "https://"+keys[0].RelyingParty)
			s.passkeys[person], s.release.Passkeys[person] = a, []passkey.Key{a.Key()}
		}
	}
	return s, nil
}

// Close lets go of its store.
func (s *Stage) Close() { _ = s.scratch.Close() }

// Release is the one that it plays, with stand-ins for the connectors.
func (s *Stage) Release() *release.Release { return s.release }

func (s *Stage) staged(r *release.Release, place string) *release.Release {
	return r.WithFakeConnectors(place, func(c *release.Connector) connector.Connector { return standIn{s, c} })
}

type standIn struct {
	stage *Stage
	of    *release.Connector
}

func (standIn) Close() {}

func (c standIn) Do(_ context.Context, request canon.Object) connector.Outcome {
	if _, asks := request["define"]; asks && c.of.Kind.Pin != nil && !c.stage.world.Down[c.of.Name] {
		return connector.Outcome{Delivery: connector.Answered, Result: canon.Object{"ok": true, "body": c.pinned()}}
	}
	return c.stage.world.call(c.of, request, *c.stage.clock.Load())
}

// pinned is the target's tools, as they were reviewed.
func (c standIn) pinned() canon.Object {
	digests := canon.Object{}
	for _, action := range c.stage.release.Actions {
		for _, pin := range action.Pins {
			if pin.Connector == c.of.Name {
				digests[pin.Name] = append(canon.List(digests[pin.Name]), pin.Digest)
			}
		}
	}
	return digests
}
