package kernel

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/doorsill/doorsill/api"
)

// A fence is a lock on one of an intent's resources, so that two intents do not change it at once. An intent takes its
// fences when [Gate] starts its first attempt, and [Change.finish] releases them once [Intent.fenceUntil] has passed.

// blockingRival returns an intent that this one must wait for, or nil. An intent waits for any holder of its fence and,
// unless it holds the fence itself, for any intent that queued earlier.
//
// Two intents hold the same fence only after lost history, a late report or a rekey. If both are queued, the one that
// was proposed first goes first. Otherwise they would deadlock.
func (i *Intent) blockingRival(facts Facts) *Rival {
	rivals := facts.Rivals
	if e := facts.Earlier; e != nil && e.State.Open() && e.HoldsFence {
		// An open intent with the same consequence blocks this one even if its resources differ.
		rivals = append(slices.Clip(rivals), Rival{
			ID: e.ID, State: e.State, HoldsFence: true, Since: e.Since, ProposedFirst: e.ProposedFirst,
		})
	}
	for _, r := range rivals {
		earlier := cmp.Or(r.Since.Compare(i.Since), strings.Compare(r.ID, i.ID)) < 0
		if r.HoldsFence && (!i.HoldsFence || r.State != api.Queued || r.ProposedFirst) || !r.HoldsFence && !i.HoldsFence && earlier {
			return &r
		}
	}
	return nil
}

// fenceUntil returns when the intent releases the lock on its resources. It is zero if the intent needs no lock.
func (i *Intent) fenceUntil() time.Time {
	r := i.Terms.Recovery
	accepted := i.State == api.Verifying && r.UntilAccepted
	switch {
	case len(i.Attempts) == 0 || i.Forced:
		return time.Time{}
	case i.State.Open() && !accepted:
		return never
	case r.DedupesFor > 0 || r.Conditional:
		return time.Time{} // an attempt that arrives late can do no harm
	}
	if settles := i.settlesAt(Attempt.inDoubt); !settles.Equal(never) {
		return settles
	}
	return i.Since.Add(i.Clock.Shift + r.EscalateAfter)
}

// FenceState says whether an intent holds its fences or waits for them. The values are stored.
type FenceState int

const (
	fenceNone FenceState = iota
	fenceWaiting
	fenceHeld
	fenceHeldShared // other intents may hold it too; see [Intent.Shared]
)

func (s FenceState) isHeld() bool { return s >= fenceHeld }

func (i *Intent) fenceState() FenceState {
	switch {
	case i.HoldsFence && i.Shared:
		return fenceHeldShared
	case i.HoldsFence:
		return fenceHeld
	case i.State == api.Queued:
		return fenceWaiting
	}
	return fenceNone
}

// FenceUpdate is what a [Change] does at the intent's fences.
type FenceUpdate struct {
	// Leave lists the intent's former fences, if rekeying has given it others. It must be removed from these first.
	Leave []string
	// Changed is true if State must be stored for each of the intent's fences.
	Changed bool
	State   FenceState
	// NewVersion is true if the fences are taken or released, which counts in [Facts.FenceVersions].
	NewVersion bool
	// WakeNext is true if the intent no longer blocks the next in line, which should try the gate now.
	WakeNext bool
}

// FenceUpdate returns what the store must do at the intent's fences.
func (c *Change) FenceUpdate() FenceUpdate {
	before, state := c.Before, c.Intent.fenceState()
	if before == nil {
		return FenceUpdate{Changed: true, State: state, NewVersion: state.isHeld()}
	}
	if former := before.Normal.Fences(); !slices.Equal(former, c.Intent.Normal.Fences()) {
		return FenceUpdate{Leave: former, Changed: true, State: state, NewVersion: state.isHeld()}
	}
	was := before.fenceState()
	if was == state {
		// A holder that is queued again no longer blocks a holder that was proposed before it.
		requeued := c.Intent.State == api.Queued && before.State != api.Queued
		return FenceUpdate{State: state, WakeNext: state.isHeld() && requeued}
	}
	return FenceUpdate{Changed: true, State: state, NewVersion: was.isHeld() != state.isHeld(), WakeNext: state == fenceNone}
}
