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
	// Unpinned holds the reason from [CheckPins] for each action that fails it. Down lists the connectors that are not
	// answering.
	Unpinned map[string]api.Reason
	Down     []string
}

func (o TurnRequest) origin() Origin {
	return originOf(o.Grant, api.Proposal{Purpose: o.Purpose, Case: cmp.Or(o.Case, o.Grant.Case), Run: o.Name})
}

// budgetMeters returns the meters of each budget of the action that can be evaluated without arguments. A budget is
// exhausted if all its meters are.
func (o TurnRequest) budgetMeters(action *release.Action) (all [][]policy.Charge) {
	origin := o.origin()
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
func (o TurnRequest) FactQuery() FactQuery {
	w := FactQuery{Grant: o.Grant.ID, Case: o.origin().Case, Halts: true, Run: &RunQuery{ID: RunID(o.Grant.Requestor, o.Name), Done: true}}
	for _, name := range Catalogue(o.Release, o.Grant) {
		w.Charges = appendUnique(w.Charges, slices.Concat(o.budgetMeters(o.Release.Actions[name])...)...)
	}
	return w
}

// checkAvailable returns the reasons why an action would be refused whatever its arguments. A proposal of an available
// action may still be refused.
func (o TurnRequest) checkAvailable(action *release.Action, facts Facts) (why []api.Reason) {
	if r, unfit := o.Unpinned[action.Name]; unfit {
		why = append(why, r)
	}
	for _, g := range facts.Grants {
		if g.Uses != nil && facts.Used[g.ID] >= *g.Uses {
			why = append(why, usedUp(g))
		}
	}
	if o.Purpose != "" {
		why = append(why, checkPurpose(action, o.Purpose)...)
	}
	why = slices.Concat(why, checkCaseStatus(action, facts.Case), checkPrerequisites(action.After, facts.Run.Done))
	for _, meters := range o.budgetMeters(action) {
		if all(meters, func(c policy.Charge) bool { return facts.Used[c.Meter] >= c.Limit }) {
			why = append(why, reason(api.BudgetExhausted, "budget %s has nothing left", meters[0].Budget))
		}
	}
	if action.Effect != contract.Read {
		why = append(why, checkHalts(facts.Halts, action.Execute.Connector())...)
	}
	for _, name := range action.RequiredConnectors() {
		if slices.Contains(o.Down, name) {
			why = append(why, reason(api.StateUnavailable, "the connector %s is not answering", name))
		}
	}
	return why
}

// Open starts the run's next turn. It returns the updated run, the turn, its event, and the reason why each of the
// grant's other actions is withheld.
func (o TurnRequest) Open(facts Facts) (*Run, *Turn, Event, map[string]api.Reason, error) {
	run, origin := facts.Run.runOrNew(o.Grant, o.Name, facts.Now), o.origin()
	if why := checkGrantsActive(facts.Grants, facts.Now); why != nil {
		return nil, nil, Event{}, nil, Unauthenticatedf("%s", why[0].Message)
	} else if why := run.checkOpen(); why != nil {
		return nil, nil, Event{}, nil, Conflictf("%s", why[0].Message)
	} else if origin.Case != "" && (facts.Case == nil || o.Grant.checkCase(origin.Case) != nil) {
		return nil, nil, Event{}, nil, NoCase(origin.Case)
	}
	run.Turns++
	turn, withheld := &Turn{Number: run.Turns, Grant: o.Grant.ID, Versions: o.Versions, Offered: map[string]string{}}, map[string]api.Reason{}
	for _, name := range Catalogue(o.Release, o.Grant) {
		if why := o.checkAvailable(o.Release.Actions[name], facts); why != nil {
			withheld[name] = why[0]
		} else {
			turn.Offered[name] = o.Release.Actions[name].Digest
		}
	}
	turn.Digest = canon.Digest("catalogue", turn.Offered)
	data := canon.Object{
		"name": run.Name, "turn": canon.Int(turn.Number), "catalogue": turn.Digest, "release": o.Release.Digest,
		"grant": o.Grant.ID, "requestor": o.Grant.Requestor, "agent": o.Grant.Agent,
	}
	addVersions(data, o.Versions)
	if turn.Digest != run.Catalogue {
		data["actions"], run.Catalogue = canon.Keys(turn.Offered), turn.Digest
	}
	return run, turn, Event{Type: evidence.TurnOpened, Subject: run.ID, Data: data}, withheld, nil
}
