package contract

import (
	"time"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/release/expr"
)

var (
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

	pastType = expr.Object(expr.Fields{
		"id": expr.String, "action": expr.String, "state": expr.String, "requestor": expr.String, "agent": expr.String,
		"args": expr.Any, "amount": expr.Money, "created_at": expr.Time, "erased": expr.Bool,
	})
	decidingVars = expr.Fields{
		"requestor": expr.Object(expr.Fields{"id": expr.String, "roles": expr.List(expr.String)}),
		"history":   expr.List(pastType),
		"case":      expr.Object(expr.Fields{"id": expr.String, "status": expr.String, "owner": expr.String, "version": expr.Int, "data": expr.Any}),
		"claims": expr.List(expr.Object(expr.Fields{
			"id": expr.String, "kind": expr.String, "about": expr.String, "source": expr.String, "content": expr.Any, "digest": expr.String,
			"retrieved_at": expr.Time, "valid_from": expr.Time, "valid_until": expr.Time, "promoted": expr.Bool, "contradicted": expr.Bool,
		})),
		"run": expr.Object(expr.Fields{"id": expr.String, "name": expr.String, "turn": expr.Int, "model": expr.String, "prompt": expr.String, "adapter": expr.String}),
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
	// RootAgent is the agent of the root grant, whose name no agent chose.
	RootAgent string
	// Case has only its id, but in a decision.
	Case      canon.Object
	Claims    []any
	Run       canon.Object
	Grant     string
	Purpose   string
	Intent    string
	Key       string
	CreatedAt time.Time
	// History holds earlier intents on the same resources, newest first, with their money and times as such.
	History []any
	Now     time.Time
}

// Vars gives a subject's variables. Each expression sees only those of its scope.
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
