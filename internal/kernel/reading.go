package kernel

import (
	"errors"
	"maps"
	"strings"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/canon"
	"github.com/doorsill/doorsill/internal/contract"
	"github.com/doorsill/doorsill/internal/release"
)

// Reading is one look at the system of record.
type Reading struct {
	contract.State
	// Whole says that every read gave its facts.
	Whole bool
	// Reasons is what the reading itself holds against going on.
	Reasons []api.Reason
	// Effects is [Facts.Effects] from before the reading began.
	Effects map[string]int64
}

// Undo is the intent that a compensation undoes, with its own contract and connectors.
type Undo struct {
	Original *Intent
	Contract *contract.Contract
	Call     contract.Caller
}

// read makes an action's reads through call. The facts must be from before it.
func read(action *release.Action, s contract.Subject, facts Facts, call contract.Caller, undo *Undo) *Reading {
	s.Now = facts.Now
	state, err := action.ReadState(action.Vars(s), call)
	r := &Reading{State: state, Effects: facts.Effects}
	if err == nil && undo != nil {
		// This comes second, so a change after it is one to the state just read.
		var obstacle string
		obstacle, err = undo.Contract.Undoable(undo.Original.Vars(undo.Contract, facts.Now), undo.Original.Result, undo.Call)
		if obstacle != "" {
			r.Reasons = append(r.Reasons, reason(api.PreconditionFailed, "%s cannot be undone as things stand: %s", undo.Original.ID, obstacle))
		}
	}
	switch r.Whole = err == nil; {
	case errors.Is(err, contract.ErrArguments):
		r.Reasons = append(r.Reasons, reason(api.InvalidArguments, "%v", err))
	case err != nil:
		r.Reasons = append(r.Reasons, reason(api.StateUnavailable, "%v", err))
	}
	return r
}

// overtaken reports whether an effect on the same resources began or ended since the reading began.
func (r *Reading) overtaken(facts Facts) bool { return !maps.Equal(r.Effects, facts.Effects) }

func stateChanged(action *release.Action, before, after canon.Object) api.Reason {
	if changes := action.Changes(before, after); before != nil && len(changes) > 0 {
		return reason(api.StateChanged, "%s", strings.Join(changes, "; "))
	}
	return reason(api.StateChanged, "the state is not the one that state_hash stands for")
}

// Seen is what read-state returned, as its event keeps it.
type Seen struct {
	Resources []string     `json:"resources"`
	Facts     canon.Object `json:"facts"`
}

// Look answers read-state: the checks of steps 2 to 4, then the reads. A
// refusal has reasons and no event.
func Look(rel *release.Release, grant *Grant, query api.StateQuery, now time.Time, call func(*release.Action) contract.Caller) (api.Snapshot, Event, []api.Reason) {
	c := prepare(rel, grant, api.Proposal{Action: query.Action, Args: query.Args}, (*contract.Contract).Locate)
	if c.refusals != nil {
		return api.Snapshot{}, Event{}, c.refusals
	}
	r := c.Read(Facts{Now: now}, call(c.Action), nil)
	if !r.Whole {
		return api.Snapshot{}, Event{}, mask(r.Reasons, c.Action.Sensitive(c.Normal.Args, r.Facts))
	}
	snapshot := api.Snapshot{
		State:     canon.Bytes(c.Action.Mask(c.Normal.Args, r.Facts)),
		StateHash: c.Action.StateHash(c.Normal.Resources, r.Facts),
		Assumed:   r.Assumed,
	}
	snapshot.Resource, snapshot.Resources = named(c.Normal.Resources, c.Action.Sensitive(c.Normal.Args, r.Facts))
	return snapshot, Event{
		Type: evidence.StateRead, Subject: grant.ID, Lookup: snapshot.StateHash,
		Data:    canon.Object{"action": c.Action.Name, "release": rel.Digest, "requestor": grant.Requestor, "agent": grant.Agent},
		Content: canon.Object{"resources": c.Normal.Resources, "facts": r.Facts, "assumed": r.Assumed, "state_hash": snapshot.StateHash},
	}, nil
}
