package kernel

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/glob"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/release/policy"
)

// RecordOutput validates an agent's output for a case, and returns the event that records it. The output becomes a
// claim only if a person promotes it.
func RecordOutput(rules policy.Cases, g *Grant, caseID string, o api.Output, id string) (Event, error) {
	err := checkAuthors(rules.Kinds[o.Kind], o.Kind, g)
	if err == nil {
		o.Content, err = validateClaimContent(rules, o.Kind, o.Content)
	}
	return Event{
		Type: evidence.OutputRecorded, Subject: id,
		Search:  &SearchEntry{Requestor: g.Requestor, Agent: g.Agent, Status: StatusUnlisted},
		Tags:    []SearchTag{{ByCase, caseID}, {ByOutput, caseID}},
		Data:    g.withPrincipals(canon.Object{"kind": o.Kind}),
		Content: canon.Object{"case": caseID, "purpose": o.Purpose, "result": o.Content},
	}, err
}

// checkAuthors returns an error unless every agent in the grant's chain may produce this kind of claim. All are checked
// because each agent chooses the name of the next.
func checkAuthors(kind policy.ClaimKind, name string, g *Grant) error {
	for _, h := range g.Chain() {
		if !glob.Any(kind.Agents, h.Agent) {
			return Forbiddenf("the release does not let the output of %s become a claim of the kind %s", h.Agent, name)
		}
	}
	return nil
}

// ClaimSource is a recorded read or agent output that could be promoted to a claim.
type ClaimSource struct {
	Grant, Agent, Action, Kind, Case, Purpose string
	// Result is nil if there was none, or it has been erased.
	Result json.RawMessage
	At     time.Time
}

// ClaimSourceFromEvents builds a [ClaimSource] from the events of one read or output.
func ClaimSourceFromEvents(events []*api.Event) (source ClaimSource) {
	for _, e := range events {
		var data struct {
			Grant, Agent, Action, Kind string
			Reasons                    []string
		}
		var content struct {
			Proposal      api.Proposal
			Case, Purpose string
			Result        json.RawMessage
		}
		// Errors are ignored: missing or erased content leaves Result nil.
		_ = json.Unmarshal(e.Data, &data)
		_ = json.Unmarshal(e.Content, &content)
		switch evidence.Type(e.Type) {
		case evidence.CandidateRecorded:
			source = ClaimSource{
				Grant: data.Grant, Agent: data.Agent, Action: data.Action, Case: content.Proposal.Case,
				Purpose: content.Proposal.Purpose,
			}
		case evidence.OutputRecorded:
			source = ClaimSource{data.Grant, data.Agent, "", data.Kind, content.Case, content.Purpose, content.Result, e.Time}
		case evidence.ReadReturned:
			if data.Reasons == nil {
				source.Result, source.At = content.Result, e.Time
			}
		}
	}
	return source
}

// Promote fills in a new claim from a read or an output, after checking who produced it and for what. The facts must
// have the case, and the grants that the source was made under. The caller passes the result to [AddClaim], which
// validates its schema.
func Promote(rel *release.Release, facts Facts, asked api.NewClaim, source ClaimSource) (api.NewClaim, error) {
	kind := rel.Cases.Kinds[asked.Kind]
	refuse := func(format string, args ...any) (api.NewClaim, error) {
		return asked, Conflictf("%s cannot be promoted: "+format, append([]any{asked.From}, args...)...)
	}
	switch {
	case asked.Source != "" || asked.Content != nil || !asked.RetrievedAt.IsZero():
		return asked, Invalidf("a promotion takes source, content and retrieved_at from the record; leave them out")
	case source.Result == nil || facts.Grants == nil:
		return refuse("it is not an output or a read that returned data, or it has been erased")
	case kind.Schema == nil:
		return refuse("the release gives the kind %s no schema under cases.claims", asked.Kind)
	case !all(facts.Grants, func(g *Grant) bool { return g.RevokedAt.IsZero() }):
		return refuse("the grant that it was made under, or an ancestor of that grant, has been revoked")
	case source.Case != facts.Case.ID:
		return refuse("it was not made for this case")
	case source.Purpose != "" && !all(asked.Purposes, func(purpose string) bool { return purpose == source.Purpose }):
		return refuse("it was made for the purpose %q, and cannot be used for another", source.Purpose)
	case facts.Now.Sub(source.At) > kind.MaxAge:
		return refuse("it is from %s, and may be at most %s old", formatTime(source.At), api.Duration(kind.MaxAge))
	case source.Action != "" && !slices.Contains(kind.Reads, source.Action):
		return refuse("%s is not among the reads of the kind %s", source.Action, asked.Kind)
	case source.Action == "" && source.Kind != asked.Kind:
		return refuse("it was offered as %s", source.Kind)
	}
	asked.Source, asked.Content, asked.RetrievedAt = cmp.Or(source.Action, source.Agent), source.Result, source.At
	if source.Action == "" {
		return asked, checkAuthors(kind, asked.Kind, facts.Grants[0])
	}
	if rel.Actions[source.Action].HasSensitive() {
		// The recorded result includes values that were hidden from the agent.
		asked.Confidentiality = cmp.Or(asked.Confidentiality, api.Confidential)
	}
	return asked, nil
}
