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

// errErased stops the replay of a decision that depends on erased content.
var errErased = errors.New("erased")

// decision is the replay of one recorded decision.
type decision struct {
	*replayer
	proposal, event *event
	inputs          *kernel.DecisionInputs
	was             Outcome
	// oldRelease is the release that originally decided it. oldAction is the action in that release, or nil.
	oldRelease *release.Release
	oldAction  *release.Action

	candidate *kernel.Candidate
	facts     kernel.Facts
	snapshot  *snapshot
	charges   []policy.Charge
	// caseErased matters only if the decision gets as far as checking the case.
	caseErased bool
	// follows names the earlier changes that affect this decision.
	follows []string
	inexact bool
	// ruling is nil if the decision could not be replayed.
	ruling *kernel.Ruling
}

// snapshot is the recorded state that a decision read, with the release, action and arguments that it was read for.
type snapshot struct {
	Release   string                 `json:"release"`
	Action    string                 `json:"action"`
	Args      canon.Object           `json:"args"`
	Resources []string               `json:"resources"`
	State     contract.State         `json:"state"`
	Reading   kernel.RecordedReading `json:"reading"`
	// Redacted is true if secrets were removed from the event.
	Redacted bool `json:"redacted,omitzero"`
}

// decide replays the decision e of a recorded proposal, updates both histories, and counts the result in the report.
func (rp *replayer) decide(proposal, e *event) (err error) {
	d := &decision{
		replayer: rp, proposal: proposal, event: e, inputs: &e.details.Grounds, was: recordedOutcome(proposal, e),
	}
	d.oldRelease, err = rp.releaseByDigest(proposal.Data.Release)
	if err != nil {
		return err
	}
	d.oldAction = d.oldRelease.Actions[proposal.Data.Action]
	err = d.runKernel()
	lacking, missing := errors.AsType[contract.MissingFactError](err)
	if err != nil && !missing && !errors.Is(err, errErased) {
		return err
	}
	now := d.was
	if d.ruling != nil {
		now = d.outcome()
	}
	// Under the original release, even the rules that matched must be the same.
	same := now.equals(d.was) && (d.activeRelease() != d.oldRelease || slices.Equal(now.Rules, d.was.Rules))
	now.Intent = d.saveOutcome(now, same)
	d.addToRun(now, same)
	if d.keepTimelines {
		d.db.put("context "+e.Data.Candidate, d.context())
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
		d.reportChange(Change{Missing: lacking.Fact})
	case d.ruling == nil:
		d.Erased++
	case same:
		d.Same++
	default:
		d.Changed++
		d.reportChange(Change{Now: &now, Follows: d.follows, Inexact: d.inexact})
	}
	return nil
}

func (d *decision) activeRelease() *release.Release { return cmp.Or(d.branch, d.oldRelease) }

// reachedPolicy reports whether the recorded decision got as far as evaluating state and policy.
func (d *decision) reachedPolicy() bool { return d.event.Data.Contract != "" }

// runKernel loads the facts that the kernel asks for, and sets d.ruling. It returns errErased or a
// [contract.MissingFactError] if the record lacks something that the decision needs.
func (d *decision) runKernel() (err error) {
	if d.proposal.erased() || d.event.erased() {
		return errErased
	}
	if d.proposal.Data.Redacted {
		return contract.MissingFactError{Fact: "a secret in its arguments"}
	}
	if d.proposal.Data.Abridged {
		return contract.MissingFactError{Fact: "the arguments of a large retry"}
	}
	grants := d.grantChain(d.proposal.Data.Grant)
	if grants == nil {
		return contract.MissingFactError{Fact: "the grant " + d.proposal.Data.Grant}
	}
	inactive := func(g *kernel.Grant) bool { return g.CheckActive(d.event.Time) != nil }
	if slices.Contains(d.event.Data.Reasons, api.GrantExpired) && !slices.ContainsFunc(grants, inactive) {
		shortened := *grants[0] // it expired early because the clock was set back after it was issued
		shortened.ExpiresAt = d.event.Time
		grants[0] = &shortened
	}
	d.facts = kernel.Facts{Now: d.event.Time, Grants: grants}
	if err := d.prepare(grants[0]); err != nil {
		return err
	}
	c := d.candidate
	if err := d.loadFacts(c.FactQuery(nil)); err != nil {
		return err
	}
	params := kernel.DecideParams{
		Candidate: ids.New("cand"), Intent: ids.New("int"), Key: ids.Key(), Batch: d.proposal.Data.Batch,
	}
	if !d.reachedPolicy() && d.inputs.UnusedState == nil {
		d.ruling = kernel.Decide(c, d.facts, nil, params)
		if d.ruling != nil {
			return nil
		}
	}
	reading, err := d.restoreReading()
	if err == nil {
		err = d.loadPolicyFacts(c.FactQuery(reading), reading)
	}
	if err != nil {
		reading = nil // the kernel may be able to decide without it
	}
	d.ruling = kernel.Decide(c, d.facts, reading, params)
	if d.ruling == nil {
		return err
	}
	return nil
}

// prepare sets d.candidate. An undo can be replayed only if the branch has the same `compensate` as the release of the
// original intent.
func (d *decision) prepare(grant *kernel.Grant) (err error) {
	p, undoes := d.proposal.proposal, d.proposal.Data.Undoes
	if undoes == "" {
		d.candidate = kernel.Prepare(d.activeRelease(), grant, p)
		return nil
	}
	if original := d.intent(undoes); d.branch != nil && original != nil && original.Release != d.branch.Digest {
		madeUnder, err := d.releaseByDigest(original.Release)
		if err != nil {
			return err
		}
		if compensationDigest(madeUnder.Actions[original.Action]) != compensationDigest(d.branch.Actions[original.Action]) {
			return contract.MissingFactError{Fact: "the result of a different compensate for " + undoes}
		}
	}
	d.candidate, err = kernel.PrepareUndo(d.activeRelease(), grant, &kernel.Intent{ID: undoes}, p)
	if err != nil {
		return contract.MissingFactError{Fact: "an undo of " + undoes + " that is not a read"}
	}
	return nil
}

func compensationDigest(action *release.Action) string {
	if action == nil || action.Compensation == nil {
		return ""
	}
	return action.Compensation.Digest
}

// restoreReading returns the state that the record holds for this decision. It returns nil for a candidate that is
// refused before any state is read.
func (d *decision) restoreReading() (*kernel.Reading, error) {
	c, m := d.candidate, d.event.details
	if c.Refusals(d.facts) != nil {
		return nil, nil
	}
	d.snapshot = &snapshot{
		Release: d.oldRelease.Digest, Action: d.proposal.Data.Action, Args: m.Args, Resources: m.Resources,
		State: m.State, Reading: d.inputs.RecordedReading, Redacted: d.event.Data.Redacted,
	}
	switch joined := d.intent(d.was.Joins); {
	case d.reachedPolicy():
	case d.inputs.UnusedState != nil:
		d.snapshot.Args, d.snapshot.Resources, d.snapshot.State = c.Normal.Args, c.Normal.Resources, *d.inputs.UnusedState
	case joined != nil && joined.Snapshot != nil && joined.diverged():
		// No state was read for the duplicate. The branch has not had the original's effect, so use its state.
		d.snapshot, d.follows = joined.Snapshot, appendUnique(d.follows, joined.ID)
	default: // no state was recorded, which is enough for an action that reads none
		d.snapshot = nil
		return c.RestoreReading(&release.Action{Contract: &contract.Contract{}, Policy: &policy.Policy{}}, nil,
			contract.State{}, kernel.RecordedReading{}, d.facts)
	}
	r, err := d.releaseByDigest(d.snapshot.Release)
	if err != nil {
		return nil, err
	}
	readBy := r.Actions[d.snapshot.Action]
	if readBy == nil {
		return nil, fmt.Errorf("its release has no action %.100q", d.snapshot.Action)
	}
	if fact := kernel.RedactedFact(c.Action, d.snapshot.State.Facts); fact != "" && d.snapshot.Redacted {
		return nil, contract.MissingFactError{Fact: "the secret in " + fact}
	}
	reading, err := c.RestoreReading(readBy, d.snapshot.Args, d.snapshot.State, d.snapshot.Reading, d.facts)
	if err == nil && c.Proposal.StateHash != "" && readBy.Digest != c.Action.Digest && reading.KeyedHash == "" {
		// Under the new contract, the agent would have been given a different hash of the same facts.
		if c.Proposal.StateHash == readBy.StateHash(d.snapshot.Resources, d.snapshot.State.Facts) {
			c.Proposal.StateHash = c.Action.StateHash(c.Normal.Resources, reading.Facts)
		} else if seen := get[kernel.RecordedState](d.db, "seen "+c.Proposal.StateHash); seen != nil &&
			slices.Equal(seen.Resources, d.snapshot.Resources) {
			c.Proposal.StateHash = c.Action.StateHash(c.Normal.Resources, seen.Facts)
		}
	}
	return reading, err
}

// saveOutcome stores the decision's intent and charges in both histories. It returns the id of the intent that the
// decision creates in the branch, if any.
func (d *decision) saveOutcome(now Outcome, same bool) (id string) {
	e, c := d.event, d.candidate
	i := &intent{
		ID: d.was.Intent, Action: d.proposal.Data.Action, Release: d.oldRelease.Digest,
		Requestor: d.proposal.Data.Requestor, Agent: d.proposal.Data.Agent,
		CreatedAt: e.Time, Erased: e.erased(),
		Normal: contract.Normalized{Args: e.details.Args, Resources: e.details.Resources},
	}
	if c != nil && c.Normal.Consequence != "" {
		i.Action, i.Normal = c.Action.Name, c.Normal
	}
	if i.ID != "" {
		i.Recorded = progress{State: e.Data.State, Since: e.Time, Reasons: e.Data.Reasons}
	}
	if d.branch == nil {
		if i.ID != "" {
			d.saveIntent(i)
		}
		return now.Intent
	}
	i.Charges = d.chargesFor(now)
	if i.Erased && d.was.proceeds() && d.branch.Actions[i.Action] != nil {
		d.erasedAt[i.Action] = e.Time
	}
	if i.ID == "" && now.Intent == "" {
		for _, charge := range i.Charges { // a read is charged without an intent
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
		i.Branch, i.Waiting = &progress{State: api.AwaitingApproval, Since: e.Time}, d.ruling.Change.Intent
	case d.was.Decision != api.Admitted || d.was.Intent == "":
		// The record has no outcome for it, so assume success.
		i.Branch = &progress{State: api.Verified, Since: e.Time, GatedAt: e.Time}
	}
	d.indexIntent(i)
	d.saveIntent(i)
	return now.Intent
}

// chargesFor returns what the decision charges to each meter in each history. If the decision could not be replayed,
// the branch is charged the recorded amounts.
func (d *decision) chargesFor(now Outcome) (all []charge) {
	if d.was.proceeds() {
		for _, meter := range canon.Keys(d.inputs.Meters) {
			c := charge{Meter: meter, Recorded: d.inputs.Meters[meter].Takes}
			if d.ruling == nil {
				c.Branch = c.Recorded
			}
			all = append(all, c)
		}
	}
	for _, c := range d.charges {
		if d.ruling == nil || !now.proceeds() {
			break
		}
		n := slices.IndexFunc(all, func(other charge) bool { return other.Meter == c.Meter })
		if n < 0 {
			n, all = len(all), append(all, charge{Meter: c.Meter})
		}
		all[n].Branch, all[n].Window = c.Amount, window(c)
	}
	d.chargesDiffer = d.chargesDiffer || slices.ContainsFunc(all, func(c charge) bool { return c.Branch != c.Recorded })
	return all
}

// indexIntent adds an intent to every list in which later decisions may look for it, and marks those lists if the
// intent has diverged.
func (d *decision) indexIntent(i *intent) {
	lists := indexKeys(i.Normal.Consequence, i.Normal.Fences(), d.proposal.Data.Undoes, d.proposal.proposal.RepeatOf)
	for _, list := range lists {
		if !i.Dropped {
			d.db.add(list, i.ID)
		}
	}
	if d.ruling != nil {
		for _, used := range d.ruling.PreApprovals {
			d.db.put("used "+used.ID, i.ID)
		}
	}
	if !i.diverged() && (d.ruling == nil || d.sameKeys()) {
		return
	}
	d.diverged, i.Snapshot = true, d.snapshot
	for _, list := range append(lists, indexKeys("", d.event.details.Resources, "", "")...) {
		d.db.put("diverged "+list, i.ID)
	}
}

func appendUnique(to []string, value string) []string {
	if slices.Contains(to, value) {
		return to
	}
	return append(to, value)
}
