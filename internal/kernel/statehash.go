package kernel

import (
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/release/contract"
)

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
