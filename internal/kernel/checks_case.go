package kernel

import (
	"cmp"
	"slices"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/release"
)

// resolveOrigin returns the candidate's origin with defaults filled in from its turn and its case. An undo cites every
// suitable claim that is valid now, because its caller cannot supply claims and the original's may have expired.
func (c *Candidate) resolveOrigin(facts Facts) Origin {
	o := c.origin
	if t := facts.Run.Turn; t != nil {
		o.Run.Turn = t.Number
		o.Run.Model = cmp.Or(o.Run.Model, t.Model)
		o.Run.Prompt = cmp.Or(o.Run.Prompt, t.Prompt)
		o.Run.Adapter = cmp.Or(o.Run.Adapter, t.Adapter)
	}
	if facts.Case != nil && o.CaseVersion == 0 {
		o.CaseVersion = facts.Case.Version
	}
	for _, claim := range facts.Claims {
		if c.Undoes != nil && slices.Contains(c.Action.Claims, claim.Kind) &&
			checkClaimUsable(claim, o.Purpose, facts.Now) == nil {
			o.Claims = append(slices.Clip(o.Claims), claim.ID)
		}
	}
	return o
}

// checkCaseAndClaims checks the purpose, the case's status and version, and the cited claims.
func (a *assessment) checkCaseAndClaims() {
	o, c := a.origin, a.facts.Case
	a.refuse(slices.Concat(checkPurpose(a.action, o.Purpose), checkCaseStatus(a.action, c))...)
	switch {
	case o.Case == "" && (a.action.CaseStatuses != nil || o.CaseVersion != 0):
		a.refuse(reason(api.CaseStatus, "the proposal must name its case"))
	case o.Case != "" && c == nil:
		a.refuse(reason(api.CaseStatus, "there is no case %q on record", o.Case))
	}
	if c != nil && c.Version != o.CaseVersion {
		a.refuse(reason(api.CaseStale, "the case is at version %d, but this proposal is based on version %d",
			c.Version, o.CaseVersion))
	}
	claims := citedClaims(o, a.facts)
	for _, id := range o.Claims {
		// A claim of another case is reported as missing, so that the refusal reveals nothing about it.
		if !slices.ContainsFunc(claims, func(claim *api.CaseClaim) bool { return claim.ID == id }) {
			a.refuse(reason(api.ClaimMissing, "the case has no claim %.200q", id))
		}
	}
	for _, claim := range claims {
		a.refuse(checkClaimUsable(claim, o.Purpose, a.facts.Now)...)
	}
	for _, kind := range a.action.Claims {
		if !slices.ContainsFunc(claims, func(claim *api.CaseClaim) bool { return claim.Kind == kind }) {
			a.refuse(reason(api.ClaimMissing, "the proposal must cite a claim of the kind %s", kind))
		}
	}
}

func checkPurpose(action *release.Action, purpose string) []api.Reason {
	if action.Purposes != nil && !slices.Contains(action.Purposes, purpose) {
		return oneReason(api.PreconditionFailed, "the action is only for the purposes %q", action.Purposes)
	}
	return nil
}

func checkCaseStatus(action *release.Action, c *api.Case) []api.Reason {
	if c != nil && action.CaseStatuses != nil && !slices.Contains(action.CaseStatuses, c.Status) {
		return oneReason(api.CaseStatus, "the case is %s, and the action is only for %v", c.Status, action.CaseStatuses)
	}
	return nil
}

func citedClaims(o Origin, facts Facts) []*api.CaseClaim {
	return slices.DeleteFunc(slices.Clone(facts.Claims), func(claim *api.CaseClaim) bool {
		return !slices.Contains(o.Claims, claim.ID)
	})
}

func citations(o Origin, facts Facts) (all []api.Citation) {
	for _, claim := range citedClaims(o, facts) {
		all = append(all, api.Citation{
			ID: claim.ID, Kind: claim.Kind, Source: claim.Source, Digest: claim.Digest,
			ContradictedBy: conflictingClaims(claim, facts),
		})
	}
	return all
}

// refuseWithinClearance adds reasons, and replaces the message of any that could quote a claim above the grant's
// clearance. Redacting the claim's values would not be enough: the agent could have its guesses echoed, and see which
// are redacted.
func (a *assessment) refuseWithinClearance(why ...api.Reason) {
	mayQuoteClaim := []api.Code{api.PreconditionFailed, api.PolicyError, api.PolicyBlocked, api.PolicyPaused}
	cleared := all(citedClaims(a.origin, a.facts), func(c *api.CaseClaim) bool {
		return clearanceCovers(a.origin.Clearance, c.Confidentiality)
	})
	for _, r := range why {
		if !cleared && slices.Contains(mayQuoteClaim, r.Code) {
			r.Message = "the message is withheld because a cited claim is above the grant's clearance"
		}
		a.refuse(r)
	}
}

// caseVar returns the value of the case variable, for expressions and policy services.
func caseVar(o Origin, facts Facts) canon.Object {
	if c := facts.Case; c != nil {
		return canon.Object{
			"id": c.ID, "status": c.Status, "owner": c.Owner, "version": canon.Int(c.Version), "data": canon.Value(c.Data),
		}
	}
	return canon.Object{"id": o.Case, "status": "", "owner": "", "version": canon.Int(0), "data": canon.Object{}}
}

func claimsVar(o Origin, facts Facts) []any {
	all := []any{}
	for _, c := range citedClaims(o, facts) {
		all = append(all, canon.Object{
			"id": c.ID, "kind": c.Kind, "about": c.About, "source": c.Source, "content": canon.Value(c.Content),
			"digest": c.Digest, "promoted": c.From != "", "retrieved_at": c.RetrievedAt, "valid_from": c.ValidFrom,
			"valid_until": c.ValidUntil, "contradicted": conflictingClaims(c, facts) != nil,
		})
	}
	return all
}
