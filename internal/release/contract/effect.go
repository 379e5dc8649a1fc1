package contract

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/release/expr"
)

// Effect is a call that is sent through the gate, with the tests of its answer.
type Effect struct {
	call
	busy, refused *expr.Expr
	fetch         *fetch // for a read
}

func (c compiler) compileEffect(n *yamlfile.Node, scope *expr.Scope) *Effect {
	c.callFields(n, "busy", "refused")
	e := &Effect{call: c.compileCall(n, scope, false)}
	answered := scope.With(expr.Fields{"result": e.resultType})
	e.busy, e.refused = answered.Expr(n.Get("busy"), expr.Bool), answered.Expr(n.Get("refused"), expr.Bool)
	return e
}

// Class is what the outcome of a send says by the contract.
type Class string

// The classes of outcome.
const (
	OK      Class = "ok"       // the target has it
	Busy    Class = "busy"     // the target did nothing, and may be asked again
	Refused Class = "refused"  // the target did nothing, and will not
	NotSent Class = "not_sent" // no byte left
	InDoubt Class = "in_doubt" // it may have happened, or may yet
)

// Classify tests an outcome. A test that cannot be evaluated leaves doubt,
// unless the answer proves by itself that nothing changed.
func (e *Effect) Classify(vars expr.Vars, outcome connector.Outcome) (Class, error) {
	switch outcome.Delivery {
	case connector.NotSent:
		return NotSent, nil
	case connector.Unanswered:
		if e.partial && outcome.Partial { // half an answer never proves that nothing happened
			return OK, nil
		}
		return InDoubt, nil
	}
	vars = vars.With("result", outcome.Result)
	class, err := first(vars, test[Class]{Busy, e.busy}, test[Class]{Refused, e.refused})
	class = cmp.Or(class, e.undone(outcome.Result))
	if class != "" {
		return class, nil
	}
	if err != nil {
		return InDoubt, err
	}
	if ok, err := e.usable(vars, outcome.Result); !ok {
		return InDoubt, err
	}
	return OK, nil
}

// undone is the class of an answer that the connector itself knows to have changed nothing.
func (e *Effect) undone(result canon.Object) Class {
	if e.kind.ProvesNoEffect == nil {
		return ""
	}
	switch undone, busy := e.kind.ProvesNoEffect(result); {
	case undone && busy:
		return Busy
	case undone:
		return Refused
	}
	return ""
}

// ProvesNoEffect reports whether the connector itself, and not only the contract, knows that this answer changed nothing.
func (e *Effect) ProvesNoEffect(result canon.Object) bool { return e.undone(result) != "" }

type test[T ~string] struct {
	name T
	that *expr.Expr
}

// first names the first test that holds, or nothing.
func first[T ~string](vars expr.Vars, tests ...test[T]) (T, error) {
	for _, t := range tests {
		if holds, err := t.that.Test(vars); err != nil {
			return "", fmt.Errorf("%s: %w", t.name, err)
		} else if holds {
			return t.name, nil
		}
	}
	return "", nil
}

// Returns is what the agent gets of an effect that has no readback.
func (c *Contract) Returns(vars expr.Vars, answer canon.Object) (any, error) {
	return c.result(withAnswer(vars, answer).With("result", answer), answer["body"])
}

// FetchResult is what came of a read.
type FetchResult struct {
	Data any
	// Answer is the target's last answer, usable or not, or nil if none came.
	Answer canon.Object
	// CutOff says why the data is not whole, or is empty if it is.
	CutOff string
	// Secrets lists the credentials that the answers contained, even if the read failed.
	Secrets []string
}

// FetchReader is the [Reader] for the call of an action that only reads.
type FetchReader struct {
	*fetchReader
	contract *Contract
}

// Fetch returns the reader for the call of an action that only reads.
func (c *Contract) Fetch(vars expr.Vars) FetchReader {
	return FetchReader{c.Execute.fetch.start(vars, &callLog{}), c}
}

// Result returns the data that was read.
func (r FetchReader) Result() (FetchResult, error) {
	f := FetchResult{Secrets: r.log.secrets}
	got, err := r.usableResult()
	if m, is := errors.AsType[meant](err); is {
		f.Data = m.Returns
		return f, nil
	}
	f.Answer, _ = got.vars["result"].(canon.Object)
	if err == nil {
		f.CutOff = got.cutOff
		f.Data, err = r.contract.result(got.vars, got.data)
	}
	return f, err
}

func (c *Contract) result(vars expr.Vars, otherwise any) (any, error) {
	if c.returns == nil {
		return otherwise, nil
	}
	return c.returns.Render(vars)
}

func withAnswer(vars expr.Vars, answer canon.Object) expr.Vars {
	if answer == nil {
		return vars.With("answer", expr.None)
	}
	return vars.With("answer", expr.Some(answer))
}
