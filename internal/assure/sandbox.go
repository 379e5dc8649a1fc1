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
	"github.com/doorsill/doorsill/internal/service/auth"
	"github.com/doorsill/doorsill/internal/service/cases"
	"github.com/doorsill/doorsill/internal/store"
)

// Sandbox is an engine with its services and an in-memory store. It runs one [Simulation] at a time, and has no
// background work: jobs run only when the simulation runs them.
type Sandbox struct {
	Engine   *engine.Engine
	Store    *store.Store
	Releases *active.Releases
	Auth     *auth.Service
	Cases    *cases.Service

	executor jobQueue
	release  *release.Release
	scratch  store.Memory
	clock    atomic.Pointer[time.Time]
	world    *World
	keys     signing.Keys
	passkeys map[string]softkey.Authenticator
}

// NewSandbox creates a sandbox for a release. The caller must close it.
func NewSandbox(ctx context.Context, r *release.Release) (s *Sandbox, err error) {
	s = &Sandbox{keys: signing.Keys(nil).Rotated(), passkeys: map[string]softkey.Authenticator{}}
	s.scratch, err = store.OpenMemory(ctx, func() time.Time { return *s.clock.Load() })
	if err != nil {
		return nil, err
	}
	s.Store = s.scratch.Store
	log := slog.New(slog.DiscardHandler)
	s.Releases = active.New(s.Store, release.Options{}, log)
	s.Auth, s.Cases = auth.New(s.Store, s.Releases, log), cases.New(s.Store, s.Releases)
	s.Engine = engine.New(engine.Config{Store: s.Store, Releases: s.Releases, Executor: &s.executor})
	s.release = s.withFakes(r, "the simulated world")
	// Replace each person's passkeys with a software key that a simulation can sign with.
	for person, keys := range r.Passkeys {
		if len(keys) > 0 {
			a := softkey.New("EdDSA")
			a.RelyingParty = keys[0].RelyingParty
			a.Origin = cmp.Or(r.Identity.URLs[identity.OperatorDoor], "https://"+keys[0].RelyingParty)
			s.passkeys[person], s.release.Passkeys[person] = a, []passkey.Key{a.Key()}
		}
	}
	return s, nil
}

// Close closes the sandbox's store.
func (s *Sandbox) Close() { _ = s.scratch.Close() }

// Release returns the release under test, with fake connectors.
func (s *Sandbox) Release() *release.Release { return s.release }

// withFakes returns a copy of r whose connectors call the current [World] and have the given destination.
func (s *Sandbox) withFakes(r *release.Release, destination string) *release.Release {
	return r.WithFakeConnectors(destination, func(c *release.Connector) connector.Connector { return fakeConnector{s, c} })
}

type fakeConnector struct {
	sandbox *Sandbox
	config  *release.Connector
}

func (fakeConnector) Close() {}

func (c fakeConnector) Do(_ context.Context, request canon.Object) connector.Outcome {
	if _, asks := request["define"]; asks && c.config.Kind.Pin != nil && !c.sandbox.world.Down[c.config.Name] {
		return connector.Outcome{Delivery: connector.Answered, Result: canon.Object{"ok": true, "body": c.pinnedDigests()}}
	}
	return c.sandbox.world.call(c.config, request, *c.sandbox.clock.Load())
}

// pinnedDigests returns the digests of the target's tool definitions as the release pins them, so that the tools appear
// unchanged since they were reviewed.
func (c fakeConnector) pinnedDigests() canon.Object {
	digests := canon.Object{}
	for _, action := range c.sandbox.release.Actions {
		for _, pin := range action.Pins {
			if pin.Connector == c.config.Name {
				digests[pin.Name] = append(canon.List(digests[pin.Name]), pin.Digest)
			}
		}
	}
	return digests
}
