package kernel

import (
	"cmp"
	"slices"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/release/contract"
	"github.com/doorsill/doorsill/internal/release/policy"
)

// Turn is one step of a run, with the actions that were offered in it. The store keeps its JSON, and stores Offered
// separately because many turns offer the same.
type Turn struct {
	Number int64  `json:"number"`
	Grant  string `json:"grant"`
	Digest string `json:"digest"`
	api.Versions
	// Offered maps the name of each offered action to the digest of its contract.
	Offered map[string]string `json:"-"`
}

// TurnRequest is a request for a run's next turn.
type TurnRequest struct {
	api.NewTurn
	Release *release.Release
	Grant   *Grant
	Name    string
	// PinFailures holds the reason from [CheckPins] for each action that fails it. Down lists the connectors that are not
	// answering.
	PinFailures    map[string]api.Reason
	DownConnectors []string
}

func (req TurnRequest) origin() Origin {
	return originOf(req.Grant, api.Proposal{Purpose: req.Purpose, Case: cmp.Or(req.Case, req.Grant.Case), Run: req.Name})
}

// budgetMeters returns the meters of each budget of the action that can be evaluated without arguments. A budget is
// exhausted if all its meters are.
func (req TurnRequest) budgetMeters(action *release.Action) (all [][]policy.Charge) {
	origin := req.origin()
	for _, budget := range action.Policy.Budgets {
		for _, vars := range origin.varsPerAgent(action.Contract, origin.subject(nil, nil)) {
			if meters := budget.Meters(vars); meters != nil {
				all = append(all, meters)
			}
		}
	}
	return all
}

// FactQuery returns the query for the facts that [TurnRequest.Open] needs.
func (req TurnRequest) FactQuery() FactQuery {
	query := FactQuery{Grant: req.Grant.ID, Case: req.origin().Case, Halts: true}
	query.Run = &RunQuery{ID: RunID(req.Grant.Requestor, req.Name), Done: true}
	for _, name := range Catalogue(req.Release, req.Grant) {
		query.Charges = appendUnique(query.Charges, slices.Concat(req.budgetMeters(req.Release.Actions[name])...)...)
	}
	return query
}

// checkAvailable returns the reasons why an action would be refused whatever its arguments. A proposal of an available
// action may still be refused.
func (req TurnRequest) checkAvailable(action *release.Action, facts Facts) (why []api.Reason) {
	if r, ok := req.PinFailures[action.Name]; ok {
		why = append(why, r)
	}
	for _, g := range facts.Grants {
		if g.Uses != nil && facts.MeterUsage[g.ID] >= *g.Uses {
			why = append(why, usedUpReason(g))
		}
	}
	if req.Purpose != "" {
		why = append(why, checkPurpose(action, req.Purpose)...)
	}
	why = slices.Concat(why, checkCaseStatus(action, facts.Case), checkPrerequisites(action.After, facts.Run.Done))
	for _, meters := range req.budgetMeters(action) {
		if all(meters, func(c policy.Charge) bool { return facts.MeterUsage[c.Meter] >= c.Limit }) {
			why = append(why, reason(api.BudgetExhausted, "budget %s has nothing left", meters[0].Budget))
		}
	}
	if action.Effect != contract.Read {
		why = append(why, checkHalts(facts.Halts, action.Execute.Connector())...)
	}
	for _, name := range action.RequiredConnectors() {
		if slices.Contains(req.DownConnectors, name) {
			why = append(why, reason(api.StateUnavailable, "the connector %s is not answering", name))
		}
	}
	return why
}

// Open starts the run's next turn. It returns the updated run, the turn, its event, and the reason why each of the
// grant's other actions is withheld.
func (req TurnRequest) Open(facts Facts) (*Run, *Turn, Event, map[string]api.Reason, error) {
	run, origin := facts.Run.runOrNew(req.Grant, req.Name, facts.Now), req.origin()
	if why := checkGrantsActive(facts.Grants, facts.Now); why != nil {
		return nil, nil, Event{}, nil, Unauthenticatedf("%s", why[0].Message)
	}
	if why := run.checkOpen(); why != nil {
		return nil, nil, Event{}, nil, Conflictf("%s", why[0].Message)
	}
	if origin.Case != "" && (facts.Case == nil || req.Grant.checkCase(origin.Case) != nil) {
		return nil, nil, Event{}, nil, CaseNotFound(origin.Case)
	}
	run.Turns++
	turn := &Turn{Number: run.Turns, Grant: req.Grant.ID, Versions: req.Versions, Offered: map[string]string{}}
	withheld := map[string]api.Reason{}
	for _, name := range Catalogue(req.Release, req.Grant) {
		if why := req.checkAvailable(req.Release.Actions[name], facts); why != nil {
			withheld[name] = why[0]
		} else {
			turn.Offered[name] = req.Release.Actions[name].Digest
		}
	}
	turn.Digest = canon.Digest("catalogue", turn.Offered)
	data := req.Grant.withPrincipals(canon.Object{
		"name": run.Name, "turn": canon.Int(turn.Number), "catalogue": turn.Digest, "release": req.Release.Digest,
	})
	addVersions(data, req.Versions)
	if turn.Digest != run.Catalogue {
		data["actions"], run.Catalogue = canon.Keys(turn.Offered), turn.Digest
	}
	return run, turn, Event{Type: evidence.TurnOpened, Subject: run.ID, Data: data}, withheld, nil
}
