package replay

import (
	"slices"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release/contract"
)

// intent is an intent that exists in the record, the branch or both. It has the recorded id if there is one.
type intent struct {
	ID        string    `json:"id"`
	Action    string    `json:"action"`
	Release   string    `json:"release"`
	Requestor string    `json:"requestor"`
	Agent     string    `json:"agent"`
	CreatedAt time.Time `json:"created_at"`
	// Normal is the proposal as normalized by the release that replays it.
	Normal contract.Normalized `json:"normal"`
	Erased bool                `json:"erased,omitzero"`

	// Recorded is zero if the intent exists only in the branch.
	Recorded progress `json:"recorded,omitzero"`
	// Branch is its progress in the branch if that differs from the record, and otherwise nil. Dropped is true if it
	// does not exist in the branch.
	Branch  *progress `json:"branch,omitempty"`
	Dropped bool      `json:"dropped,omitzero"`
	// Waiting is the branch's version of the intent, while that awaits approval.
	Waiting *kernel.Intent `json:"waiting,omitempty"`
	// Snapshot is the state that it was decided on. It is kept only if the intent differs from the record.
	Snapshot *snapshot `json:"snapshot,omitempty"`
	Charges  []charge  `json:"charges,omitempty"`
}

// progress is an intent's state in one of the two histories.
type progress struct {
	State   api.State  `json:"state"`
	Since   time.Time  `json:"since"`
	GatedAt time.Time  `json:"gated_at,omitzero"`
	Reasons []api.Code `json:"reasons,omitempty"`
}

func (c progress) open() bool { return c.State != "" && c.State.Open() }

// chargedAt returns the time from which the intent's charges count, or zero if they do not count.
func (c progress) chargedAt() time.Time {
	i := kernel.Intent{State: c.State, Since: c.Since}
	if c.State == "" {
		return time.Time{}
	} else if !c.GatedAt.IsZero() {
		i.Attempts = []kernel.Attempt{{GatedAt: c.GatedAt}}
	}
	return i.ChargedAt()
}

// charge is the amount that an intent takes from a meter in each history. Window is that of the branch's budget.
type charge struct {
	Meter    string        `json:"meter"`
	Branch   int64         `json:"branch"`
	Recorded int64         `json:"recorded"`
	Window   time.Duration `json:"window"`
}

// diverged reports whether the intent differs between the branch and the record.
func (i *intent) diverged() bool { return i.Branch != nil || i.Dropped }

// inBranch returns the intent's progress in the branch. A dropped intent counts as stopped.
func (i *intent) inBranch(now time.Time) progress {
	switch {
	case i.Dropped:
		return progress{State: api.Stopped}
	case i.Branch == nil:
		return i.Recorded
	case i.Waiting != nil && !now.Before(i.Waiting.ExpiresAt()):
		return progress{State: api.Stopped, Since: i.Waiting.ExpiresAt()}
	}
	return *i.Branch
}

// forKernel returns the intent as a decision in the branch sees it. It assumes that the requestor was told the outcome.
func (i *intent) forKernel(now time.Time) *kernel.Intent {
	c := i.inBranch(now)
	return &kernel.Intent{
		ID: i.ID, State: c.State, Since: c.Since, CreatedAt: i.CreatedAt, Told: true, Normal: i.Normal,
		Terms: kernel.Terms{Action: i.Action}, Origin: kernel.Origin{Requestor: i.Requestor, Agent: i.Agent},
	}
}

// intent returns the intent with this id, or nil.
func (rp *replayer) intent(id string) *intent {
	if i := rp.open[id]; i != nil || id == "" {
		return i
	}
	return get[intent](rp.db, "intent "+id)
}

// saveIntent stores an intent, in memory if it is open and otherwise on disk, and adds its charges to the meters.
func (rp *replayer) saveIntent(i *intent) {
	rp.countCharges(i, 1)
	delete(rp.inDoubt, i.ID)
	if !i.Recorded.open() {
		delete(rp.open, i.ID)
		rp.db.put("intent "+i.ID, i)
		return
	}
	rp.open[i.ID] = i
	if i.Recorded.State == api.Unknown || i.Recorded.State == api.Escalated {
		rp.inDoubt[i.ID] = i
	}
}

// countCharges adds an intent's charges in its current state to the meters. With a sign of -1, it removes them.
func (rp *replayer) countCharges(i *intent, sign int64) {
	for _, c := range i.Charges {
		amount := tally{recorded: sign * c.Recorded}
		switch {
		case i.Dropped:
		case i.Branch == nil:
			amount.branch = sign * c.Branch
		case i.Waiting != nil: // backdate the charge so that it leaves the window when the intent expires
			rp.meters.charge(c.Meter, i.Waiting.ExpiresAt().Add(-c.Window), tally{branch: sign * c.Branch})
		case i.Branch.State.Done():
			rp.meters.charge(c.Meter, i.Branch.Since, tally{branch: sign * c.Branch})
		}
		if at := i.Recorded.chargedAt(); i.Recorded.open() {
			rp.meters.hold(c.Meter, amount)
		} else if !at.IsZero() {
			rp.meters.charge(c.Meter, at, amount)
		}
	}
}

// applyIntentEvent applies an event that reports an intent's state.
func (rp *replayer) applyIntentEvent(e *event) {
	i := rp.intent(e.Subject)
	if i == nil {
		return
	}
	rp.countCharges(i, -1)
	i.Recorded.Reasons = e.Data.Reasons
	if i.Recorded.State != e.Data.State {
		i.Recorded.State, i.Recorded.Since = e.Data.State, e.Time
	}
	if e.Type == evidence.GatePassed {
		i.Recorded.GatedAt = e.Time
		// The gate recomputes charges. If it ran under the branch's release, it recorded the branch's amounts.
		if rp.branch != nil && e.Data.Release == rp.branch.Digest && !i.Dropped && i.Release != e.Data.Release {
			for n := range i.Charges {
				i.Charges[n].Recorded = i.Charges[n].Branch
			}
		}
	}
	if i.Branch != nil {
		rp.applyToBranch(i, e)
	}
	rp.saveIntent(i)
}

// applyToBranch applies a recorded event to an intent that has diverged. The event says what a person or the target
// did, and the branch's quorums decide whether that is enough. Once both histories have sent the intent, it follows the
// record again.
func (rp *replayer) applyToBranch(i *intent, e *event) {
	waiting, d := i.Waiting, &e.Data
	switch {
	case e.Type == evidence.GatePassed && i.Branch.State.Done():
		i.Branch = nil
	case i.inBranch(e.Time).State != api.AwaitingApproval:
	case e.Type == evidence.ApprovalRefused, e.Type == evidence.IntentCancelled, slices.Contains(d.Reasons,
		api.GrantRevoked):
		i.Branch, i.Waiting = &progress{State: api.Stopped, Since: e.Time, Reasons: d.Reasons}, nil
	case e.Type == evidence.ApprovalRevoked:
		waiting.RemoveApproval(d.Approver)
	case e.Type == evidence.ApprovalGiven:
		waiting.RemoveApproval(d.By)
		waiting.Approvals = append(waiting.Approvals,
			api.Approval{By: d.By, Roles: d.Roles, At: e.Time, Digest: waiting.Digest(), Passkey: d.Passkey.Fingerprint()})
		if waiting.MissingApprovals(rp.branch, kernel.Facts{Now: e.Time, Roles: rp.roles}) == nil {
			i.Branch, i.Waiting = &progress{State: api.Verified, Since: e.Time, GatedAt: e.Time}, nil
		}
	}
}
