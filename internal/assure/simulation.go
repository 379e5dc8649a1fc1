package assure

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/engine"
	"github.com/doorsill/doorsill/internal/engine/signing"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/service/auth"
	"github.com/doorsill/doorsill/internal/service/record"
	"github.com/doorsill/doorsill/internal/store"
)

var admin = api.Person{ID: kernel.Admin, Roles: []string{kernel.AdminRole}}

// Simulation is one run in a [Sandbox], from an empty store. Its methods return an error only to report that Doorsill
// refused a request. Any other error, such as a store failure or a missing fixture, fails the simulation: later results
// are then meaningless, so the caller must check [Simulation.Err] at the end.
type Simulation struct {
	*Sandbox
	*World

	ctx    context.Context
	setup  *setup
	err    error
	grants map[string]api.Credential
	// intents maps the names that steps give to intent ids. The empty name maps to the latest intent.
	intents map[string]string
	// hashes holds the state hash that each grant has read, and will send with its next proposal.
	hashes map[string]string
	// followers maps each open intent to the name of the grant that is waiting for its outcome.
	followers map[string]string
}

// begin resets the sandbox, creates the setup's people, cases and grants, and returns a new simulation. Any earlier
// simulation in this sandbox must not be used again.
func (s *Sandbox) begin(ctx context.Context, setup *setup) *Simulation {
	s.executor.reset(ctx)
	s.world = &World{Facts: setup.Facts, Ledger: []string{}, Down: map[string]bool{}, fixtures: setup.fixtures}
	s.clock.Store(&setup.Now)
	sim := &Simulation{
		Sandbox: s, World: s.world, ctx: ctx, setup: setup, grants: map[string]api.Credential{},
		intents: map[string]string{}, hashes: map[string]string{}, followers: map[string]string{},
	}
	sim.Must(s.scratch.Clear(ctx))
	sim.Must(s.Releases.Activate(ctx, s.release))
	sim.Must(auth.BootstrapAdmin(ctx, s.Store, false, func() (string, error) {
		return auth.NewToken(auth.PersonPrefix), nil
	}))
	mustAccept := func(n *yamlfile.Node, refusal error) {
		if refusal != nil {
			sim.Must(fmt.Errorf("%s: %s: %w", location(n), n.Path, refusal))
		}
	}
	for _, name := range canon.Keys(setup.people) {
		mustAccept(setup.people[name], sim.Enrol(readPerson(setup.people[name])))
	}
	for _, id := range canon.Keys(setup.cases) {
		n := setup.cases[id]
		mustAccept(n, sim.PutCase(id, readCase(n, "claims")))
		for _, claim := range n.Get("claims").Items() {
			mustAccept(claim, sim.AddClaim(id, readClaim(claim, setup.Now)))
		}
	}
	for _, name := range canon.Keys(setup.grants) {
		mustAccept(setup.grants[name], sim.Issue(name, sim.Terms(name)))
	}
	return sim
}

// Err returns the first error other than a refusal by Doorsill.
func (sim *Simulation) Err() error { return cmp.Or(sim.World.Err, sim.err) }

// Must fails the simulation if err is not nil.
func (sim *Simulation) Must(err error) { sim.err = cmp.Or(sim.err, err) }

// refusal returns err, and also fails the simulation unless err is nil or a refusal by Doorsill.
func (sim *Simulation) refusal(err error) error {
	if _, is := errors.AsType[*kernel.Denial](err); !is {
		sim.Must(err)
	}
	return err
}

// Enrol adds a person.
func (sim *Simulation) Enrol(person api.Person) error {
	_, err := sim.Auth.EnrolPerson(sim.ctx, admin, person)
	return sim.refusal(err)
}

// Person returns the enrolled person with this id, or a person with no roles if there is none.
func (sim *Simulation) Person(id string) api.Person {
	person, err := store.Get(sim.ctx, sim.Store, func(tx *store.ReadTx) (*api.Person, error) { return tx.Person(id) })
	sim.Must(err)
	return *cmp.Or(person, &api.Person{ID: id})
}

// Terms returns the terms of the setup's grant with this name.
func (sim *Simulation) Terms(grant string) api.NewGrant { return readGrant(sim.setup.grants[grant]) }

// Issue issues a grant, and stores it under a name for later calls.
func (sim *Simulation) Issue(grant string, terms api.NewGrant) (err error) {
	sim.grants[grant], err = sim.Auth.IssueGrant(sim.ctx, admin, terms)
	return sim.refusal(err)
}

// Token returns the token of the named grant.
func (sim *Simulation) Token(grant string) string { return sim.grants[grant].Token }

// Revoke revokes the named grant.
func (sim *Simulation) Revoke(grant string) error {
	_, err := sim.Auth.RevokeGrant(sim.ctx, admin, sim.grants[grant].ID)
	return sim.refusal(err)
}

// PutCase adds a version to a case.
func (sim *Simulation) PutCase(id string, u api.CaseUpdate) error {
	_, err := sim.Cases.Put(sim.ctx, admin, id, u)
	return sim.refusal(err)
}

// AddClaim adds a claim to a case.
func (sim *Simulation) AddClaim(id string, c api.NewClaim) error {
	_, err := sim.Cases.AddClaim(sim.ctx, admin, id, c)
	return sim.refusal(err)
}

// Case returns a case with its claims.
func (sim *Simulation) Case(id string) api.CaseFile {
	file, err := sim.Cases.Get(sim.ctx, admin, id)
	sim.Must(err)
	return file
}

func (sim *Simulation) request(grant string) engine.Request {
	g, _, err := sim.Auth.GrantByToken(sim.ctx, sim.Token(grant))
	sim.Must(err)
	return engine.Request{Grant: cmp.Or(g, &kernel.Grant{})}
}

// Propose makes a proposal under the named grant. Nothing is sent until [Simulation.Send] or [Simulation.Wait].
func (sim *Simulation) Propose(grant string, proposal api.Proposal) api.Decision {
	d, err := sim.Engine.Propose(sim.ctx, sim.request(grant), proposal)
	sim.Must(err)
	return d
}

// Intent returns an intent as a reviewer sees it. It never returns nil.
func (sim *Simulation) Intent(id string) *api.Intent {
	i, err := sim.Engine.ShowIntent(sim.ctx, admin, id)
	sim.Must(err)
	return cmp.Or(i, &api.Intent{Review: &api.Review{}})
}

// Approve has a person approve an intent with the given digest, using their passkey if they have one.
func (sim *Simulation) Approve(person, id, digest string) error {
	opinion := api.Opinion{Digest: digest}
	if key, has := sim.passkeys[person]; has {
		challenge, err := sim.Engine.PasskeyChallenge(sim.ctx, sim.Person(person), id)
		if err != nil {
			return sim.refusal(err)
		}
		opinion.Passkey = key.Assert(challenge.Challenge)
	}
	_, err := sim.Engine.Approve(sim.ctx, sim.Person(person), id, opinion)
	return sim.refusal(err)
}

// RevokeApproval has a person revoke their approval of an intent.
func (sim *Simulation) RevokeApproval(person, id string) error {
	_, err := sim.Engine.RevokeApproval(sim.ctx, sim.Person(person), id, "")
	return sim.refusal(err)
}

// Reroute gives every connector a different destination. The fixtures and the ledger stay the same.
func (sim *Simulation) Reroute() {
	sim.Must(sim.Releases.Activate(sim.ctx, sim.withFakes(sim.release, "another system")))
}

// Now returns the simulated time.
func (sim *Simulation) Now() time.Time {
	now, err := store.Get(sim.ctx, sim.Store, func(tx *store.ReadTx) (time.Time, error) { return tx.Now(), nil })
	sim.Must(err)
	return now
}

// Export writes the record so far, signed with the sandbox's key, and returns the keys that verify it.
func (sim *Simulation) Export(to io.Writer) []evidence.Key {
	records := record.New(record.Config{
		Store: sim.Store, Releases: sim.Releases, Keys: func() signing.Keys { return sim.keys },
	})
	sim.Must(records.Export(sim.ctx, to))
	return sim.keys.Verifiers(sim.scratch.Origin())
}
