package kernel

import (
	"slices"
	"time"

	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/release"
)

// Rekey gives a stored intent the consequence and resources that a new contract computes for it. It returns nil if
// nothing changes. It fails if they would change and the release does not list the action under rekey, because
// duplicates would go unrecognised and an effect could be repeated.
func Rekey(before *Intent, action *release.Action, now time.Time) (*Change, error) {
	old := before.Normal
	next, err := action.Rekey(old.Args, before.Origin.Requestor)
	if before.IsErased() && !before.Terms.HasIdentity {
		// Without an identity, the consequence is a digest of the erased arguments, and matters only briefly.
		return nil, nil
	}
	if before.IsErased() {
		err = Conflictf("its arguments have been erased")
	}
	changed := err != nil || next.Consequence != old.Consequence || !slices.Equal(next.Resources, old.Resources)
	switch {
	case before.State.Void() && !before.HoldsFence && !before.mayReopen():
		return nil, nil
	case changed && !slices.Contains(action.Release.Rekey, action.Name):
		return nil, Conflictf("this release would change the consequence or resource of stored intents of %s, such as %s, "+
			"so their duplicates would not be recognised; to give them their new keys, add\n\n\trekey: [%[1]s]",
			action.Name, before.ID)
	case err != nil || !changed && next.ArgsDigest == old.ArgsDigest:
		// An intent for which the new contract cannot compute keys keeps its old ones.
		return nil, nil
	}
	c := newChange(before, now)
	i := c.Intent
	i.Normal.ArgsDigest, i.Normal.Consequence, i.Normal.Resources = next.ArgsDigest, next.Consequence, next.Resources
	i.Shared = i.Shared || changed
	c.record(evidence.IntentRekeyed, canon.Object{"release": action.Release.Digest}, canon.Object{"resources": next.Resources})
	return c.finish(), nil
}

// mayReopen reports whether a late report could still reopen a closed intent.
func (i *Intent) mayReopen() bool {
	return slices.ContainsFunc(i.Attempts, func(a Attempt) bool { return !a.Reported })
}
