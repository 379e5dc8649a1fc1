package kernel

import (
	"slices"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/release/contract"
	"github.com/doorsill/doorsill/internal/release/expr"
	"github.com/doorsill/doorsill/internal/release/policy"
)

// historyVar is what expressions see of earlier intents. An erased one has no args, so that a
// condition which needs them fails, and does not read them as empty.
func historyVar(intents []*Intent) (all []any) {
	for _, past := range intents {
		entry := canon.Object{
			"id": past.ID, "action": past.Terms.Action, "state": string(past.State), "requestor": past.Origin.Requestor,
			"agent": past.Origin.Agent, "created_at": past.CreatedAt, "erased": past.IsErased(),
		}
		if !past.IsErased() {
			entry["args"] = past.Normal.Args
		}
		if past.Normal.Amount != nil {
			entry["amount"] = *past.Normal.Amount
		}
		all = append(all, entry)
	}
	return all
}

// withoutErased is the variables with only those earlier intents that still have their content. It is nil if none is erased.
func (a *assessment) withoutErased(vars expr.Vars) expr.Vars {
	kept := slices.DeleteFunc(slices.Clone(a.facts.History), (*Intent).IsErased)
	if len(kept) == len(a.facts.History) {
		return nil
	}
	return vars.With("history", historyVar(kept))
}

// matchRule tests a rule. If it fails only for lack of erased arguments, the rest of the
// history decides, and a person has to confirm whatever that lets through.
func (a *assessment) matchRule(rule policy.Rule, vars expr.Vars) (bool, error) {
	matches, err := rule.Matches(vars)
	if err == nil {
		return matches, nil
	}
	rest := a.withoutErased(vars)
	if rest == nil {
		return false, err
	}
	matches, err = rule.Matches(rest)
	if err == nil && matches == (rule.Then == policy.Allow) {
		a.requireApprovalForErased(rule.Quorum)
	}
	return matches, err
}

// unmetPreconditions tests the contract's preconditions, and treats erased arguments as [assessment.matchRule] does.
func (a *assessment) unmetPreconditions(vars expr.Vars) []string {
	unmet := a.action.FailedPreconditions(vars)
	rest := a.withoutErased(vars)
	if unmet == nil || rest == nil || a.action.ViolatesPrecondition(vars) {
		return unmet
	}
	unmet = a.action.FailedPreconditions(rest)
	if unmet == nil {
		quorum := policy.AlwaysApprove
		quorum.Rule = "require"
		a.requireApprovalForErased(quorum)
	}
	return unmet
}

func (a *assessment) requireApprovalForErased(quorum api.Quorum) {
	if a.action.Effect == contract.Read {
		a.refuse(reason(api.PolicyError, "%s needs the arguments of an erased intent, and a read cannot wait for a person", quorum.Rule))
		return
	}
	quorum.Rule += " (its history is partly erased)"
	a.quorums = appendUnique(a.quorums, quorum)
}
