package kernel

import (
	"errors"
	"maps"
	"strings"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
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

// RecordedState is what read-state returned, as its event keeps it.
type RecordedState struct {
	Resources []string     `json:"resources"`
	Facts     canon.Object `json:"facts"`
}

// PrepareStateRead prepares the candidate behind read-state, whose arguments need only name the resources.
func PrepareStateRead(rel *release.Release, grant *Grant, query api.StateQuery, trace Origin) *Candidate {
	return prepare(rel, grant, api.Proposal{Action: query.Action, Args: query.Args, Traceparent: trace.Traceparent}, true)
}

// Snapshot is a reading as the agent may see it, with its event under a new id, or else why there is none.
func (c *Candidate) Snapshot(r *Reading, id string) (api.Snapshot, Event, []api.Reason) {
	if !r.Complete {
		return api.Snapshot{}, Event{}, redactForAgent(r.Reasons, c.hiddenValues(r))
	}
	previews := c.Action.SecretPreviews(c.Normal.Args, r.State)
	shown, _ := c.Action.Mask(c.Normal.Args, r.Facts, r.Secrets...).(canon.Object)
	snapshot := api.Snapshot{
		State:     canon.Bytes(c.Action.WithholdReads(shown, previews, redact.Placeholder)),
		StateHash: r.StateHash(c.Action, c.Normal.Resources),
		Assumed:   r.Assumed,
	}
	snapshot.Resource, snapshot.Resources = displayResources(c.Normal.Resources, redact.ForAgent(c.hiddenValues(r)...))
	event := Event{
		Type: evidence.StateRead, Subject: id, Tags: []SearchTag{{ByStateHash, snapshot.StateHash}},
		Data:    canon.Object{"action": c.Action.Name, "release": c.release, "grant": c.grant.ID, "requestor": c.grant.Requestor, "agent": c.grant.Agent},
		Content: canon.Object{"resources": c.Normal.Resources, "facts": c.Action.WithholdReads(r.Facts, previews, redact.Mark), "assumed": r.Assumed, "state_hash": snapshot.StateHash},
	}
	if len(previews) > 0 {
		event.Data["redacted"] = true
	}
	return snapshot, c.withSearchEntry(event.redacted(c.secretsToRedact(r)), api.Read, false), nil
}
