package text

import (
	"encoding/json"
	"slices"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/glob"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/release/contract"
	"github.com/doorsill/doorsill/internal/release/policy"
)

// Guarantees is what an action's contract guarantees, provided that the target behaves as the contract says.
type Guarantees struct {
	Name             string `json:"name"`
	Effect           string `json:"effect"`
	ConditionalWrite bool   `json:"conditional_write"`
	// Readback lists the connectors that the readback uses.
	Readback []string `json:"readback,omitempty"`
	// ReadbackPath is "same", "other" or "unknown". See [readbackPath].
	ReadbackPath  string        `json:"readback_path,omitempty"`
	SafeResend    []string      `json:"safe_resend,omitempty"`
	DedupesFor    api.Duration  `json:"dedupes_for,omitzero"`
	SettlesWithin *api.Duration `json:"settles_within,omitempty"`
	Interruptible bool          `json:"interruptible,omitzero"`
	AlwaysApprove bool          `json:"always_approve,omitzero"`
	Requirements
	Rules    []clause `json:"rules"`
	Services []clause `json:"services,omitempty"`
	Budgets  []clause `json:"budgets"`
}

// clause is a rule or a budget as it is written in the release.
type clause struct {
	Name string `json:"name"`
	When any    `json:"when,omitempty"`
	Then string `json:"then,omitempty"`
	Ask  *struct {
		Connector string `json:"connector"`
		AuthZEN   string `json:"authzen,omitempty"`
		OPA       string `json:"opa,omitempty"`
		Keys      any    `json:"keys,omitempty"`
	} `json:"ask,omitempty"`
	Quorum *api.Quorum `json:"quorum,omitempty"`
	Amount any         `json:"amount,omitempty"`
	Count  any         `json:"count,omitempty"`
	Per    any         `json:"per,omitempty"`
	Window string      `json:"window,omitempty"`
}

// GuaranteesOf returns the guarantees of each action of a release, sorted by name.
func GuaranteesOf(r *release.Release) (all []Guarantees, err error) {
	rules, budgets, err := parseClauses(r)
	if err != nil {
		return nil, err
	}
	for _, name := range canon.Keys(r.Actions) {
		action := r.Actions[name]
		g := Guarantees{
			Name: name, Effect: action.Effect, AlwaysApprove: action.AlwaysApprove, Rules: []clause{}, Budgets: []clause{},
		}
		g.Requirements = Requirements{action.Needs, action.Purposes, action.CaseStatuses, action.Claims, action.After}
		if action.Effect != contract.Read {
			g.setRecovery(action)
		}
		take := ruleLookup(name, rules)
		for _, rule := range action.Policy.Rules {
			written := clause{Name: rule.Name, Then: rule.Then}
			switch {
			case !rule.Inherited:
				written = take(rule.Name, rule.Then)
			case rule.Condition() != "":
				written.When = rule.Condition()
			}
			if rule.Then == policy.Approve {
				written.Quorum = &rule.Quorum
			}
			g.Rules = append(g.Rules, written)
		}
		for _, service := range action.Policy.Services {
			written := take(service.Name, "")
			written.Quorum = &service.Quorum
			g.Services = append(g.Services, written)
		}
		for _, budget := range action.Policy.Budgets {
			g.Budgets = append(g.Budgets, budgets[budget.Name])
		}
		all = append(all, g)
	}
	return all, nil
}

type sourceRule struct {
	clause
	Actions any
}

// ruleLookup returns a function that finds an action's rules by name and verdict. It returns each rule only once,
// because several may have the same name.
func ruleLookup(action string, all []sourceRule) func(name, then string) clause {
	left := slices.DeleteFunc(slices.Clone(all), func(rule sourceRule) bool {
		return !glob.Any(Map(canon.List(rule.Actions), OneLine), action)
	})
	return func(name, then string) clause {
		wanted := func(rule sourceRule) bool { return rule.Name == name && rule.Then == then }
		n := slices.IndexFunc(left, wanted)
		if n < 0 {
			// This is a policy service that is declared for another action with the same consequence.
			return all[slices.IndexFunc(all, wanted)].clause
		}
		found := left[n].clause
		left = slices.Delete(left, n, n+1)
		return found
	}
}

// parseClauses reads rules and budgets from the release's source, because the compiled ones do not keep their text.
func parseClauses(r *release.Release) (rules []sourceRule, budgets map[string]clause, err error) {
	var files []struct {
		Document struct {
			Policy  []sourceRule
			Budgets []clause
		}
	}
	err = json.Unmarshal(r.Source, &files)
	budgets = map[string]clause{}
	for _, f := range files {
		rules = append(rules, f.Document.Policy...)
		for _, budget := range f.Document.Budgets {
			budgets[budget.Name] = budget
		}
	}
	return rules, budgets, err
}

func (g *Guarantees) setRecovery(action *release.Action) {
	r := action.Recovery
	g.ConditionalWrite, g.DedupesFor = r.Conditional, api.Duration(r.DedupesFor)
	g.Interruptible = r.Interruptible && !action.Release.Connectors[action.Execute.Connector()].Leased
	if r.Settles {
		g.SettlesWithin = new(api.Duration(r.SettlesWithin))
	}
	if r.Readback {
		g.Readback = canon.Distinct(action.ReadbackConnectors())
		g.ReadbackPath = readbackPath(action)
	}
	// Except for a replay, a resend happens only after a readback has found nothing.
	window := r.DedupesFor > action.Release.Connectors[action.Execute.Connector()].Timeout+r.SettlesWithin
	g.SafeResend = slices.DeleteFunc([]string{
		When(window && r.Replay, "replay"),
		When(window && r.Readback, "dedupes_for"),
		When(r.Readback && r.Conditional, "conditional"),
		When(r.Readback && r.Settles, "settles_within"),
	}, func(basis string) bool { return basis == "" || r.Attempts < 2 })
}
