package replay

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/ids"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/release/contract"
	"github.com/doorsill/doorsill/internal/release/policy"
)

// errErased ends the replay of a decision that rests on erased content.
var errErased = errors.New("erased")

// decision is one on record, on its way through the kernel again.
type decision struct {
	*world
	proposal, event *event
	grounds         *kernel.DecisionInputs
	was             Outcome
	// governed is the release that decided it, and under its action there, if it had one.
	governed *release.Release
	under    *release.Action

	candidate *kernel.Candidate
	facts     kernel.Facts
	look      *look
	charges   []policy.Charge
	// caseErased matters only if the decision gets as far as its case.
	caseErased bool
	// follows names the earlier changes that bear on it.
	follows []string
	inexact bool
	// ruling is nil if it could not be replayed.
	ruling *kernel.Ruling
}

// look is a reading on record, with what it was made of.
type look struct {
	Release   string                 `json:"release"`
	Action    string                 `json:"action"`
	Args      canon.Object           `json:"args"`
	Resources []string               `json:"resources"`
	State     contract.State         `json:"state"`
	Heard     kernel.RecordedReading `json:"heard"`
	// Redacted says that secrets were removed from its event.
	Redacted bool `json:"redacted,omitzero"`
}

func (w *world) decide(proposal, e *event) (err error) {
	d := &decision{world: w, proposal: proposal, event: e, grounds: &e.made.Grounds, was: recorded(proposal, e)}
	if d.governed, err = w.governing(proposal.Data.Release); err != nil {
		return err
	}
	d.under = d.governed.Actions[proposal.Data.Action]
	err = d.rule()
	lacking, missing := errors.AsType[contract.MissingFactError](err)
	if err != nil && !missing && !errors.Is(err, errErased) {
		return err
	}
	now := d.was
	if d.ruling != nil {
		now = d.outcome()
	}
	// Under the release that governed, even the rules that matched must be the same.
	same := now.equals(d.was) && (d.replaying() != d.governed || slices.Equal(now.Rules, d.was.Rules))
	now.Intent = d.settle(now, same)
	d.place(now, same)
	if d.telling {
		d.shelf.put("setting "+e.Data.Candidate, d.setting())
	}
	if d.Run != "" && !slices.Contains(d.graded, proposal.Data.Run) {
		return nil
	}
	if d.inexact && d.ruling != nil {
		d.Inexact++
	}
	d.Decisions++
	switch {
	case missing:
		d.Missing++
		d.list(Change{Missing: lacking.Fact})
	case d.ruling == nil:
		d.Erased++
	case same:
		d.Same++
	default:
		d.Changed++
		d.list(Change{Now: &now, Follows: d.follows, Inexact: d.inexact})
	}
	return nil
}

func (d *decision) replaying() *release.Release { return cmp.Or(d.branch, d.governed) }

// assessed reports whether the recorded decision got as far as state and policy.
func (d *decision) assessed() bool { return d.event.Data.Contract != "" }

// rule has the kernel decide, with the facts that it wants.
func (d *decision) rule() (err error) {
	if d.proposal.erased() || d.event.erased() {
		return errErased
	}
	if d.proposal.Data.Redacted {
		return contract.MissingFactError{Fact: "a secret in its arguments"}
	}
	if d.proposal.Data.Abridged {
		return contract.MissingFactError{Fact: "the arguments of a large retry"}
	}
	grants := d.chain(d.proposal.Data.Grant)
	if grants == nil {
		return contract.MissingFactError{Fact: "the grant " + d.proposal.Data.Grant}
	}
	lapsed := func(g *kernel.Grant) bool { return g.CheckActive(d.event.Time) != nil }
	if slices.Contains(d.event.Data.Reasons, api.GrantExpired) && !slices.ContainsFunc(grants, lapsed) {
		shortened := *grants[0] // the clock had been set back since it was issued
		shortened.ExpiresAt = d.event.Time
		grants[0] = &shortened
	}
	d.facts = kernel.Facts{Now: d.event.Time, Grants: grants}
	if err := d.prepare(grants[0]); err != nil {
		return err
	}
	c := d.candidate
	if err := d.gather(c.FactQuery(nil)); err != nil {
		return err
	}
	means := kernel.DecideParams{Candidate: ids.New("cand"), Intent: ids.New("int"), Key: ids.Key(), Batch: d.proposal.Data.Batch}
	if !d.assessed() && d.grounds.UnusedState == nil {
		d.ruling = kernel.Decide(c, d.facts, nil, means)
		if d.ruling != nil {
			return nil
		}
	}
	reading, err := d.read()
	if err == nil {
		err = d.gatherMore(c.FactQuery(reading), reading)
	}
	if err != nil {
		reading = nil // it may be decided without
	}
	d.ruling = kernel.Decide(c, d.facts, reading, means)
	if d.ruling == nil {
		return err
	}
	return nil
}

func (d *decision) prepare(grant *kernel.Grant) (err error) {
	p, undoes := d.proposal.proposal, d.proposal.Data.Undoes
	if undoes == "" {
		d.candidate = kernel.Prepare(d.replaying(), grant, p)
		return nil
	}
	if original := d.intent(undoes); d.branch != nil && original != nil && original.Release != d.branch.Digest {
		madeUnder, err := d.governing(original.Release)
		if err != nil {
			return err
		}
		if undoing(madeUnder.Actions[original.Action]) != undoing(d.branch.Actions[original.Action]) {
			return contract.MissingFactError{Fact: "what another compensate would make of " + undoes}
		}
	}
	if d.candidate, err = kernel.PrepareUndo(d.replaying(), grant, &kernel.Intent{ID: undoes}, p); err != nil {
		return contract.MissingFactError{Fact: "an undo of " + undoes + " that is no read"}
	}
	return nil
}

func undoing(action *release.Action) string {
	if action == nil || action.Compensation == nil {
		return ""
	}
	return action.Compensation.Digest
}

// read gives the state as the record has it. It is nil for a candidate that is refused before any is read.
func (d *decision) read() (*kernel.Reading, error) {
	c, m := d.candidate, d.event.made
	if c.Refusals(d.facts) != nil {
		return nil, nil
	}
	d.look = &look{Release: d.governed.Digest, Action: d.proposal.Data.Action, Args: m.Args, Resources: m.Resources, State: m.State, Heard: d.grounds.RecordedReading}
	d.look.Redacted = d.event.Data.Redacted
	switch joined := d.intent(d.was.Joins); {
	case d.assessed():
	case d.grounds.UnusedState != nil:
		d.look.Args, d.look.Resources, d.look.State = c.Normal.Args, c.Normal.Resources, *d.grounds.UnusedState
	case joined != nil && joined.Look != nil && joined.apart(): // nothing was read for a duplicate, and the branch has not had that effect
		d.look, d.follows = joined.Look, adding(d.follows, joined.ID)
	default: // which does for an action that reads nothing
		d.look = nil
		return c.RestoreReading(&release.Action{Contract: &contract.Contract{}, Policy: &policy.Policy{}}, nil, contract.State{}, kernel.RecordedReading{}, d.facts)
	}
	r, err := d.governing(d.look.Release)
	if err != nil {
		return nil, err
	}
	under := r.Actions[d.look.Action]
	if under == nil {
		return nil, fmt.Errorf("its release has no action %.100q", d.look.Action)
	}
	if fact := kernel.RedactedFact(c.Action, d.look.State.Facts); fact != "" && d.look.Redacted {
		return nil, contract.MissingFactError{Fact: "the secret in " + fact}
	}
	reading, err := c.RestoreReading(under, d.look.Args, d.look.State, d.look.Heard, d.facts)
	if err == nil && c.Proposal.StateHash != "" && under.Digest != c.Action.Digest && reading.KeyedHash == "" {
		// The agent would have been given this contract's hash of what it read.
		if c.Proposal.StateHash == under.StateHash(d.look.Resources, d.look.State.Facts) {
			c.Proposal.StateHash = c.Action.StateHash(c.Normal.Resources, reading.Facts)
		} else if seen := get[kernel.RecordedState](d.shelf, "seen "+c.Proposal.StateHash); seen != nil && slices.Equal(seen.Resources, d.look.Resources) {
			c.Proposal.StateHash = c.Action.StateHash(c.Normal.Resources, seen.Facts)
		}
	}
	return reading, err
}

// settle enters what the decision makes in each history, and gives the id of the intent that it makes in the branch.
func (d *decision) settle(now Outcome, same bool) (id string) {
	e, c := d.event, d.candidate
	i := &intent{
		ID: d.was.Intent, Action: d.proposal.Data.Action, Release: d.governed.Digest, Requestor: d.proposal.Data.Requestor, Agent: d.proposal.Data.Agent,
		CreatedAt: e.Time, Erased: e.erased(), Normal: contract.Normalized{Args: e.made.Args, Resources: e.made.Resources},
	}
	if c != nil && c.Normal.Consequence != "" {
		i.Action, i.Normal = c.Action.Name, c.Normal
	}
	if i.ID != "" {
		i.Recorded = course{State: e.Data.State, Since: e.Time, Reasons: e.Data.Reasons}
	}
	if d.branch == nil {
		if i.ID != "" {
			d.keep(i)
		}
		return now.Intent
	}
	i.Charges = d.charged(now)
	if i.Erased && d.was.takes() && d.branch.Actions[i.Action] != nil {
		d.erasedAt[i.Action] = e.Time
	}
	if i.ID == "" && now.Intent == "" {
		for _, charge := range i.Charges { // of a read
			d.meters.charge(charge.Meter, e.Time, tally{charge.Branch, charge.Recorded})
		}
		return ""
	}
	i.ID = cmp.Or(i.ID, now.Intent)
	switch {
	case same:
	case now.Intent == "":
		i.Dropped = true
	case now.Decision == api.NeedsApproval:
		i.Own, i.Waiting = &course{State: api.AwaitingApproval, Since: e.Time}, d.ruling.Change.Intent
	case d.was.Decision != api.Admitted || d.was.Intent == "":
		i.Own = &course{State: api.Verified, Since: e.Time, GatedAt: e.Time} // nobody can know, so it is taken to succeed
	}
	d.file(i)
	d.keep(i)
	return now.Intent
}

// charged is what each history charges for the decision.
func (d *decision) charged(now Outcome) (all []charge) {
	if d.was.takes() {
		for _, meter := range canon.Keys(d.grounds.Meters) {
			all = append(all, charge{Meter: meter, Recorded: d.grounds.Meters[meter].Takes})
			if d.ruling == nil {
				all[len(all)-1].Branch = d.grounds.Meters[meter].Takes
			}
		}
	}
	for _, c := range d.charges {
		n := slices.IndexFunc(all, func(other charge) bool { return other.Meter == c.Meter })
		if d.ruling == nil || !now.takes() {
			break
		} else if n < 0 {
			n, all = len(all), append(all, charge{Meter: c.Meter})
		}
		all[n].Branch, all[n].Window = c.Amount, window(c)
	}
	d.spentOtherwise = d.spentOtherwise || slices.ContainsFunc(all, func(c charge) bool { return c.Branch != c.Recorded })
	return all
}

// file lists an intent under all that later decisions look for it by.
func (d *decision) file(i *intent) {
	lists := related(i.Normal.Consequence, i.Normal.Fences(), d.proposal.Data.Undoes, d.proposal.proposal.RepeatOf)
	for _, list := range lists {
		if !i.Dropped {
			d.shelf.add(list, i.ID)
		}
	}
	if d.ruling != nil {
		for _, used := range d.ruling.PreApprovals {
			d.shelf.put("used "+used.ID, i.ID)
		}
	}
	if !i.apart() && (d.ruling == nil || d.keyedAlike()) {
		return
	}
	d.parted, i.Look = true, d.look
	for _, list := range append(lists, related("", d.event.made.Resources, "", "")...) {
		d.shelf.put("parted "+list, i.ID)
	}
}

func adding(to []string, value string) []string {
	if slices.Contains(to, value) {
		return to
	}
	return append(to, value)
}
