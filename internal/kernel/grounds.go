package kernel

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/release/contract"
	"github.com/doorsill/doorsill/internal/release/policy"
)

// Grounds is what a decision saw that no other event tells for certain. Its JSON is part of the record.
// It has nothing of another story's content, which erasure would not find here.
type Grounds struct {
	Roles  map[string][]string `json:"roles,omitempty"`
	Meters map[string]Meter    `json:"meters,omitempty"`

	Earlier      *Mention  `json:"earlier,omitempty"`
	Repeated     *Mention  `json:"repeated,omitempty"`
	Successor    *Mention  `json:"successor,omitempty"`
	Compensation *Mention  `json:"compensation,omitempty"`
	Original     api.State `json:"original,omitempty"`
	// Obstacle is what a recheck found against joining a finished intent.
	Obstacle Obstacle `json:"obstacle,omitempty"`
	// Doubted is the rivals in doubt. No other bears on a decision.
	Doubted  []Mention     `json:"doubted,omitempty"`
	History  []Mention     `json:"history,omitempty"`
	Advances []api.Advance `json:"advances,omitempty"`
	// LastRead says, of each fact that the grant's last read binds, whether it has moved.
	LastRead map[string]bool `json:"last_read,omitempty"`

	// Outdated says that its turn offered another contract.
	Outdated bool     `json:"outdated,omitzero"`
	Rejected bool     `json:"rejected,omitzero"`
	Done     []string `json:"done,omitempty"`

	Heard
	// Unused is state that was read, where the record then settled the decision.
	Unused *contract.State `json:"unused,omitempty"`
}

// Heard is a reading, less its facts.
type Heard struct {
	Unread    bool              `json:"unread,omitzero"`
	Obstacles []api.Reason      `json:"obstacles,omitempty"`
	Answers   map[string]Answer `json:"answers,omitempty"`
	Asked     *Asked            `json:"asked,omitempty"`
	// KeyedHash is its state hash, if that is keyed.
	KeyedHash string `json:"keyed_hash,omitempty"`
}

// Asked is what policy services were asked about, where that had moved by the decision.
type Asked struct {
	CaseVersion int64    `json:"case_version,omitzero"`
	Claims      []string `json:"claims,omitempty"`
	Run         InRun    `json:"run,omitzero"`
}

// Meter is an allowance's total, and what a decision takes from it if it admits.
type Meter struct {
	Used  int64 `json:"used"`
	Takes int64 `json:"takes"`
}

// Mention is another intent, as far as a decision looks at it.
type Mention struct {
	ID    string    `json:"id"`
	State api.State `json:"state"`
	Since time.Time `json:"since,omitzero"`
	// Same says that it has the candidate's arguments.
	Same  bool        `json:"same,omitzero"`
	Told  bool        `json:"told,omitzero"`
	Undo  api.State   `json:"undo,omitempty"`
	Later []api.State `json:"later,omitempty"`
}

func mention(i *Intent) *Mention {
	if i == nil {
		return nil
	}
	return &Mention{ID: i.ID, State: i.State}
}

func (d *decision) grounds() *Grounds {
	f := &d.facts
	g := &Grounds{Repeated: mention(f.Repeated), Successor: mention(f.Successor), Compensation: mention(f.Compensation), Original: f.Original, Rejected: f.Run.Rejected, Done: f.Run.Done}
	g.Obstacle = d.obstacle
	if e := f.Earlier; e != nil {
		g.Earlier = &Mention{e.ID, e.State, e.Since, e.Normal.ArgsDigest == d.Normal.ArgsDigest, e.Told, e.Undo, e.Later}
	}
	if g.Repeated != nil {
		g.Repeated.Same = d.SameConsequence(f.Repeated)
	}
	if t := f.Run.Turn; t != nil && d.Action != nil {
		g.Outdated = t.Offered[d.Action.Name] != "" && t.Offered[d.Action.Name] != d.Action.Digest
	}
	if d.reading == nil {
		return g
	}
	g.Heard = d.reading.heard(d.standing)
	g.KeyedHash = d.reading.keyedHash(d.Action, d.Normal.Resources)
	if d.assessed == nil {
		g.Unused = &d.reading.State
		return g
	}
	if len(f.Roles) > 0 {
		g.Roles = f.Roles
	}
	for _, c := range d.assessed.charges {
		if g.Meters == nil {
			g.Meters = map[string]Meter{}
		}
		g.Meters[c.Meter] = Meter{f.Used[c.Meter], c.Amount}
	}
	for _, r := range f.Rivals {
		if doubted(r.State) {
			g.Doubted = append(g.Doubted, Mention{ID: r.ID, State: r.State})
		}
	}
	for _, past := range f.History {
		g.History = append(g.History, *mention(past))
	}
	for _, a := range f.Advances {
		if a.StateHash == "" || d.reading.hasStateHash(d.Action, d.Normal.Resources, a.StateHash) {
			g.Advances = append(g.Advances, a.Advance)
			g.Advances[len(g.Advances)-1].StateHash = ""
		}
	}
	g.LastRead = d.moved(f.LastRead, d.reading)
	return g
}

func (r *Reading) heard(decided Origin) Heard {
	h := Heard{Unread: !r.Whole, Answers: r.answers}
	for _, why := range r.Reasons {
		if !strings.HasPrefix(string(why.Code), "policy_") { // those follow from the answers
			h.Obstacles = append(h.Obstacles, why)
		}
	}
	if o := r.Asked; o != nil && (o.CaseVersion != decided.CaseVersion || o.Run != decided.Run || !slices.Equal(o.Claims, decided.Claims)) {
		h.Asked = &Asked{o.CaseVersion, o.Claims, o.Run}
	}
	return h
}

// Recall puts in the facts what the grounds say of other intents and of approvals in advance.
func (g *Grounds) Recall(c *Candidate, f *Facts) {
	intent := func(m *Mention) *Intent {
		if m == nil {
			return nil
		}
		i := &Intent{ID: m.ID, State: m.State, Since: m.Since, Told: m.Told}
		if m.Same {
			i.Normal = c.Normal
		}
		return i
	}
	f.Repeated, f.Successor, f.Compensation, f.Original = intent(g.Repeated), intent(g.Successor), intent(g.Compensation), g.Original
	if e := g.Earlier; e != nil {
		f.Earlier = &Earlier{Intent: intent(e), Sequel: Sequel{e.Undo, e.Later}}
	}
	for _, m := range g.Doubted {
		f.Rivals = append(f.Rivals, Rival{ID: m.ID, State: m.State})
	}
	for _, a := range g.Advances {
		f.Advances = append(f.Advances, &Advance{Advance: a})
	}
}

// RecallRecheck is the recheck that a candidate wants under these facts, with the result that the grounds have.
func (g *Grounds) RecallRecheck(c *Candidate, f Facts) Recheck {
	if finished := c.WantsRecheck(f); finished != nil {
		return Recheck{finished.ID, g.Obstacle}
	}
	return Recheck{}
}

// RecallLastRead is a last read from which a reading has moved as the grounds say.
func (g *Grounds) RecallLastRead(c *Candidate, r *Reading) *LastRead {
	if g.LastRead == nil {
		return nil
	}
	now, last := c.Action.Fingerprints(r.Facts), &LastRead{Facts: map[string]string{}}
	for name, moved := range g.LastRead {
		if last.Facts[name] = now[name]; moved {
			last.Facts[name] = "another"
		}
	}
	return last
}

// Subject is a proposal with these canonical arguments and facts, as a contract's calls see it.
func Subject(g *Grant, p api.Proposal, args, facts canon.Object) contract.Subject {
	return originOf(g, p).subject(args, facts)
}

// Reread is [Candidate.Read] with a reading on record in place of any call. That was made of these arguments
// under an action which may be another release's. The error says what the candidate's own needs, and it lacks.
func (c *Candidate) Reread(under *release.Action, args canon.Object, state contract.State, h Heard, facts Facts) (*Reading, error) {
	r := &Reading{State: state, Whole: !h.Unread, Reasons: slices.Clip(h.Obstacles), KeyedHash: h.KeyedHash}
	// With every read made, what failed was a pin or the guard of an undo.
	unpinned, besides := has(h.Obstacles, api.ContractChanged), h.Unread && len(state.Facts) == len(under.Sources())
	if c.Action.Digest != under.Digest && (!unpinned && !besides || !slices.Equal(c.Action.Pins, under.Pins)) {
		earlier := contract.Earlier{State: state, Under: under.Contract, Args: args, Unfit: has(h.Obstacles, api.InvalidArguments)}
		if unpinned {
			earlier.Under = &contract.Contract{}
		}
		s := c.origin.subject(c.Normal.Args, nil)
		s.Now = facts.Now
		recalled, err := c.Action.Recall(c.Action.Vars(s), earlier)
		if lacking, is := errors.AsType[contract.Unrecorded](err); is {
			return nil, lacking
		}
		if r.State = recalled; h.Unread {
			r.Reasons = nil
		}
		r.ended(err)
	}
	if !r.Whole || c.Action.Policy.Services == nil {
		return r, nil
	}
	for _, service := range c.Action.Policy.Services {
		if _, asked := h.Answers[service.Name]; !asked || !slices.ContainsFunc(under.Policy.Services, func(s policy.Service) bool { return s.Is(service) }) {
			return nil, contract.Unrecorded{Fact: "an answer of the service of rule " + service.Name}
		}
	}
	o := c.within(facts)
	if h.Asked != nil {
		o.CaseVersion, o.Claims, o.Run = h.Asked.CaseVersion, h.Asked.Claims, h.Asked.Run
	}
	return r.heed(c.Action, o, h.Answers), nil
}
