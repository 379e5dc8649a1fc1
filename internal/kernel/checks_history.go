package kernel

import (
	"slices"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/release/contract"
	"github.com/doorsill/doorsill/internal/release/expr"
	"github.com/doorsill/doorsill/internal/release/policy"
)

// historyVar returns the value of the history variable. An erased intent has no args field, so a condition that needs
// its arguments fails with an error and does not treat them as empty.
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

// withoutErased returns the variables with erased intents removed from the history, or nil if none is erased.
func (a *assessment) withoutErased(vars expr.Vars) expr.Vars {
	kept := slices.DeleteFunc(slices.Clone(a.facts.History), (*Intent).IsErased)
	if len(kept) == len(a.facts.History) {
		return nil
	}
	return vars.With("history", historyVar(kept))
}

// matchRule evaluates a rule's condition. If that fails only because of erased arguments, it is evaluated on the rest
// of the history, and a result that would let the proposal through also requires a person's approval.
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

// unmetPreconditions returns the messages of the contract's preconditions that fail. It handles erased arguments as
// [assessment.matchRule] does.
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
