package assure

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/engine"
	"github.com/doorsill/doorsill/internal/engine/signing"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/service/auth"
	"github.com/doorsill/doorsill/internal/service/cases"
	"github.com/doorsill/doorsill/internal/service/record"
	"github.com/doorsill/doorsill/internal/store"
)

var admin = api.Person{ID: kernel.Admin, Roles: []string{kernel.AdminRole}}

// Play is one history on a stage. After a failure of the machinery or of a fixture, its
// methods do nothing of use, and [Play.Err] says why. What Doorsill refuses, they return.
type Play struct {
	*Stage
	*World

	ctx     context.Context
	setting *Setting
	err     error
	grants  map[string]api.Credential
	// intents has the latest under no name.
	intents map[string]string
	// hashes has the state that each grant has read, and is yet to bring.
	hashes map[string]string
	// followers has the grant that waits to hear of each open intent.
	followers map[string]string
}

// Begin clears the stage, and enters the setting's people, cases and grants.
func (s *Stage) Begin(ctx context.Context, setting *Setting) *Play {
	s.executor.reset(ctx)
	s.world = &World{Facts: setting.Facts, Ledger: []string{}, Down: map[string]bool{}, fixtures: setting.fixtures}
	s.clock.Store(&setting.Now)
	p := &Play{Stage: s, World: s.world, ctx: ctx, setting: setting, grants: map[string]api.Credential{}, intents: map[string]string{}, hashes: map[string]string{}, followers: map[string]string{}}
	p.Must(s.scratch.Clear(ctx))
	p.Must(s.Releases.Activate(ctx, s.release))
	p.Must(auth.BootstrapAdmin(ctx, s.scratch.Store, false, func() (string, error) { return auth.NewToken(auth.PersonPrefix), nil }))
	enter := func(n *yamlfile.Node, refusal error) {
		if refusal != nil {
			p.Must(fmt.Errorf("%s: %s: %w", place(n), n.Path, refusal))
		}
	}
	for _, name := range canon.Keys(setting.people) {
		enter(setting.people[name], p.Enrol(readPerson(setting.people[name])))
	}
	for _, id := range canon.Keys(setting.cases) {
		n := setting.cases[id]
		enter(n, p.PutCase(id, readCase(n, "claims")))
		for _, claim := range n.Get("claims").Items() {
			enter(claim, p.AddClaim(id, readClaim(claim, setting.Now)))
		}
	}
	for _, name := range canon.Keys(setting.grants) {
		enter(setting.grants[name], p.Issue(name, p.Terms(name)))
	}
	return p
}

// Err is the first failure that is no refusal of Doorsill's.
func (p *Play) Err() error { return cmp.Or(p.World.Err, p.err) }

// Must fails the play at any error.
func (p *Play) Must(err error) { p.err = cmp.Or(p.err, err) }

// refusal is err if Doorsill refused, and fails the play at any other.
func (p *Play) refusal(err error) error {
	if _, is := errors.AsType[*kernel.Denial](err); !is {
		p.Must(err)
	}
	return err
}

// Context ends when the play is to stop.
func (p *Play) Context() context.Context { return p.ctx }

func (p *Play) authority() *auth.Service {
	return auth.New(p.Store, p.Releases, slog.New(slog.DiscardHandler))
}

func (p *Play) registry() *cases.Service { return cases.New(p.Store, p.Releases) }

// Enrol adds a person.
func (p *Play) Enrol(person api.Person) error {
	_, err := p.authority().EnrolPerson(p.ctx, admin, person)
	return p.refusal(err)
}

// Person is one as they are enrolled, or else one with no roles.
func (p *Play) Person(id string) api.Person {
	person, err := store.Get(p.ctx, p.scratch.Store, func(tx *store.ReadTx) (*api.Person, error) { return tx.Person(id) })
	p.Must(err)
	return *cmp.Or(person, &api.Person{ID: id})
}

// Terms are those of a grant of the setting.
func (p *Play) Terms(grant string) api.NewGrant { return readGrant(p.setting.grants[grant]) }

// Issue makes a grant under a name.
func (p *Play) Issue(grant string, asked api.NewGrant) (err error) {
	p.grants[grant], err = p.authority().IssueGrant(p.ctx, admin, asked)
	return p.refusal(err)
}

// Token is a grant's.
func (p *Play) Token(grant string) string { return p.grants[grant].Token }

// Revoke ends a grant.
func (p *Play) Revoke(grant string) error {
	_, err := p.authority().RevokeGrant(p.ctx, admin, p.grants[grant].ID)
	return p.refusal(err)
}

// PutCase adds a version to a case.
func (p *Play) PutCase(id string, u api.CaseUpdate) error {
	_, err := p.registry().Put(p.ctx, admin, id, u)
	return p.refusal(err)
}

// AddClaim adds a claim to a case.
func (p *Play) AddClaim(id string, c api.NewClaim) error {
	_, err := p.registry().AddClaim(p.ctx, admin, id, c)
	return p.refusal(err)
}

// Case is a case with its claims.
func (p *Play) Case(id string) api.CaseFile {
	file, err := p.registry().Get(p.ctx, admin, id)
	p.Must(err)
	return file
}

func (p *Play) request(grant string) engine.Request {
	g, _, err := p.authority().GrantByToken(p.ctx, p.Token(grant))
	p.Must(err)
	return engine.Request{Grant: cmp.Or(g, &kernel.Grant{})}
}

// Propose has a grant propose. Nothing is sent yet.
func (p *Play) Propose(grant string, proposal api.Proposal) api.Decision {
	d, err := p.Engine.Propose(p.ctx, p.request(grant), proposal)
	p.Must(err)
	return d
}

// Intent is one as a reviewer sees it now.
func (p *Play) Intent(id string) *api.Intent {
	i, err := p.Engine.ShowIntent(p.ctx, admin, id)
	p.Must(err)
	return cmp.Or(i, &api.Intent{Review: &api.Review{}})
}

// Approve has a person approve an intent under a digest, with their passkey if they have one.
func (p *Play) Approve(person, id, digest string) error {
	opinion := api.Opinion{Digest: digest}
	if key, has := p.passkeys[person]; has {
		challenge, err := p.Engine.PasskeyChallenge(p.ctx, p.Person(person), id)
		if err != nil {
			return p.refusal(err)
		}
		opinion.Passkey = key.Assert(challenge.Challenge)
	}
	_, err := p.Engine.Approve(p.ctx, p.Person(person), id, opinion)
	return p.refusal(err)
}

// TakeBack has a person revoke their approval.
func (p *Play) TakeBack(person, id string) error {
	_, err := p.Engine.RevokeApproval(p.ctx, p.Person(person), id, "")
	return p.refusal(err)
}

// Reroute points every connector at another system, which has the same fixtures and ledger.
func (p *Play) Reroute() { p.Must(p.Releases.Activate(p.ctx, p.staged(p.release, "another system"))) }

// Now is the world's time.
func (p *Play) Now() time.Time {
	now, err := store.Get(p.ctx, p.scratch.Store, func(tx *store.ReadTx) (time.Time, error) { return tx.Now(), nil })
	p.Must(err)
	return now
}

// Export writes the record of the play so far, signed by the stage's own key, which it gives.
func (p *Play) Export(to io.Writer) []evidence.Key {
	p.Must((record.New(record.Config{Store: p.Store, Releases: p.Releases, Keys: func() signing.Keys { return p.keys }})).Export(p.ctx, to))
	return p.keys.Verifiers(p.scratch.Origin())
}
