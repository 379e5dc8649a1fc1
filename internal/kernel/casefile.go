package kernel

import (
	"slices"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/release/policy"
)

// NoCase is the refusal of a case that is not on record, or not the caller's to know of.
func NoCase(id string) error { return NotFoundf("there is no case %.60q", id) }

// AuthorizeCaseAccess checks that a grant may work on the case in the facts for a purpose.
func AuthorizeCaseAccess(g *Grant, id, purpose string, facts Facts) error {
	if facts.Case == nil || g.checkCase(id) != nil {
		return NoCase(id)
	}
	if !g.allowsPurpose(purpose) {
		return Forbiddenf("the grant is only for the purposes %q, not %q", g.Purposes, purpose)
	}
	return nil
}

// CaseFileForPerson is the case in the facts, with its claims and these of its intents, as a person sees it.
func CaseFileForPerson(rules policy.Cases, v ReadScope, facts Facts, intents []*Intent) api.CaseFile {
	return buildCaseFile(rules, facts, facts.Claims, intents, v.Visibility)
}

func buildCaseFile(rules policy.Cases, facts Facts, claims []*api.CaseClaim, intents []*Intent, sight func(*Intent) Visibility) api.CaseFile {
	f := api.CaseFile{Case: *facts.Case}
	f.Next = rules.Next[f.Status]
	for n, c := range claims {
		f.Claims = append(f.Claims, *c)
		for _, other := range claims[:n] {
			if fields := conflictingFields(other, c, facts.Now); fields != nil {
				f.Contradictions = append(f.Contradictions, api.Contradiction{Claims: []string{other.ID, c.ID}, Fields: fields[:min(len(fields), 10)]})
			}
		}
	}
	for _, i := range intents {
		list := &f.Open
		if i.State == api.AwaitingApproval {
			list = &f.Pending
		} else if i.State.Done() {
			list = &f.Effects
		}
		*list = append(*list, *View(i, sight(i)))
	}
	return f
}

// CaseFileForGrant is the case as one grant may have it for one purpose, and the event that says what it was given.
// It has every open intent of the case, if only by id and state: a runtime must know what it inherits.
func CaseFileForGrant(rules policy.Cases, g *Grant, purpose string, facts Facts, intents []*Intent) (api.CaseFile, Event) {
	eligible := slices.DeleteFunc(slices.Clone(facts.Claims), func(c *api.CaseClaim) bool { return checkClaimUsable(c, purpose, facts.Now) != nil })
	f := buildCaseFile(rules, facts, eligible, intents, func(i *Intent) Visibility { return max(VisibilityTo(g, i), StateOnly) })
	f.Purpose = purpose
	var shown []string
	for n, c := range f.Claims {
		if g.HasClearance(c.Confidentiality) {
			shown = append(shown, c.ID)
			continue
		}
		f.Claims[n].Withheld, f.Claims[n].Content, f.Claims[n].Digest, f.Claims[n].Source, f.Claims[n].About = true, nil, "", "", ""
	}
	for n, c := range f.Contradictions {
		if !all(c.Claims, func(id string) bool { return slices.Contains(shown, id) }) {
			f.Contradictions[n].Fields = nil
		}
	}
	return f, Event{
		Type: evidence.ContextCompiled, Subject: CaseSubject(f.ID),
		Data:    canon.Object{"grant": g.ID, "requestor": g.Requestor, "agent": g.Agent, "version": canon.Int(f.Version)},
		Content: canon.Object{"purpose": purpose, "claims": shown},
	}
}
