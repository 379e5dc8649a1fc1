package kernel

import (
	"errors"
	"slices"
	"strings"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/redact"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/release/contract"
)

// RecordedState is the result of a read-state request, as its event stores it.
type RecordedState struct {
	Resources []string     `json:"resources"`
	Facts     canon.Object `json:"facts"`
}

// PrepareStateRead is [Prepare] for a read-state request, which needs only the arguments that identify the resources.
func PrepareStateRead(rel *release.Release, grant *Grant, query api.StateQuery, trace Origin) *Candidate {
	return prepare(rel, grant, api.Proposal{Action: query.Action, Args: query.Args, Traceparent: trace.Traceparent}, true)
}

// Snapshot returns a reading as the agent may see it, and the event that records it under the given new id. If the
// reading is incomplete, it returns only the reasons.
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
		Data: c.grant.withPrincipals(canon.Object{"action": c.Action.Name, "release": c.release}),
		Content: canon.Object{
			"resources": c.Normal.Resources, "facts": c.Action.WithholdReads(r.Facts, previews, redact.Mark),
			"assumed": r.Assumed, "state_hash": snapshot.StateHash,
		},
	}
	if len(previews) > 0 {
		event.Data["redacted"] = true
	}
	return snapshot, c.withSearchEntry(event.redacted(c.secretsToRedact(r)), api.Read, false), nil
}

// ReadNotReturned returns the decision to give for an admitted read whose data has not arrived.
func ReadNotReturned(d api.Decision) api.Decision {
	d.Reasons = oneReason(api.ReadFailed, "the read has not returned")
	d.Next, d.Retry = []string{"propose_again"}, "later"
	return d
}

// CompleteRead adds an admitted read's data, or its error, to the decision. It also returns the event that records
// where the data came from.
func CompleteRead(c *Candidate, reading *Reading, d api.Decision, got contract.FetchResult, err error) (api.Decision, Event) {
	reading = new(*reading)
	reading.Secrets = redact.WithFragments(reading.Secrets, got.Data, got.Answer)
	hidden, connector := c.hiddenValues(reading), c.Action.Execute.Connector()
	var why []api.Reason
	if err != nil {
		why = oneReason(api.ReadFailed, "the read failed: %v", err)
		d = ReadNotReturned(d)
		if errors.Is(err, contract.ErrArguments) {
			// For example, the object does not exist, so a retry will not help.
			d.Next, d.Retry = nextSteps([]api.Reason{{Code: api.InvalidArguments}})
		}
		d.Reasons = redactForAgent(why, hidden)
	} else {
		d.Result = canon.Bytes(redact.ForAgent(hidden...).Value(got.Data))
		if got.CutOff != "" {
			why = []api.Reason{partialOutputReason(got.CutOff)}
			d.Reasons = redactForAgent(why, hidden)
		}
	}
	content := canon.Object{"result": got.Data}
	if c.Action.Verbatim() {
		d.Content, content["content"] = contract.Content(got.Answer, redact.ForAgent(hidden...).Value), got.Answer["content"]
	}
	return d, withReasons(Event{
		Type: evidence.ReadReturned, Subject: d.Candidate, Trace: c.origin.Traceparent,
		Data:    canon.Object{"action": c.Action.Name, "connector": connector, "destination": c.Action.Destinations[connector]},
		Content: content,
	}, why).redacted(c.secretsToRedact(reading))
}

// LastRead is the state of some resources that a grant's agent was last shown. A proposal can be bound to it in place
// of a state hash. The store keeps its JSON.
type LastRead struct {
	Grant     string   `json:"-"`
	Resources []string `json:"-"`
	// Facts maps the name of each bound fact, as "read.fact", to its digest.
	Facts map[string]string `json:"facts"`
	// Later holds the states of the grant's own intents on those resources that have progressed since the read.
	Later []api.State `json:"-"`
}

// LastRead returns what to store about a reading that the agent has been shown, or nil if there is nothing to store.
func (c *Candidate) LastRead(r *Reading) *LastRead {
	facts := c.fingerprints(r)
	if len(facts) == 0 || len(c.Normal.Resources) == 0 || len(r.Assumed) > 0 {
		return nil
	}
	return &LastRead{Grant: c.grant.ID, Resources: c.Normal.Resources, Facts: facts}
}

// fingerprints returns a digest of each bound fact. They are keyed, because they are not erased and the plain digest of
// a single fact is easy to guess.
func (c *Candidate) fingerprints(r *Reading) map[string]string {
	digests := c.Action.Fingerprints(r.Facts)
	for name, digest := range digests {
		digests[name] = r.key.Digest(digest)
	}
	return digests
}

// changedFacts says, for each fact that is in both the reading and the last read, whether it has changed. It returns
// nil if there are no such facts, or if the grant's own intents may have changed them.
func (c *Candidate) changedFacts(last *LastRead, r *Reading) (changed map[string]bool) {
	if last == nil || !r.Complete || (FollowUps{Later: last.Later}).supersedes() {
		return nil
	}
	for name, now := range c.fingerprints(r) {
		if last.Facts[name] == "" {
			continue
		}
		if changed == nil {
			changed = map[string]bool{}
		}
		changed[name] = last.Facts[name] != now
	}
	return changed
}

// checkLastRead compares a reading with the grant's last read. It returns whether the last read binds the proposal, and
// a reason if the state has changed.
func (c *Candidate) checkLastRead(last *LastRead, r *Reading) (binds bool, why []api.Reason) {
	shared := c.changedFacts(last, r)
	if changed := slices.DeleteFunc(canon.Keys(shared), func(name string) bool { return !shared[name] }); len(changed) > 0 {
		why = append(why, reason(api.StateChanged, "%s changed after you last read it; read it again",
			strings.Join(changed, " and ")))
	}
	return shared != nil, why
}
