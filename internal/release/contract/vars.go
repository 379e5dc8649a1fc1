package contract

import (
	"time"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/release/expr"
)

var (
	// These declare the variables that expressions may use, and their types.
	idOnly       = expr.Object(expr.Fields{"id": expr.String})
	proposalVars = expr.Fields{
		"action":    expr.Object(expr.Fields{"name": expr.String, "effect": expr.String}),
		"requestor": idOnly,
		"agent":     expr.Object(expr.Fields{"id": expr.String, "root": expr.String}),
		"case":      idOnly,
		"grant":     idOnly,
		"purpose":   expr.String,
		"run":       expr.Object(expr.Fields{"id": expr.String, "name": expr.String}),
	}
	intentVars = expr.Fields{"intent": expr.Object(expr.Fields{"id": expr.String, "key": expr.String, "created_at": expr.Time})}

	pastIntentType = expr.Object(expr.Fields{
		"id": expr.String, "action": expr.String, "state": expr.String, "requestor": expr.String, "agent": expr.String,
		"args": expr.Any, "amount": expr.Money, "created_at": expr.Time, "erased": expr.Bool,
	})
	decisionVars = expr.Fields{
		"requestor": expr.Object(expr.Fields{"id": expr.String, "roles": expr.List(expr.String)}),
		"history":   expr.List(pastIntentType),
		"case": expr.Object(expr.Fields{
			"id": expr.String, "status": expr.String, "owner": expr.String, "version": expr.Int, "data": expr.Any,
		}),
		"claims": expr.List(expr.Object(expr.Fields{
			"id": expr.String, "kind": expr.String, "about": expr.String, "source": expr.String, "content": expr.Any,
			"digest": expr.String, "retrieved_at": expr.Time, "valid_from": expr.Time, "valid_until": expr.Time,
			"promoted": expr.Bool, "contradicted": expr.Bool,
		})),
		"run": expr.Object(expr.Fields{
			"id": expr.String, "name": expr.String, "turn": expr.Int,
			"model": expr.String, "prompt": expr.String, "adapter": expr.String,
		}),
		"now": expr.Time,
	}
)

// Subject is one proposal or intent, as expressions see it.
type Subject struct {
	Args      canon.Object
	Facts     canon.Object
	Requestor string
	Roles     []string
	Agent     string
	// RootAgent is the agent of the root grant. Unlike the name of a delegate, its name was not chosen by an agent.
	RootAgent string
	// Case has all its fields during a decision, and only its id at other times.
	Case      canon.Object
	Claims    []any
	Run       canon.Object
	Grant     string
	Purpose   string
	Intent    string
	Key       string
	CreatedAt time.Time
	// History lists earlier intents on the same resources, newest first. Amounts and times are Go values, not JSON.
	History []any
	Now     time.Time
}

// Vars returns the variables for evaluating the contract's expressions. Each expression can refer only to those in the
// scope that it was compiled with.
func (c *Contract) Vars(s Subject) expr.Vars {
	return expr.Vars{
		"args":      c.Input.Type.Revive(c.Input.WithKey(s.Args, s.Key)),
		"state":     c.stateType.Revive(s.Facts),
		"action":    canon.Object{"name": c.Name, "effect": c.Effect},
		"requestor": canon.Object{"id": s.Requestor, "roles": s.Roles},
		"agent":     canon.Object{"id": s.Agent, "root": s.RootAgent},
		"case":      s.Case,
		"claims":    s.Claims,
		"grant":     canon.Object{"id": s.Grant},
		"purpose":   s.Purpose,
		"intent":    canon.Object{"id": s.Intent, "key": s.Key, "created_at": s.CreatedAt},
		"history":   s.History,
		"run":       s.Run,
		"now":       s.Now,
	}
}
