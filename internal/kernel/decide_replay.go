package kernel

import (
	"bytes"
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

// DecisionInputs holds the inputs of a decision that cannot be derived reliably from other events, so that the decision
// can be replayed. Its JSON is recorded as "grounds" in the decision's event. It must hold no content of other intents,
// because erasing those would not remove it from here.
type DecisionInputs struct {
	Roles  map[string][]string `json:"roles,omitempty"`
	Meters map[string]Meter    `json:"meters,omitempty"`

	Earlier      *IntentRef `json:"earlier,omitempty"`
	Repeated     *IntentRef `json:"repeated,omitempty"`
	Successor    *IntentRef `json:"successor,omitempty"`
	Compensation *IntentRef `json:"compensation,omitempty"`
	Original     api.State  `json:"original,omitempty"`
	// JoinBlocker is the result of the [JoinCheck], if there was one.
	JoinBlocker JoinBlocker `json:"obstacle,omitempty"`
	// RivalsInDoubt lists only the rivals whose outcome is in doubt, because no other affects a decision.
	RivalsInDoubt []IntentRef   `json:"doubted,omitempty"`
	History       []IntentRef   `json:"history,omitempty"`
	PreApprovals  []api.Advance `json:"advances,omitempty"`
	// LastRead says, for each bound fact of the grant's last read, whether it has changed.
	LastRead map[string]bool `json:"last_read,omitempty"`

	// TurnOutdated is true if the proposal's turn offered a different version of the contract.
	TurnOutdated bool     `json:"outdated,omitzero"`
	Rejected     bool     `json:"rejected,omitzero"`
	Done         []string `json:"done,omitempty"`

	RecordedReading
	// UnusedState is the state that was read, if stored facts then decided the proposal without it.
	UnusedState *contract.State `json:"unused,omitempty"`
}

// RecordedReading is what is recorded of a [Reading] besides its facts.
type RecordedReading struct {
	Incomplete bool                     `json:"unread,omitzero"`
	Reasons    []api.Reason             `json:"obstacles,omitempty"`
	Answers    map[string]ServiceAnswer `json:"answers,omitempty"`
	Asked      *AskedContext            `json:"asked,omitempty"`
	// KeyedHash is the state hash, if it was computed with the data key.
	KeyedHash string `json:"keyed_hash,omitempty"`
}

// AskedContext is the context that policy services were asked about. It is recorded only if it had changed by the time
// of the decision.
type AskedContext struct {
	CaseVersion int64       `json:"case_version,omitzero"`
	Claims      []string    `json:"claims,omitempty"`
	Run         RunPosition `json:"run,omitzero"`
}

// Meter is the usage of a budget or grant before a decision, and the amount that admitting the proposal adds.
type Meter struct {
	Used  int64 `json:"used"`
	Takes int64 `json:"takes"`
}

// IntentRef is the part of another intent that a decision depends on.
type IntentRef struct {
	ID    string    `json:"id"`
	State api.State `json:"state"`
	Since time.Time `json:"since,omitzero"`
	// Same is true if the intent has the candidate's arguments or, for the repeated intent, its consequence.
	Same  bool        `json:"same,omitzero"`
	Told  bool        `json:"told,omitzero"`
	Undo  api.State   `json:"undo,omitempty"`
	Later []api.State `json:"later,omitempty"`
}

func refTo(i *Intent) *IntentRef {
	if i == nil {
		return nil
	}
	return &IntentRef{ID: i.ID, State: i.State}
}

func (d *decision) inputs() *DecisionInputs {
	f := &d.facts
	in := &DecisionInputs{
		Repeated: refTo(f.Repeated), Successor: refTo(f.Successor), Compensation: refTo(f.Compensation),
		Original: f.Original, Rejected: f.Run.Rejected, Done: f.Run.Done, JoinBlocker: d.joinBlocker,
	}
	if e := f.Earlier; e != nil {
		in.Earlier = &IntentRef{e.ID, e.State, e.Since, e.Normal.ArgsDigest == d.Normal.ArgsDigest, e.Told, e.Undo, e.Later}
	}
	if in.Repeated != nil {
		in.Repeated.Same = d.sameConsequence(f.Repeated)
	}
	if t := f.Run.Turn; t != nil && d.Action != nil {
		in.TurnOutdated = t.Offered[d.Action.Name] != "" && t.Offered[d.Action.Name] != d.Action.Digest
	}
	if d.reading == nil {
		return in
	}
	in.RecordedReading = d.reading.recorded(d.resolved)
	in.KeyedHash = d.reading.keyedHash(d.Action, d.Normal.Resources)
	if d.assessed == nil {
		in.UnusedState = &d.reading.State
		return in
	}
	if len(f.Roles) > 0 {
		in.Roles = f.Roles
	}
	for _, c := range d.assessed.charges {
		if in.Meters == nil {
			in.Meters = map[string]Meter{}
		}
		in.Meters[c.Meter] = Meter{f.MeterUsage[c.Meter], c.Amount}
	}
	for _, r := range f.Rivals {
		if isInDoubt(r.State) {
			in.RivalsInDoubt = append(in.RivalsInDoubt, IntentRef{ID: r.ID, State: r.State})
		}
	}
	for _, past := range f.History {
		in.History = append(in.History, *refTo(past))
	}
	for _, a := range f.PreApprovals {
		if a.StateHash == "" || d.reading.hasStateHash(d.Action, d.Normal.Resources, a.StateHash) {
			advance := a.Advance
			advance.StateHash = ""
			in.PreApprovals = append(in.PreApprovals, advance)
		}
	}
	in.LastRead = d.changedFacts(f.LastRead, d.reading)
	return in
}

func (r *Reading) recorded(decided Origin) RecordedReading {
	recorded := RecordedReading{Incomplete: !r.Complete, Answers: r.answers}
	for _, why := range r.Reasons {
		if !strings.HasPrefix(string(why.Code), "policy_") { // replay derives policy reasons from the answers
			recorded.Reasons = append(recorded.Reasons, why)
		}
	}
	o := r.Asked
	if o != nil &&
		(o.CaseVersion != decided.CaseVersion || o.Run != decided.Run || !slices.Equal(o.Claims, decided.Claims)) {
		recorded.Asked = &AskedContext{o.CaseVersion, o.Claims, o.Run}
	}
	return recorded
}

// RestoreFacts adds the recorded intents and pre-approvals to the facts of a replay.
func (in *DecisionInputs) RestoreFacts(c *Candidate, f *Facts) {
	intent := func(m *IntentRef) *Intent {
		if m == nil {
			return nil
		}
		i := &Intent{ID: m.ID, State: m.State, Since: m.Since, Told: m.Told}
		if m.Same {
			i.Normal = c.Normal
		}
		return i
	}
	f.Repeated, f.Successor = intent(in.Repeated), intent(in.Successor)
	f.Compensation, f.Original = intent(in.Compensation), in.Original
	if e := in.Earlier; e != nil {
		f.Earlier = &Earlier{Intent: intent(e), FollowUps: FollowUps{e.Undo, e.Later}}
	}
	for _, m := range in.RivalsInDoubt {
		f.Rivals = append(f.Rivals, Rival{ID: m.ID, State: m.State})
	}
	for _, a := range in.PreApprovals {
		f.PreApprovals = append(f.PreApprovals, &PreApproval{Advance: a})
	}
}

// RestoreJoinCheck returns the recorded result of the join check, if the candidate needs one under these facts.
func (in *DecisionInputs) RestoreJoinCheck(c *Candidate, f Facts) JoinCheck {
	if finished := c.NeedsJoinCheck(f); finished != nil {
		return JoinCheck{finished.ID, in.JoinBlocker}
	}
	return JoinCheck{}
}

// RestoreLastRead builds a last read that differs from the reading in exactly the facts that were recorded as changed.
func (in *DecisionInputs) RestoreLastRead(c *Candidate, r *Reading) *LastRead {
	if in.LastRead == nil {
		return nil
	}
	now, last := c.Action.Fingerprints(r.Facts), &LastRead{Facts: map[string]string{}}
	for name, changed := range in.LastRead {
		last.Facts[name] = now[name]
		if changed {
			last.Facts[name] = "another"
		}
	}
	return last
}

// ProposalSubject returns a proposal, with these normalised arguments and facts, in the form that a contract's expressions
// take.
func ProposalSubject(g *Grant, p api.Proposal, args, facts canon.Object) contract.Subject {
	return originOf(g, p).subject(args, facts)
}

// RestoreReading rebuilds a reading from the record, in place of [Candidate.Read]. The recorded state was read with
// args, under an action that may belong to a different release. It returns a [contract.MissingFactError] if the
// candidate's action needs something that was not recorded.
func (c *Candidate) RestoreReading(
	under *release.Action, args canon.Object, state contract.State, recorded RecordedReading, facts Facts,
) (*Reading, error) {
	r := &Reading{
		State: state, Complete: !recorded.Incomplete, Reasons: slices.Clip(recorded.Reasons), KeyedHash: recorded.KeyedHash,
	}
	pinFailed := hasCode(recorded.Reasons, api.ContractChanged)
	// If the reading is incomplete although every read succeeded, then a pin or the guard of an undo failed.
	otherFailure := recorded.Incomplete && len(state.Facts) == len(under.Sources())
	if c.Action.Digest != under.Digest && (!pinFailed && !otherFailure || !slices.Equal(c.Action.Pins, under.Pins)) {
		earlier := contract.RecordedState{
			State: state, Contract: under.Contract, Args: args,
			InvalidArguments: hasCode(recorded.Reasons, api.InvalidArguments),
		}
		if pinFailed {
			earlier.Contract = &contract.Contract{}
		}
		s := c.origin.subject(c.Normal.Args, nil)
		s.Now = facts.Now
		reused, err := c.Action.ReuseState(c.Action.Vars(s), earlier)
		if missing, ok := errors.AsType[contract.MissingFactError](err); ok {
			return nil, missing
		}
		r.State = reused
		if recorded.Incomplete {
			r.Reasons = nil
		}
		r.finish(err)
	}
	if !r.Complete || c.Action.Policy.Services == nil {
		return r, nil
	}
	for _, service := range c.Action.Policy.Services {
		_, asked := recorded.Answers[service.Name]
		if !asked || !slices.ContainsFunc(under.Policy.Services, func(s policy.Service) bool { return s.Equal(service) }) {
			return nil, contract.MissingFactError{Fact: "an answer of the service of rule " + service.Name}
		}
	}
	o := c.resolveOrigin(facts)
	if recorded.Asked != nil {
		o.CaseVersion, o.Claims, o.Run = recorded.Asked.CaseVersion, recorded.Asked.Claims, recorded.Asked.Run
	}
	return r.applyServiceAnswers(c.Action, o, recorded.Answers), nil
}

// SameOutcome reports whether two decisions on one proposal have the same verdict, reason codes and required approvals.
// It ignores their order and the names of rules, which do not affect what happens.
func SameOutcome(a, b api.Ruled) bool {
	return a.Decision == b.Decision && a.Duplicate == b.Duplicate &&
		slices.Equal(canon.Distinct(a.Reasons), canon.Distinct(b.Reasons)) &&
		bytes.Equal(encodeQuorums(a.Quorums), encodeQuorums(b.Quorums))
}

func encodeQuorums(quorums []api.Quorum) []byte {
	var all []any
	for _, q := range quorums {
		q.Rule = ""
		all = append(all, q)
	}
	return canon.Bytes(canon.Set(all))
}
