package contract

import (
	"cmp"
	"fmt"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/release/expr"
)

// Effect is a call that goes through the gate, with the conditions that classify its answer.
type Effect struct {
	call
	busy, refused *expr.Expr
	fetch         *fetch // for a read
}

func (c compiler) compileEffect(n *yamlfile.Node, scope *expr.Scope) *Effect {
	c.checkCallFields(n, "busy", "refused")
	e := &Effect{call: c.compileCall(n, scope, false)}
	answered := scope.With(expr.Fields{"result": e.resultType})
	e.busy = answered.Expr(n.Get("busy"), expr.Bool)
	e.refused = answered.Expr(n.Get("refused"), expr.Bool)
	if e.kind != nil && e.kind.Name == "http" {
		warnOfGatewayErrors(n.Get("busy"), e.busy)
		warnOfGatewayErrors(n.Get("refused"), e.refused)
	}
	return e
}

// warnOfGatewayErrors warns if a condition that means "the target did nothing" is true of a bare 502 or 504.
func warnOfGatewayErrors(n *yamlfile.Node, test *expr.Expr) {
	for _, status := range []int64{504, 502} {
		result := canon.Object{"ok": false, "status": canon.Int(status), "body": "", "headers": canon.Object{}, "links": canon.Object{}}
		if holds, _ := test.Test(expr.Vars{"result": result}); holds {
			n.Warnf("is true of a gateway's HTTP %d, after which the change may still take effect; "+
				"list only the statuses that prove that nothing happened", status)
			return
		}
	}
}

// Class is the contract's interpretation of the outcome of a send.
type Class string

// The classes of outcome.
const (
	OK      Class = "ok"       // the target accepted the request
	Busy    Class = "busy"     // the target did nothing, and the request may be retried
	Refused Class = "refused"  // the target did nothing, and a retry would not help
	NotSent Class = "not_sent" // no byte of the request was sent
	InDoubt Class = "in_doubt" // the change may have happened, or may still happen
)

// Classify interprets the outcome of a send. If a condition cannot be evaluated, the class is InDoubt, unless the
// connector knows from the answer that nothing changed.
func (e *Effect) Classify(vars expr.Vars, outcome connector.Outcome) (Class, error) {
	switch outcome.Delivery {
	case connector.NotSent:
		return NotSent, nil
	case connector.Unanswered:
		if e.partial && outcome.Partial { // Truncated output never proves that nothing happened.
			return OK, nil
		}
		return InDoubt, nil
	}
	vars = vars.With("result", outcome.Result)
	class, err := firstTrue(vars, condition[Class]{Busy, e.busy}, condition[Class]{Refused, e.refused})
	class = cmp.Or(class, e.noEffectClass(outcome.Result))
	if class != "" {
		return class, nil
	}
	if err != nil {
		return InDoubt, err
	}
	if ok, err := e.isOK(vars, outcome.Result); !ok {
		return InDoubt, err
	}
	return OK, nil
}

// noEffectClass returns Busy or Refused if the connector knows that the answer changed nothing, and "" otherwise.
func (e *Effect) noEffectClass(result canon.Object) Class {
	if e.kind.ProvesNoEffect == nil {
		return ""
	}
	switch noEffect, busy := e.kind.ProvesNoEffect(result); {
	case noEffect && busy:
		return Busy
	case noEffect:
		return Refused
	}
	return ""
}

// ProvesNoEffect reports whether the connector itself knows that this answer changed nothing. The contract's conditions
// do not count.
func (e *Effect) ProvesNoEffect(result canon.Object) bool { return e.noEffectClass(result) != "" }

// condition is an expression, and the class or finding that applies if it is true.
type condition[T ~string] struct {
	name T
	expr *expr.Expr
}

// firstTrue returns the name of the first condition that is true, or "" if none is.
func firstTrue[T ~string](vars expr.Vars, tests ...condition[T]) (T, error) {
	for _, t := range tests {
		holds, err := t.expr.Test(vars)
		if err != nil {
			return "", fmt.Errorf("%s: %w", t.name, err)
		}
		if holds {
			return t.name, nil
		}
	}
	return "", nil
}

// Returns renders the result that the agent gets for a change with no readback.
func (c *Contract) Returns(vars expr.Vars, answer canon.Object) (any, error) {
	return c.renderReturns(withAnswer(vars, answer).With("result", answer), answer["body"])
}

// renderReturns renders the contract's returns, or gives the fallback if it has none.
func (c *Contract) renderReturns(vars expr.Vars, fallback any) (any, error) {
	if c.returns == nil {
		return fallback, nil
	}
	return c.returns.Render(vars)
}

// withAnswer sets the optional variable answer, which is absent if answer is nil.
func withAnswer(vars expr.Vars, answer canon.Object) expr.Vars {
	if answer == nil {
		return vars.With("answer", expr.None)
	}
	return vars.With("answer", expr.Some(answer))
}
