package kernel

import (
	"errors"
	"slices"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/glob"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/release/contract"
	"github.com/doorsill/doorsill/internal/release/expr"
	"github.com/doorsill/doorsill/internal/release/policy"
)

// assessment runs the checks that [Decide] and [Gate] share: case and claims, grant limits, preconditions, policy rules
// and budgets. Both run all of them, so whatever would refuse a proposal also stops an intent from being sent.
type assessment struct {
	action  *release.Action
	origin  Origin
	normal  contract.Normalized
	facts   Facts
	reading *Reading
	held    []policy.Charge // what the intent has already reserved

	vars    expr.Vars // the variables for the proposing agent
	reasons []api.Reason
	rules   []string // the names of the rules that matched
	quorums []api.Quorum
	charges []policy.Charge
}

func (i *Intent) newAssessment(action *release.Action, facts Facts, reading *Reading) *assessment {
	return &assessment{action: action, origin: i.Origin, normal: i.Normal, facts: facts, reading: reading, held: i.Charges}
}

func (a *assessment) refuse(why ...api.Reason) { a.reasons = appendUnique(a.reasons, why...) }

// run makes every check, and fills in reasons, rules, quorums and charges.
func (a *assessment) run() {
	a.checkCaseAndClaims()
	a.refuse(checkVersions(a.action.Release, a.origin.Run.Versions)...)
	for _, g := range a.facts.Grants {
		a.refuse(g.checkLimits(a.origin, a.normal.Amount)...)
		a.refuse(g.checkAmountDeclared(a.action, a.normal)...)
		if g.Uses != nil {
			a.addCharge(g.UseCharge())
			if !a.fits(g.UseCharge()) {
				a.refuse(usedUpReason(g))
			}
		}
	}
	a.refuseWithinClearance(a.reading.Reasons...)
	a.quorums = slices.Clone(a.reading.Quorums)
	each := a.origin.varsPerAgent(a.action.Contract, a.subject())
	a.vars = each[0]
	for _, vars := range each {
		if a.reading.Complete {
			a.refuseWithinClearance(reasons(api.PreconditionFailed, a.unmetPreconditions(vars))...)
		}
		a.applyRules(vars)
		a.checkBudgets(vars)
	}
	if a.action.AlwaysApprove && len(a.quorums) == 0 {
		a.quorums = []api.Quorum{policy.AlwaysApprove}
	}
}

func usedUpReason(g *Grant) api.Reason {
	return reason(api.GrantUsedUp, "the grant has reached its limit of %d uses", *g.Uses)
}

func (a *assessment) subject() contract.Subject {
	s := a.origin.subject(a.normal.Args, a.reading.Facts)
	s.Roles, s.Now = a.facts.Roles[a.origin.Requestor], a.facts.Now
	s.Case, s.Claims = caseVar(a.origin, a.facts), claimsVar(a.origin, a.facts)
	s.History = historyVar(a.facts.History)
	return s
}

// applyRules applies every rule that matches, so the strictest wins, and blocks the proposal if none of the action's
// own rules matches. If the reading is incomplete, errors are not reported: they may only be due to the missing state,
// and the proposal is paused anyway.
func (a *assessment) applyRules(vars expr.Vars) {
	decided := false
	for _, rule := range a.action.Policy.Rules {
		matches, err := a.matchRule(rule, vars)
		decided = decided || !rule.Inherited && (matches || err != nil)
		if matches {
			a.rules = appendUnique(a.rules, rule.Name)
		}
		switch {
		case err != nil && a.reading.Complete:
			a.refuseWithinClearance(reason(api.PolicyError, "rule %s could not be evaluated: %v", rule.Name, err))
		case !matches:
		case rule.Then == policy.Approve:
			a.quorums = appendUnique(a.quorums, rule.Quorum)
		default:
			a.refuse(verdictReasons(rule.Name, rule.Then, rule.Message)...)
		}
	}
	if !decided {
		a.refuse(reason(api.PolicyBlocked, "no rule allows it"))
	}
}

// annotate adds to an event's data the rules that matched, the quorums, and the policy services' verdicts. The receiver
// may be nil.
func (a *assessment) annotate(data canon.Object) {
	if a == nil {
		return
	}
	data["rules"] = a.rules
	if len(a.quorums) > 0 {
		data["quorums"] = a.quorums
	}
	if a.reading.Advice != nil {
		data["advice"] = a.reading.Advice
	}
}

func (a *assessment) checkBudgets(vars expr.Vars) {
	for _, budget := range a.action.Policy.Budgets {
		charge, err := budget.Charge(vars, a.normal.Amount)
		if err == nil {
			a.addCharge(charge)
		}
		switch {
		case errors.Is(err, policy.ErrCurrency):
			a.refuse(reason(api.BudgetExhausted, "budget %s: %v", budget.Name, err))
		case err != nil && a.reading.Complete:
			a.refuse(reason(api.PolicyError, "budget %s could not be evaluated: %v", budget.Name, err))
		case err == nil && !a.fits(charge):
			a.refuse(reason(api.BudgetExhausted, "budget %s has %s left of %s in %s, and this takes %s", budget.Name,
				charge.Format(max(a.remaining(charge), 0)), charge.Format(charge.Limit), api.Duration(budget.Window),
				charge.Format(charge.Amount)))
		}
	}
}

func (a *assessment) addCharge(c policy.Charge) {
	a.charges = appendUnique(a.charges, policy.Charge{Meter: c.Meter, Amount: c.Amount})
}

func (a *assessment) fits(c policy.Charge) bool { return c.Amount <= a.remaining(c) }

// remaining returns how much of a charge's limit is available to this proposal. It is zero if the usage was not loaded.
func (a *assessment) remaining(c policy.Charge) int64 {
	used, known := a.facts.MeterUsage[c.Meter]
	if !known {
		return 0
	}
	for _, held := range a.held {
		if held.Meter == c.Meter {
			used -= held.Amount
		}
	}
	return c.Limit - used
}

// assessmentQuery returns the query for the facts that an assessment needs. Which meters are charged depends on the
// state, so they are included only once there is a reading.
func assessmentQuery(action *release.Action, origin Origin, normal contract.Normalized, reading *Reading) FactQuery {
	query := FactQuery{
		Grant: origin.Grant, People: []string{origin.Requestor}, Fences: normal.Fences(), Case: origin.Case,
		Claims: len(origin.Claims) > 0,
	}
	if action == nil || reading == nil {
		return query
	}
	query.History = action.UsesHistory || action.Policy.UsesHistory
	query.Charges = origin.charges(action, normal, reading.Facts)
	return query
}

// charges returns the proposal's charge to each of the action's budgets, omitting any that cannot be evaluated.
func (o Origin) charges(action *release.Action, normal contract.Normalized, facts canon.Object) (all []policy.Charge) {
	if len(action.Policy.Budgets) == 0 {
		return nil
	}
	each := o.varsPerAgent(action.Contract, o.subject(normal.Args, facts))
	for _, budget := range action.Policy.Budgets {
		for _, vars := range each {
			if charge, err := budget.Charge(vars, normal.Amount); err == nil {
				all = appendUnique(all, charge)
			}
		}
	}
	return all
}

func checkHalts(halts []api.Halt, connector string) []api.Reason {
	for _, h := range halts {
		if h.Connector == api.Everything || h.Connector == connector {
			return oneReason(api.Halted, "sending has been halted since %s%s", formatTime(h.At), messageSuffix(h.Note))
		}
	}
	return nil
}

func checkWorkloadAllowed(grants []*Grant, workload string) []api.Reason {
	if slices.ContainsFunc(grants, func(g *Grant) bool { return !g.AllowsWorkload(workload) }) {
		return oneReason(api.OutsideGrant, "the grant does not let %s act", workload)
	}
	return nil
}

// checkVersions refuses a model, prompt or adapter version that the release does not declare, if it declares any of
// that kind.
func checkVersions(rel *release.Release, versions api.Versions) (why []api.Reason) {
	for _, v := range versionsByKind(versions) {
		if declared := rel.Versions[v.kind]; v.version != "" && declared != nil && !glob.Any(declared, v.version) {
			why = append(why, reason(api.VersionUndeclared, "the release does not declare the %s %s", v.kind, v.version))
		}
	}
	return why
}
