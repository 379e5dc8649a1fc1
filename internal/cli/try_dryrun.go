package cli

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/engine/outbound"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release"
)

// dryRunResult is what would happen to a proposal if the record were empty.
type dryRunResult struct {
	Decision  api.Verdict       `json:"decision"`
	Reasons   []api.Reason      `json:"reasons"`
	Summary   string            `json:"summary,omitempty"`
	Resources []string          `json:"resources,omitempty"`
	Args      json.RawMessage   `json:"args,omitempty"`
	State     json.RawMessage   `json:"state,omitempty"`
	Assumed   []string          `json:"assumed,omitempty"`
	StateHash string            `json:"state_hash,omitempty"`
	Claims    []api.Citation    `json:"claims,omitempty"`
	Advice    map[string]string `json:"advice,omitempty"`
	Connector string            `json:"connector,omitempty"`
	Request   json.RawMessage   `json:"request,omitempty"`
	Notes     json.RawMessage   `json:"notes,omitempty"`

	inRun   bool
	missing []string // see contract.State.Missing
}

// proposer is the identity that a dry run uses, and its case if it has one.
type proposer struct {
	requestor, agent string
	roles            []string
	file             *api.CaseFile
}

// facts describes a record that contains only the proposer's case and a grant that permits everything.
func (p proposer) facts(now time.Time) kernel.Facts {
	grant := &kernel.Grant{Grant: api.Grant{
		ID: "grant_try", CreatedAt: now, ExpiresAt: now.Add(time.Hour),
		Terms: api.Terms{Requestor: p.requestor, Agent: p.agent, Actions: []string{"*"}, Clearance: api.Restricted},
	}}
	return kernel.DryRunFacts(now, grant, p.roles, p.file)
}

// dryRun decides a proposal without executing it. The only calls made are state reads and queries to policy services.
// The action's own request is only rendered, even if the action is a read.
func dryRun(ctx context.Context, r *release.Release, who proposer, proposal api.Proposal) (t dryRunResult, err error) {
	facts := who.facts(time.Now())
	if action := r.Actions[proposal.Action]; action != nil && (len(action.After) > 0 || slices.Contains(action.Needs, "run")) {
		proposal.Run, facts.Run.Done, t.inRun = "try", canon.Keys(r.Actions), true
	}
	c := kernel.Prepare(r, facts.Grants[0], proposal)
	var reading *kernel.Reading
	if c.Refusals(facts) == nil {
		reading = outbound.Run(c.Read(facts, nil), func(name string, request canon.Object) connector.Outcome {
			return outbound.Do(ctx, r.Connectors[name], request)
		}).Result()
		t.addReading(c, reading)
	}
	ruling := kernel.DryRun(c, facts, reading,
		kernel.DecideParams{Candidate: "cand_try", Intent: "int_try", Key: kernel.DryRunKey})
	t.Decision, t.Reasons = ruling.Decision.Decision, ruling.Decision.Reasons
	switch {
	case ruling.Change != nil:
		i := kernel.View(ruling.Change.Intent, kernel.FullyVisible)
		t.Summary, t.Notes, t.Claims = i.Summary, i.Review.Notes, i.Review.Claims
		t.Connector, t.Request = i.Review.Connector, i.Review.Request
	case ruling.Vars != nil:
		var request canon.Object
		request, err = c.Action.Request(ruling.Vars)
		t.Connector, t.Request = c.Action.Execute.Connector(), canon.Bytes(c.Redactor(reading).Value(request))
	}
	return t, err
}

func (t *dryRunResult) addReading(c *kernel.Candidate, reading *kernel.Reading) {
	t.Args, t.Resources, t.Assumed, t.Advice = canon.Bytes(c.Normal.Args), c.Normal.Resources, reading.Assumed, reading.Advice
	t.missing = reading.Missing
	if len(reading.Facts) > 0 {
		t.State = canon.Bytes(c.Redactor(reading).Value(reading.Facts))
	}
	if reading.Complete {
		t.StateHash = c.Action.StateHash(c.Normal.Resources, reading.Facts)
	}
}
