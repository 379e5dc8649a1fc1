package kernel

import (
	"slices"

	"github.com/doorsill/doorsill/api"
)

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
