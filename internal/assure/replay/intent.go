package replay

import (
	"slices"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release/contract"
)

// intent is one that the record has, or the branch, or both. It has the record's id if there is one.
type intent struct {
	ID        string    `json:"id"`
	Action    string    `json:"action"`
	Release   string    `json:"release"`
	Requestor string    `json:"requestor"`
	Agent     string    `json:"agent"`
	CreatedAt time.Time `json:"created_at"`
	// Normal is by the release that replays it.
	Normal contract.Normalized `json:"normal"`
	Erased bool                `json:"erased,omitzero"`

	// Recorded is zero if only the branch has it.
	Recorded course `json:"recorded,omitzero"`
	// Own is how it stands in the branch, where that does not follow the record. Dropped says that the branch lacks it.
	Own     *course `json:"own,omitempty"`
	Dropped bool    `json:"dropped,omitzero"`
	// Waiting is the branch's own intent while that needs approval.
	Waiting *kernel.Intent `json:"waiting,omitempty"`
	// Look is the reading that it was decided on, if it has parted from the record.
	Look    *look    `json:"look,omitempty"`
	Charges []charge `json:"charges,omitempty"`
}

// course is how far an intent has got.
type course struct {
	State   api.State  `json:"state"`
	Since   time.Time  `json:"since"`
	GatedAt time.Time  `json:"gated_at,omitzero"`
	Reasons []api.Code `json:"reasons,omitempty"`
}

func (c course) open() bool { return c.State != "" && c.State.Open() }

// chargedAt is zero if it has no charges that count.
func (c course) chargedAt() time.Time {
	i := kernel.Intent{State: c.State, Since: c.Since}
	if c.State == "" {
		return time.Time{}
	} else if !c.GatedAt.IsZero() {
		i.Attempts = []kernel.Attempt{{GatedAt: c.GatedAt}}
	}
	return i.ChargedAt()
}

// charge is what an intent takes from a meter in each history. The window is the branch's.
type charge struct {
	Meter    string        `json:"meter"`
	Branch   int64         `json:"branch"`
	Recorded int64         `json:"recorded"`
	Window   time.Duration `json:"window"`
}

// apart reports whether the branch has it otherwise than the record does.
func (i *intent) apart() bool { return i.Own != nil || i.Dropped }

// at is how it stands in the branch. One that is dropped was as good as stopped.
func (i *intent) at(now time.Time) course {
	switch {
	case i.Dropped:
		return course{State: api.Stopped}
	case i.Own == nil:
		return i.Recorded
	case i.Waiting != nil && !now.Before(i.Waiting.ExpiresAt()):
		return course{State: api.Stopped, Since: i.Waiting.ExpiresAt()}
	}
	return *i.Own
}

// seen is the intent as a decision in the branch sees it. Its requestor is taken to have heard how it ended.
func (i *intent) seen(now time.Time) *kernel.Intent {
	c := i.at(now)
	return &kernel.Intent{
		ID: i.ID, State: c.State, Since: c.Since, CreatedAt: i.CreatedAt, Told: true, Normal: i.Normal,
		Terms: kernel.Terms{Action: i.Action}, Origin: kernel.Origin{Requestor: i.Requestor, Agent: i.Agent},
	}
}

// intent is the one with this id, or nil.
func (w *world) intent(id string) *intent {
	if i := w.open[id]; i != nil || id == "" {
		return i
	}
	return get[intent](w.shelf, "intent "+id)
}

// keep puts an intent where its state belongs, and counts its charges.
func (w *world) keep(i *intent) {
	w.count(i, 1)
	delete(w.doubted, i.ID)
	if !i.Recorded.open() {
		delete(w.open, i.ID)
		w.shelf.put("intent "+i.ID, i)
		return
	}
	w.open[i.ID] = i
	if i.Recorded.State == api.Unknown || i.Recorded.State == api.Escalated {
		w.doubted[i.ID] = i
	}
}

// count adds an intent's charges as it stands, or with -1 takes them back.
func (w *world) count(i *intent, sign int64) {
	for _, c := range i.Charges {
		amount := tally{recorded: sign * c.Recorded}
		switch {
		case i.Dropped:
		case i.Own == nil:
			amount.branch = sign * c.Branch
		case i.Waiting != nil: // it leaves the window just as it expires
			w.meters.charge(c.Meter, i.Waiting.ExpiresAt().Add(-c.Window), tally{branch: sign * c.Branch})
		case i.Own.State.Done():
			w.meters.charge(c.Meter, i.Own.Since, tally{branch: sign * c.Branch})
		}
		if at := i.Recorded.chargedAt(); i.Recorded.open() {
			w.meters.hold(c.Meter, amount)
		} else if !at.IsZero() {
			w.meters.charge(c.Meter, at, amount)
		}
	}
}

// step takes in an event of an intent's life.
func (w *world) step(e *event) {
	i := w.intent(e.Subject)
	if i == nil {
		return
	}
	w.count(i, -1)
	i.Recorded.Reasons = e.Data.Reasons
	if i.Recorded.State != e.Data.State {
		i.Recorded.State, i.Recorded.Since = e.Data.State, e.Time
	}
	if e.Type == evidence.GatePassed {
		i.Recorded.GatedAt = e.Time
		if w.branch != nil && e.Data.Release == w.branch.Digest && !i.Dropped && i.Release != e.Data.Release { // the gate charges afresh
			for n := range i.Charges {
				i.Charges[n].Recorded = i.Charges[n].Branch
			}
		}
	}
	if i.Own != nil {
		w.weigh(i, e)
	}
	w.keep(i)
}

// weigh takes an event for a fixture: it says what a person or the target did, and the
// branch's own quorums say what that is worth. Once both have sent it, the record says what came of it.
func (w *world) weigh(i *intent, e *event) {
	own, d := i.Waiting, &e.Data
	switch {
	case e.Type == evidence.GatePassed && i.Own.State.Done():
		i.Own = nil
	case i.at(e.Time).State != api.AwaitingApproval:
	case e.Type == evidence.ApprovalRefused, e.Type == evidence.IntentCancelled, slices.Contains(d.Reasons, api.GrantRevoked):
		i.Own, i.Waiting = &course{State: api.Stopped, Since: e.Time, Reasons: d.Reasons}, nil
	case e.Type == evidence.ApprovalRevoked:
		own.Approvals = slices.DeleteFunc(own.Approvals, func(a api.Approval) bool { return a.By == d.Approver })
	case e.Type == evidence.ApprovalGiven:
		own.Approvals = append(slices.DeleteFunc(own.Approvals, func(a api.Approval) bool { return a.By == d.By }),
			api.Approval{By: d.By, Roles: d.Roles, At: e.Time, Digest: own.Digest(), Passkey: d.Passkey.Fingerprint()})
		if own.IsApproved(w.branch, kernel.Facts{Now: e.Time, Roles: w.roles}) {
			i.Own, i.Waiting = &course{State: api.Verified, Since: e.Time, GatedAt: e.Time}, nil
		}
	}
}
