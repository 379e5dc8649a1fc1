package kernel

import (
	"slices"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/base/canon"
)

// maxRunSteps is the most candidates in a run, and also the most turns.
const maxRunSteps = 10_000

// RunID returns the id of a requestor's run with this name.
func RunID(requestor, name string) string { return derivedID("run", []string{requestor, name}) }

// Run is one agent conversation. The store keeps its JSON.
type Run struct {
	api.Run
	// Catalogue is the digest of the actions that the latest turn offered.
	Catalogue string `json:"catalogue,omitempty"`
}

// RunPosition is where in a run a proposal was made.
type RunPosition struct {
	Name string `json:"name"`
	Turn int64  `json:"turn,omitzero"`
	api.Versions
}

// RunQuery tells the store which [RunFacts] to load.
type RunQuery struct {
	ID, Grant string
	// Turn is the number of the turn to load, or zero for the grant's latest.
	Turn int64
	// Key and Action are those of the candidate, and select [RunFacts.Prior].
	Key, Action string
	Done        bool
}

// RunFacts is the stored data of a run. It is empty before the run has begun.
type RunFacts struct {
	Run  *Run
	Turn *Turn
	// Owner is the grant that began the run. It is loaded only if Prior has the queried key.
	Owner *Grant
	// Prior is the latest step with the queried key, or else with the queried action, or else of the whole run.
	// PriorArgs holds that step's arguments.
	Prior     *Step
	PriorArgs string
	// Rejected is true if Prior has the queried key, and a person rejected its intent.
	Rejected bool
	// Done lists the actions that have succeeded in the run: changes that took effect, and reads that returned data.
	Done []string
}

// runOrNew returns a copy of the run, or a new run if there is none.
func (f RunFacts) runOrNew(g *Grant, name string, now time.Time) *Run {
	if f.Run != nil {
		return new(*f.Run)
	}
	return &Run{
		Run: api.Run{ID: RunID(g.Requestor, name), Name: name, Requestor: g.Requestor, Status: api.RunOpen, BeganAt: now},
	}
}

func (r *Run) checkOpen() []api.Reason {
	switch {
	case r == nil:
	case r.Status != api.RunOpen:
		return oneReason(api.RunEnded, "the run is %s: %s", r.Status, r.Why)
	case max(r.Steps, r.Turns) >= maxRunSteps:
		return oneReason(api.RunEnded, "a run may have %d candidates and as many turns; begin another", maxRunSteps)
	}
	return nil
}

func (r *Run) setStatus(status, by, why string) Event {
	r.Status, r.Why = status, why
	return Event{Type: evidence.RunChanged, Subject: r.ID, Data: canon.Object{"by": by, "status": status}}
}

// Close returns the run closed by the agent of g. This does not affect its intents, and a stopped run stays stopped.
// owner is the grant that began the run, and takesPart is true if g has opened a turn or made a proposal in it.
func (r Run) Close(g, owner *Grant, takesPart bool) (*Run, []Event, error) {
	if r.Status != api.RunOpen {
		return &r, nil, nil
	}
	if !g.mayEndRun(owner, takesPart) {
		return nil, nil, Forbiddenf(
			"%s began this run; another agent may close it only after it has opened a turn or proposed in it, "+
				"under a grant that is no narrower", owner.Agent)
	}
	event := r.setStatus(api.RunClosed, g.Agent, g.Agent+" closed it")
	return &r, []Event{event}, nil
}

// SetStatus stops or reopens a run, if the person is its requestor or an operator.
func (r Run) SetStatus(p api.Person, status string) (*Run, []Event, error) {
	if err := Authorize(p, PermSetRunStatus, OwnedBy(r.Requestor)); err != nil {
		return nil, nil, err
	}
	if r.Status == status {
		return &r, nil, nil
	}
	var why string
	if status == api.RunStopped {
		why = p.ID + " stopped it"
	}
	event := r.setStatus(status, p.ID, why)
	return &r, []Event{event}, nil
}

// CanSeeStep reports whether the grant's agent may learn of a step, which any agent of the same requestor may have
// taken.
func (g *Grant) CanSeeStep(s *Step) bool {
	return s.Grant == g.ID || g.Offers(s.Action) && (g.Case == "" || s.Case == CaseSubject(g.Case))
}

// checkPrerequisites returns a reason unless every action that is listed under after has succeeded in the run.
func checkPrerequisites(after, done []string) []api.Reason {
	missing := difference(after, done)
	if len(missing) > 0 {
		return oneReason(api.NotOffered, "it is offered only in a run in which %q have succeeded", missing)
	}
	return nil
}

// checkOffered returns the reasons why the candidate's run or turn does not allow it. It needs no reading.
func (c *Candidate) checkOffered(f RunFacts) []api.Reason {
	if why := f.Run.checkOpen(); why != nil || c.Undoes != nil {
		return why
	}
	switch t := f.Turn; {
	case t == nil && c.Proposal.Turn != 0:
		return oneReason(api.NotOffered, "this grant has opened no turn %d in that run", c.Proposal.Turn)
	case t == nil:
	case t.Offered[c.Action.Name] == "":
		return oneReason(api.NotOffered, "turn %d did not offer it; a new turn says whether it is offered now", t.Number)
	case t.Offered[c.Action.Name] != c.Action.Digest:
		return oneReason(api.NotOffered, "its contract has changed since turn %d offered it; open a new turn", t.Number)
	}
	return checkPrerequisites(c.Action.After, f.Done)
}

// mayEndRun reports whether the grant's agent may close a run, or cause it to be stopped. Owner is the grant that began
// the run, or nil for a new run. The owner's agent may, and so may the agents that delegated to it. Any other agent
// must have taken part in the run, under a grant that is no narrower than the owner's.
func (g *Grant) mayEndRun(owner *Grant, takesPart bool) bool {
	return owner == nil || g.isAgentOrDelegatorOf(owner) || takesPart && g.coversScopeOf(owner)
}

// isAgentOrDelegatorOf reports whether the other grant is for the same agent or one of its delegates. It compares agent
// names and not grant ids, because grants are renewed. It compares whole chains from the root, because a parent can
// give its child any name.
func (g *Grant) isAgentOrDelegatorOf(other *Grant) bool {
	mine, theirs := g.Chain(), other.Chain()
	return len(mine) <= len(theirs) && slices.EqualFunc(mine, theirs[len(theirs)-len(mine):],
		func(a, b api.Holder) bool { return a.Agent == b.Agent })
}

// coversScopeOf reports whether the grant covers all the actions, resources and cases that another does.
func (g *Grant) coversScopeOf(other *Grant) bool {
	return all(other.Actions, g.Offers) && g.checkResources(other.Resources) == nil && g.checkCase(other.Case) == nil
}
