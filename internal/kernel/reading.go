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

// Reading is the state that was read from the system of record for one decision or gate, with the answers of any policy
// services. A [Reader] produces it.
type Reading struct {
	contract.State
	// Complete is true if every read returned its facts.
	Complete bool
	// Reasons lists the reasons to refuse or wait that arose while reading.
	Reasons []api.Reason
	// FenceVersions is [Facts.FenceVersions] from before the reading began.
	FenceVersions map[string]int64
	// Began is no later than the start of the reading.
	Began time.Time
	// Advice holds each policy service's verdict. Quorums lists the approvals that they require, and Remarks their
	// explanations.
	Advice  map[string]string
	Quorums []api.Quorum
	Remarks []string
	// Asked has the case version and claims that the policy services were asked about. The decision must use the same.
	Asked *Origin
	// KeyedHash is set on a reading that is restored from the record, if its state hash was keyed and so cannot be
	// recomputed.
	KeyedHash string

	answers map[string]ServiceAnswer
	key     datakey.Key
	keyed   bool // the state hash uses the data key
	undoes  bool // the reading is for an undo, whose arguments may hold secrets

	// lostEffectChecked is true if the reading includes the readback before a first send, and
	// lostEffect is its result if it found an effect.
	lostEffectChecked bool
	lostEffect        *contract.ReadbackResult
}

func (r *Reading) addReason(code api.Code, format string, args ...any) {
	r.Reasons = append(r.Reasons, reason(code, format, args...))
}

// finish marks the reading as complete, or adds the reason for the error.
func (r *Reading) finish(err error) {
	r.Complete = err == nil
	switch {
	case errors.Is(err, contract.ErrArguments):
		r.addReason(api.InvalidArguments, "%v", err)
	case err != nil:
		r.addReason(api.StateUnavailable, "%v", err)
	}
}

// CheckPins returns a reason to withhold an action if its contract is known to be unsafe, or if its target's tool
// definitions no longer match the pinned ones that were reviewed.
func CheckPins(action *release.Action, known contract.Definitions) []api.Reason {
	if action.OutdatedPack != "" {
		return oneReason(api.ContractChanged,
			"%s is withheld: its contract lacks a safety fix of %s; "+
				"an operator must push the release again, or take a new copy of the pack", action.Name, action.OutdatedPack)
	}
	if change := action.PinMismatch(known); change != "" {
		return oneReason(api.ContractChanged, "%s is withheld: %s", action.Name, change)
	}
	return nil
}

// maxReadingAge is the oldest that a reading may be at the gate, not counting the time that its own calls took.
const maxReadingAge = 5 * time.Second

// IsFresh reports whether the reading is recent enough for a send. Its age is the greater of two measurements. Now is
// from the database's clock, which counts time that the machine slept. Elapsed is from a monotonic clock, which cannot
// be set back. Calls is how long the reading's own calls took.
func (r *Reading) IsFresh(now time.Time, elapsed, calls time.Duration) bool {
	return max(now.Sub(r.Began), elapsed)-calls <= maxReadingAge
}

// isOutdated reports whether another change to the same resources has started or ended since the reading began.
func (r *Reading) isOutdated(facts Facts) bool {
	return !maps.Equal(r.FenceVersions, facts.FenceVersions)
}

func stateChangedReason(action *release.Action, before, after canon.Object) api.Reason {
	// Recorded facts have their secrets redacted, so every secret would be listed as a change.
	if changes := action.Changes(before, after); before != nil && len(changes) > 0 && !redact.Contains(before, redact.Mark) {
		return reason(api.StateChanged, "%s", strings.Join(changes, "; "))
	}
	return reason(api.StateChanged, "the current state does not match state_hash")
}

// StateHash returns the hash that binds a proposal to this reading of these resources. Agents see it, so it is keyed if
// a bound fact contains something that is hidden from them.
func (r *Reading) StateHash(action *release.Action, resources []string) string {
	if r.KeyedHash != "" {
		return r.KeyedHash
	}
	if r.keyed {
		return r.key.Digest(action.StateHash(resources, r.Facts))
	}
	return action.StateHash(resources, r.Facts)
}

// keyedHash returns the state hash if it must be recorded because it cannot be computed from the facts alone, and
// otherwise "".
func (r *Reading) keyedHash(action *release.Action, resources []string) string {
	if !r.keyed {
		return r.KeyedHash
	}
	return r.StateHash(action, resources)
}

// hidesBoundFact reports whether a bound fact contains a secret or a sensitive value. It ignores sensitive arguments:
// the agent supplied those itself, and a read-state request may have fewer of them than the proposal that follows.
func hidesBoundFact(action *release.Action, state contract.State) bool {
	if !action.HasSensitive() && len(state.Secrets) == 0 {
		return false
	}
	shown, _ := action.Mask(nil, state.Facts, state.Secrets...).(canon.Object)
	return action.StateHash(nil, shown) != action.StateHash(nil, state.Facts)
}

// hasStateHash reports whether a hash that a person gave matches the reading. It also accepts the unkeyed hash, which
// doorsill try and older versions print. Do not use it for an agent's hash, or the agent could test guesses at a hidden
// value by proposing them.
func (r *Reading) hasStateHash(action *release.Action, resources []string, hash string) bool {
	return hash == r.StateHash(action, resources) || hash == action.StateHash(resources, r.Facts)
}

// hasStateHash is [Reading.hasStateHash] for the state that the intent is bound to.
func (i *Intent) hasStateHash(action *release.Action, hash string) bool {
	return hash == i.Binding.StateHash || hash == action.StateHash(i.Normal.Resources, i.Binding.State.Facts)
}

// isBoundTo reports whether the bound facts among these are the same as the intent's.
func (i *Intent) isBoundTo(action *release.Action, facts canon.Object) bool {
	return action.StateHash(nil, facts) == action.StateHash(nil, i.Binding.State.Facts)
}
