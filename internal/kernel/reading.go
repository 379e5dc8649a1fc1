package kernel

import (
	"errors"
	"maps"
	"strings"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/datakey"
	"github.com/doorsill/doorsill/internal/base/redact"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/release/contract"
)

// Reading is one look at the system of record.
type Reading struct {
	contract.State
	// Complete says that every read gave its facts.
	Complete bool
	// Reasons is what the reading itself holds against going on.
	Reasons []api.Reason
	// FenceVersions is [Facts.FenceVersions] from before the reading began.
	FenceVersions map[string]int64
	// Began is no later than the moment at which it began.
	Began time.Time
	// Advice is what each policy service said, and Quorums the approvals that they ask for, with Remarks on why.
	Advice  map[string]string
	Quorums []api.Quorum
	Remarks []string
	// Asked has the case version and the claims that they were asked about, which the decision must rest on too.
	Asked *Origin
	// KeyedHash is the state hash of a reading from the record, if that was keyed and so cannot be computed again.
	KeyedHash string

	answers map[string]ServiceAnswer
	key     datakey.Key
	keyed   bool // its state hash is keyed
	undoes  bool // it is for an undo, whose arguments may hold secrets

	// lostEffectChecked is true if the reading includes the readback before a first send, and
	// lostEffect is its result if it found an effect.
	lostEffectChecked bool
	lostEffect        *contract.ReadbackResult
}

// finish takes in the failure of a read, if there was one.
func (r *Reading) finish(err error) *Reading {
	r.Complete = err == nil
	switch {
	case errors.Is(err, contract.ErrArguments):
		r.Reasons = append(r.Reasons, reason(api.InvalidArguments, "%v", err))
	case err != nil:
		r.Reasons = append(r.Reasons, reason(api.StateUnavailable, "%v", err))
	}
	return r
}

// CheckPins says why an action is withheld, if its contract is known to be unsafe, or its targets no longer define what was reviewed.
func CheckPins(action *release.Action, known contract.Definitions) []api.Reason {
	if action.OutdatedPack != "" {
		return []api.Reason{reason(api.ContractChanged, "%s is withheld: its contract lacks a safety fix of %s; an operator must push the release again, or take a new copy of the pack", action.Name, action.OutdatedPack)}
	}
	if change := action.PinMismatch(known); change != "" {
		return []api.Reason{reason(api.ContractChanged, "%s is withheld: %s", action.Name, change)}
	}
	return nil
}

// MaxReadingAge is how old a reading may be at the gate, apart from the time that its own calls took.
const MaxReadingAge = 5 * time.Second

// IsFresh reports whether a send may rest on the reading. Its age is the greater of what the database's clock says, which
// sees a machine's sleep, and of elapsed, which is from a monotonic clock and so sees through a backward step.
func (r *Reading) IsFresh(now time.Time, elapsed, calls time.Duration) bool {
	return max(now.Sub(r.Began), elapsed)-calls <= MaxReadingAge
}

// isOutdated reports whether an effect on the same resources began or ended since the reading began.
func (r *Reading) isOutdated(facts Facts) bool {
	return !maps.Equal(r.FenceVersions, facts.FenceVersions)
}

func stateChanged(action *release.Action, before, after canon.Object) api.Reason {
	// Facts from the record have no secrets, so they would seem to have moved wherever there was one.
	if changes := action.Changes(before, after); before != nil && len(changes) > 0 && !redact.Contains(before, redact.Mark) {
		return reason(api.StateChanged, "%s", strings.Join(changes, "; "))
	}
	return reason(api.StateChanged, "the state is not the one that state_hash stands for")
}

// StateHash binds a proposal to this reading of these resources. An agent sees it, so
// it is keyed if a bound fact holds something that agents are not shown.
func (r *Reading) StateHash(action *release.Action, resources []string) string {
	if r.KeyedHash != "" {
		return r.KeyedHash
	}
	if r.keyed {
		return r.key.Digest(action.StateHash(resources, r.Facts))
	}
	return action.StateHash(resources, r.Facts)
}

// keyedHash is the state hash if the record must keep it, because the facts alone do not give it.
func (r *Reading) keyedHash(action *release.Action, resources []string) string {
	if !r.keyed {
		return r.KeyedHash
	}
	return r.StateHash(action, resources)
}

// hidesBoundFact ignores sensitive arguments. The agent has given those itself,
// and a read of state may have fewer of them than the proposal that follows it.
func hidesBoundFact(action *release.Action, state contract.State) bool {
	if !action.HasSensitive() && len(state.Secrets) == 0 {
		return false
	}
	shown, _ := action.Mask(nil, state.Facts, state.Secrets...).(canon.Object)
	return action.StateHash(nil, shown) != action.StateHash(nil, state.Facts)
}

// hasStateHash is for a hash that a person gave, who may have it unkeyed from doorsill try or
// from an older version. An agent's must be the keyed one, or it could test guesses by proposing them.
func (r *Reading) hasStateHash(action *release.Action, resources []string, hash string) bool {
	return hash == r.StateHash(action, resources) || hash == action.StateHash(resources, r.Facts)
}

// hasStateHash is the same for the state that the intent is bound to.
func (i *Intent) hasStateHash(action *release.Action, hash string) bool {
	return hash == i.Binding.StateHash || hash == action.StateHash(i.Normal.Resources, i.Binding.Seen.Facts)
}

// isBoundTo reports whether these facts are, as far as they bind, those that the intent is bound to.
func (i *Intent) isBoundTo(action *release.Action, facts canon.Object) bool {
	return action.StateHash(nil, facts) == action.StateHash(nil, i.Binding.Seen.Facts)
}
