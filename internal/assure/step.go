package assure

import (
	"cmp"
	"strings"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/release/identity"
)

// step is one step of a scenario.
type step struct {
	verb   string // the YAML key that gives the kind of step, such as "propose"
	at     *yamlfile.Node
	do     stepFunc
	intent string // the name of the intent that the step refers to or creates
	hold   bool
	expect *yamlfile.Node
	person string // the person who acts, if any
	// These are set for a step that proposes.
	action, grant string
	proposal      func(*Simulation) api.Proposal
}

// stepFunc runs a step. A step that proposes returns the decision. The error is Doorsill's refusal of any other
// request.
type stepFunc func(*Simulation) (*api.Decision, error)

// stepParser parses a step. Value is the YAML value of its verb.
type stepParser func(r *stepReader, s *step, value *yamlfile.Node) stepFunc

// String returns a short description of the step, such as "propose payment.release".
func (s *step) String() string {
	if value := s.at.Get(s.verb).Scalar(); value != nil {
		return s.verb + " " + canon.Text(value)
	}
	return s.verb
}

// stepReader parses the steps of one scenario. It tracks the intents that earlier steps have proposed and named.
type stepReader struct {
	release  *release.Release
	setup    *setup
	proposed bool
	intents  []string
}

// verbs gives, for each kind of step, the fields that it accepts besides expect and hold, and the function that parses
// it.
var verbs = map[string]struct {
	fields string
	read   stepParser
}{
	"propose": {"args as name purpose case case_version claims run model prompt adapter repeat_of",
		(*stepReader).propose},
	"read_state": {"args as", (*stepReader).readState},
	"compensate": {"as name", (*stepReader).compensate},
	"approve": {"intent", byPerson(func(sim *Simulation, who api.Person, i *api.Intent) error {
		return sim.Approve(who.ID, i.ID, i.Digest)
	})},
	"reject": {"intent", byPerson(func(sim *Simulation, who api.Person, i *api.Intent) error {
		return errorOf(sim.Engine.Reject(sim.ctx, who, i.ID, api.Opinion{Digest: i.Digest}))
	})},
	"revoke_approval": {"intent", byPerson(func(sim *Simulation, who api.Person, i *api.Intent) error {
		return sim.RevokeApproval(who.ID, i.ID)
	})},
	"cancel": {"intent", byPerson(func(sim *Simulation, who api.Person, i *api.Intent) error {
		return errorOf(sim.Engine.Cancel(sim.ctx, who, i.ID, ""))
	})},
	"reconcile": {"intent", byPerson(func(sim *Simulation, who api.Person, i *api.Intent) error {
		return errorOf(sim.Engine.Refresh(sim.ctx, who, i.ID))
	})},
	"resolve": {"intent outcome force", func(r *stepReader, s *step, value *yamlfile.Node) stepFunc {
		resolution := api.Resolution{Note: "in a scenario", Force: s.at.Get("force").Bool()}
		resolution.Outcome = s.at.Require("outcome", "write applied or not_applied").Choice(api.Applied, api.NotApplied)
		return byPerson(func(sim *Simulation, who api.Person, i *api.Intent) error {
			answer := resolution
			answer.Revision = i.Revision
			return errorOf(sim.Engine.Resolve(sim.ctx, who, i.ID, answer))
		})(r, s, value)
	}},
	"revoke": {"intent", func(r *stepReader, _ *step, value *yamlfile.Node) stepFunc {
		grant := r.grant(value)
		return func(sim *Simulation) (*api.Decision, error) { return nil, sim.Revoke(grant) }
	}},
	"put_case": {"intent", func(_ *stepReader, _ *step, value *yamlfile.Node) stepFunc {
		update, id := readCase(value, "id"), value.Require("id", "name the case").Text()
		return func(sim *Simulation) (*api.Decision, error) { return nil, sim.PutCase(id, update) }
	}},
	"add_claim": {"intent", func(r *stepReader, _ *step, value *yamlfile.Node) stepFunc {
		claim, id := readClaim(value, r.setup.Now, "case"), value.Require("case", "name the case").Text()
		return func(sim *Simulation) (*api.Decision, error) { return nil, sim.AddClaim(id, claim) }
	}},
	"change": {"intent", func(_ *stepReader, _ *step, value *yamlfile.Node) stepFunc {
		value.NotEmpty("give the facts that change").Fields()
		return infallible(func(sim *Simulation) { sim.Facts = Merge(sim.Facts, value.Value()).(canon.Object) })
	}},
	"fault": {"", func(_ *stepReader, _ *step, value *yamlfile.Node) stepFunc {
		fault := Fault(value.Choice(names(LoseRequest, LoseReply, ArriveLate, FalseSuccess)...))
		return infallible(func(sim *Simulation) { sim.Fault = fault })
	}},
	"down": {"intent", setDown(true)},
	"up":   {"intent", setDown(false)},
	"wait": {"intent", func(_ *stepReader, s *step, value *yamlfile.Node) stepFunc {
		span := value.Duration(0)
		return infallible(func(sim *Simulation) {
			sim.Wait(span)
			sim.HoldGate(s.hold)
		})
	}},
}

func errorOf(_ any, err error) error { return err }

// infallible makes a stepFunc of a step that has no decision and cannot be refused.
func infallible(do func(*Simulation)) stepFunc {
	return func(sim *Simulation) (*api.Decision, error) { do(sim); return nil, nil }
}

func (r *stepReader) read(n *yamlfile.Node) *step {
	s := &step{at: n, expect: n.Get("expect")}
	given := n.PresentKeys(canon.Keys(verbs)...)
	if fields := n.Fields(); len(given) == 0 && len(fields) > 0 {
		fields[0].Errorf("is not a step; %s", yamlfile.Suggest(fields[0].Key, canon.Keys(verbs)))
	} else if len(given) != 1 {
		n.Errorf("a step does one of %s; start each step with its own dash", strings.Join(canon.Keys(verbs), ", "))
	}
	if len(given) != 1 {
		r.proposed = true // it may be a misspelt proposal, so do not report follow-on errors
		return s
	}
	s.verb = given[0]
	n.AllowKeys(append(strings.Fields(verbs[s.verb].fields), s.verb, "expect", "hold")...)
	s.hold, s.intent = n.Get("hold").Bool(), n.Get("intent").Choice(r.intents...)
	s.do = verbs[s.verb].read(r, s, n.Get(s.verb))
	validateExpectation(s.expect, s.verb)
	return s
}

func (r *stepReader) grant(n *yamlfile.Node) string {
	return cmp.Or(n.Choice(canon.Keys(r.setup.grants)...), DefaultGrant)
}

// declareIntent notes that a step proposes, and registers the name that it gives to its intent.
func (r *stepReader) declareIntent(s *step) {
	r.proposed = true
	if s.at.Get("name").Exists() {
		s.intent = s.at.Get("name").NotEmpty("give a name by which later steps find the intent").Text()
		r.intents = append(r.intents, s.intent)
	}
}

func (r *stepReader) propose(s *step, action *yamlfile.Node) stepFunc {
	n := s.at
	s.action = action.Choice(canon.Keys(r.release.Actions)...)
	written := api.Proposal{
		Action: s.action, Args: readJSON(n.Get("args")), Purpose: n.Get("purpose").Text(), Run: n.Get("run").Text(),
		Case: n.Get("case").Text(), CaseVersion: int64(n.Get("case_version").Int(1, 1<<30, 0)),
		Claims: n.Get("claims").Texts(),
		Versions: api.Versions{
			Model: n.Get("model").Text(), Prompt: n.Get("prompt").Text(), Adapter: n.Get("adapter").Text(),
		},
	}
	repeated := n.Get("repeat_of").Choice(r.intents...)
	s.grant = r.grant(n.Get("as"))
	s.proposal = func(sim *Simulation) api.Proposal {
		proposal := written
		proposal.StateHash = sim.hashes[s.grant]
		if repeated != "" {
			proposal.RepeatOf = sim.intents[repeated]
		}
		delete(sim.hashes, s.grant)
		return proposal
	}
	r.declareIntent(s)
	return func(sim *Simulation) (*api.Decision, error) { return new(sim.Propose(s.grant, s.proposal(sim))), nil }
}

func (r *stepReader) readState(s *step, action *yamlfile.Node) stepFunc {
	grant := r.grant(s.at.Get("as"))
	query := api.StateQuery{Action: action.Choice(canon.Keys(r.release.Actions)...), Args: readJSON(s.at.Get("args"))}
	return func(sim *Simulation) (*api.Decision, error) {
		snapshot, why, err := sim.Engine.ReadState(sim.ctx, sim.request(grant).Grant, query)
		sim.hashes[grant] = snapshot.StateHash
		if why != nil {
			return nil, kernel.Conflictf("%s", why[0].Message)
		}
		return nil, err
	}
}

func (r *stepReader) compensate(s *step, value *yamlfile.Node) stepFunc {
	original := value.Choice(r.intents...)
	s.grant = r.grant(s.at.Get("as"))
	r.declareIntent(s)
	return func(sim *Simulation) (*api.Decision, error) {
		d, err := sim.Engine.Compensate(sim.ctx, sim.request(s.grant), sim.intents[original])
		if err != nil {
			return nil, err
		}
		return &d, nil
	}
}

// byPerson returns the parser for a step in which a person acts on an intent. The person must be listed in the setup,
// or be the admin or the requestor of a grant.
func byPerson(do func(*Simulation, api.Person, *api.Intent) error) stepParser {
	return func(r *stepReader, s *step, value *yamlfile.Node) stepFunc {
		known := append(canon.Keys(r.setup.people), "admin")
		for _, n := range r.setup.grants {
			known = append(known, strings.TrimPrefix(readGrant(n).Requestor, "person:"))
		}
		s.person = identity.Principal("person", value.Choice(canon.Distinct(known)...))
		if !r.proposed {
			value.Errorf("nothing has been proposed yet")
		}
		return func(sim *Simulation) (*api.Decision, error) {
			if sim.intents[s.intent] == "" {
				return nil, kernel.NotFoundf("there is no such intent, because the proposal did not create one")
			}
			return nil, do(sim, sim.Person(s.person), sim.Intent(sim.intents[s.intent]))
		}
	}
}

// setDown returns the parser for a step that takes a connector down or brings it back up.
func setDown(down bool) stepParser {
	return func(r *stepReader, _ *step, value *yamlfile.Node) stepFunc {
		name := value.Choice(canon.Keys(r.release.Connectors)...)
		return infallible(func(sim *Simulation) { sim.Down[name] = down })
	}
}
