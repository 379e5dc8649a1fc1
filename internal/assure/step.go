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

// Step is one thing that happens in a scenario.
type Step struct {
	// Verb is the key that names it, such as propose.
	Verb string

	at     *yamlfile.Node
	do     act
	intent string // the name of the intent that it is about, or that it names
	hold   bool
	expect *yamlfile.Node
	person string // who does it, if a person does
	// grant and proposal are those of a step that proposes.
	grant    string
	proposal func(*Play) api.Proposal
}

// act does a step. It gives the decision if it proposes, and Doorsill's refusal of any other request.
type act func(*Play) (*api.Decision, error)

// String is the step in a few words.
func (s *Step) String() string {
	if value := s.at.Get(s.Verb).Scalar(); value != nil {
		return s.Verb + " " + canon.Text(value)
	}
	return s.Verb
}

// stepReader knows what the steps so far have named.
type stepReader struct {
	release  *release.Release
	setting  *Setting
	proposed bool
	intents  []string
}

// verbs has, for each kind of step, the fields that it takes besides expect and hold, and how it is read.
var verbs = map[string]struct {
	fields string
	read   func(r *stepReader, s *Step, value *yamlfile.Node) act
}{
	"propose":    {"args as name purpose case case_version claims run model prompt adapter repeat_of", (*stepReader).propose},
	"read_state": {"args as", (*stepReader).readState},
	"compensate": {"as name", (*stepReader).compensate},
	"approve": {"intent", byPerson(func(p *Play, who api.Person, i *api.Intent) error {
		return p.Approve(who.ID, i.ID, i.Digest)
	})},
	"reject": {"intent", byPerson(func(p *Play, who api.Person, i *api.Intent) error {
		return second(p.Engine.Reject(p.ctx, who, i.ID, api.Opinion{Digest: i.Digest}))
	})},
	"revoke_approval": {"intent", byPerson(func(p *Play, who api.Person, i *api.Intent) error { return p.TakeBack(who.ID, i.ID) })},
	"cancel": {"intent", byPerson(func(p *Play, who api.Person, i *api.Intent) error {
		return second(p.Engine.Cancel(p.ctx, who, i.ID, ""))
	})},
	"reconcile": {"intent", byPerson(func(p *Play, who api.Person, i *api.Intent) error {
		return second(p.Engine.Refresh(p.ctx, who, i.ID))
	})},
	"resolve": {"intent outcome force", func(r *stepReader, s *Step, value *yamlfile.Node) act {
		said := api.Resolution{Note: "in a scenario", Force: s.at.Get("force").Bool()}
		said.Outcome = s.at.Require("outcome", "write applied or not_applied").Choice(api.Applied, api.NotApplied)
		return byPerson(func(p *Play, who api.Person, i *api.Intent) error {
			answer := said
			answer.Revision = i.Revision
			return second(p.Engine.Resolve(p.ctx, who, i.ID, answer))
		})(r, s, value)
	}},
	"revoke": {"intent", func(r *stepReader, _ *Step, value *yamlfile.Node) act {
		grant := r.grant(value)
		return func(p *Play) (*api.Decision, error) { return nil, p.Revoke(grant) }
	}},
	"put_case": {"intent", func(_ *stepReader, _ *Step, value *yamlfile.Node) act {
		update, id := readCase(value, "id"), value.Require("id", "name the case").Text()
		return func(p *Play) (*api.Decision, error) { return nil, p.PutCase(id, update) }
	}},
	"add_claim": {"intent", func(r *stepReader, _ *Step, value *yamlfile.Node) act {
		claim, id := readClaim(value, r.setting.Now, "case"), value.Require("case", "name the case").Text()
		return func(p *Play) (*api.Decision, error) { return nil, p.AddClaim(id, claim) }
	}},
	"change": {"intent", func(_ *stepReader, _ *Step, value *yamlfile.Node) act {
		value.NotEmpty("give the facts that change").Fields()
		return quietly(func(p *Play) { p.Facts = Merge(p.Facts, value.Value()).(canon.Object) })
	}},
	"fault": {"", func(_ *stepReader, _ *Step, value *yamlfile.Node) act {
		fault := Fault(value.Choice(string(LoseRequest), string(LoseReply), string(ArriveLate), string(FalseSuccess)))
		return quietly(func(p *Play) { p.Fault = fault })
	}},
	"down": {"intent", reach(true)},
	"up":   {"intent", reach(false)},
	"wait": {"intent", func(_ *stepReader, s *Step, value *yamlfile.Node) act {
		span := value.Duration(0)
		return quietly(func(p *Play) {
			p.Wait(span)
			p.HoldGate(s.hold)
		})
	}},
}

func second[T any](_ T, err error) error { return err }

func quietly(do func(*Play)) act {
	return func(p *Play) (*api.Decision, error) { do(p); return nil, nil }
}

func (r *stepReader) read(n *yamlfile.Node) *Step {
	s := &Step{at: n, expect: n.Get("expect")}
	given := n.PresentKeys(canon.Keys(verbs)...)
	if fields := n.Fields(); len(given) == 0 && len(fields) > 0 {
		fields[0].Errorf("is not a step; %s", yamlfile.Suggest(fields[0].Key, canon.Keys(verbs)))
	} else if len(given) != 1 {
		n.Errorf("a step does one of %s; start the next with a dash of its own", strings.Join(canon.Keys(verbs), ", "))
	}
	if len(given) != 1 {
		r.proposed = true // it may have been meant to
		return s
	}
	s.Verb = given[0]
	n.AllowKeys(append(strings.Fields(verbs[s.Verb].fields), s.Verb, "expect", "hold")...)
	s.hold, s.intent = n.Get("hold").Bool(), n.Get("intent").Choice(r.intents...)
	s.do = verbs[s.Verb].read(r, s, n.Get(s.Verb))
	checkExpectation(s.expect, s.Verb)
	return s
}

func (r *stepReader) grant(n *yamlfile.Node) string {
	return cmp.Or(n.Choice(canon.Keys(r.setting.grants)...), DefaultGrant)
}

// names takes the name that a step gives its intent.
func (r *stepReader) names(s *Step) {
	r.proposed = true
	if s.at.Get("name").Exists() {
		s.intent = s.at.Get("name").NotEmpty("give a name by which later steps find the intent").Text()
		r.intents = append(r.intents, s.intent)
	}
}

func (r *stepReader) propose(s *Step, action *yamlfile.Node) act {
	n := s.at
	asked := api.Proposal{
		Action: action.Choice(canon.Keys(r.release.Actions)...), Args: json(n.Get("args")), Purpose: n.Get("purpose").Text(), Case: n.Get("case").Text(),
		CaseVersion: int64(n.Get("case_version").Int(1, 1<<30, 0)), Claims: n.Get("claims").Texts(), Run: n.Get("run").Text(),
		Versions: api.Versions{Model: n.Get("model").Text(), Prompt: n.Get("prompt").Text(), Adapter: n.Get("adapter").Text()},
	}
	repeated := n.Get("repeat_of").Choice(r.intents...)
	s.grant, s.proposal = r.grant(n.Get("as")), func(p *Play) api.Proposal {
		proposal := asked
		proposal.StateHash = p.hashes[s.grant]
		if repeated != "" {
			proposal.RepeatOf = p.intents[repeated]
		}
		delete(p.hashes, s.grant)
		return proposal
	}
	r.names(s)
	return func(p *Play) (*api.Decision, error) { return new(p.Propose(s.grant, s.proposal(p))), nil }
}

func (r *stepReader) readState(s *Step, action *yamlfile.Node) act {
	grant, query := r.grant(s.at.Get("as")), api.StateQuery{Action: action.Choice(canon.Keys(r.release.Actions)...), Args: json(s.at.Get("args"))}
	return func(p *Play) (*api.Decision, error) {
		snapshot, why, err := p.Engine.ReadState(p.ctx, p.request(grant).Grant, query)
		p.hashes[grant] = snapshot.StateHash
		if why != nil {
			return nil, kernel.Conflictf("%s", why[0].Message)
		}
		return nil, err
	}
}

func (r *stepReader) compensate(s *Step, value *yamlfile.Node) act {
	original := value.Choice(r.intents...)
	s.grant = r.grant(s.at.Get("as"))
	r.names(s)
	return func(p *Play) (*api.Decision, error) {
		d, err := p.Engine.Compensate(p.ctx, p.request(s.grant), p.intents[original])
		if err != nil {
			return nil, err
		}
		return &d, nil
	}
}

// byPerson reads a step in which a person does something to an intent. The admin, and each requestor, need not be listed.
func byPerson(do func(*Play, api.Person, *api.Intent) error) func(*stepReader, *Step, *yamlfile.Node) act {
	return func(r *stepReader, s *Step, value *yamlfile.Node) act {
		known := append(canon.Keys(r.setting.people), "admin")
		for _, n := range r.setting.grants {
			known = append(known, strings.TrimPrefix(readGrant(n).Requestor, "person:"))
		}
		s.person = identity.Principal("person", value.Choice(canon.Distinct(known)...))
		if !r.proposed {
			value.Errorf("nothing has been proposed yet")
		}
		return func(p *Play) (*api.Decision, error) {
			if p.intents[s.intent] == "" {
				return nil, kernel.NotFoundf("there is no such intent, since its proposal made none")
			}
			return nil, do(p, p.Person(s.person), p.Intent(p.intents[s.intent]))
		}
	}
}

func reach(down bool) func(*stepReader, *Step, *yamlfile.Node) act {
	return func(r *stepReader, _ *Step, value *yamlfile.Node) act {
		name := value.Choice(canon.Keys(r.release.Connectors)...)
		return quietly(func(p *Play) { p.Down[name] = down })
	}
}
