package contract

import (
	"fmt"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/release/expr"
)

// Compensation describes how a change is undone: which action to propose, with which arguments, and on what condition.
type Compensation struct {
	Action string
	// Digest is equal for two compensations that have the same canonical form.
	Digest string
	args   *expr.Template
	reads  []*fetch
	guard  *expr.Expr
}

func (c compiler) compileCompensation(n *yamlfile.Node, scope *expr.Scope) {
	if !n.Exists() {
		return
	}
	n.AllowKeys("action", "args", "reads", "if")
	if c.Effect == Irreversible {
		n.Errorf("an irreversible action cannot be undone; make the effect reversible, or remove this")
	}
	scope = scope.With(expr.Fields{"result": expr.Any})
	args := n.Require("args", "give the arguments of the action that undoes this one")
	reads, named := c.compileNamedReads(n.Get("reads"), scope)
	if len(reads) > 0 {
		n.Require("if", "give the condition that tests these reads")
	}
	c.Compensation = &Compensation{
		Action: n.Require("action", "name the action that undoes this one").Text(),
		args:   scope.Template(args, nil),
		reads:  reads,
		guard:  scope.With(expr.Fields{"current": c.stateType, "reads": named}).Expr(n.Get("if"), expr.Bool),
	}
	c.Compensation.Digest = canon.Text(n.Canonical())
	if !args.Exists() || args.IsMap() {
		return
	}
	// A single expression of unknown type may still evaluate to a mapping.
	if args.IsList() || !c.Compensation.args.IsSingleExpr() || c.Compensation.args.Type() != expr.Any {
		args.Errorf("must map the names of arguments to values")
	}
}

// CheckCompensation validates an action's compensate section against the action that it names. It needs every contract
// of the release, so it runs after they are all compiled.
func CheckCompensation(action *yamlfile.Node, contracts map[string]*Contract) {
	n := action.Get("compensate")
	undo := contracts[n.Get("action").Choice(canon.Keys(contracts)...)]
	if undo == nil {
		return
	}
	checkNotDraft(n.Get("action"), contracts[action.Key], contracts)
	if undo.Effect == Read {
		n.Get("action").Errorf("%s is a read, so it cannot undo anything; name a change", undo.Name)
	}
	if args := n.Get("args"); args.IsMap() {
		undo.allowOnlyArguments(args)
		for _, name := range undo.Input.Required() {
			args.Require(name, undo.Name+" requires it")
		}
	}
}

// Args renders the arguments of the undoing action. vars describes the original intent, and result is what it returned.
func (c *Compensation) Args(vars expr.Vars, result any) (any, error) {
	return c.args.Render(vars.With("result", result))
}

// UndoReader is the [Reader] for the guard of a compensation, which is the condition under
// compensate.if. It reads the current state, and then the guard's named reads.
type UndoReader struct {
	contract *Contract
	vars     expr.Vars
	state    *StateReader

	todo  []*fetchReader // the named reads that are left
	reads canon.Object

	obstacle string
	err      error
}

// CheckUndo returns the reader that finds out whether the intent in vars, which returned result,
// may be undone now.
func (c *Contract) CheckUndo(vars expr.Vars, result any) *UndoReader {
	r := &UndoReader{contract: c, vars: vars.With("result", result), state: c.ReadState(vars), reads: canon.Object{}}
	r.todo = startAll(c.Compensation.reads, r.vars, &r.state.log)
	return r
}

// Next implements [Reader].
func (r *UndoReader) Next() *Call {
	guard := r.contract.Compensation.guard
	if guard == nil {
		return nil
	}
	if call := r.state.Next(); call != nil {
		return call
	}
	r.err = r.state.err
	if r.err != nil {
		return nil
	}
	for ; len(r.todo) > 0; r.todo = r.todo[1:] {
		read, name := r.todo[0], r.todo[0].fetch.name
		if call := read.Next(); call != nil {
			return call
		}
		got, err := read.usableResult()
		if got.definite {
			r.obstacle = fmt.Sprintf("%s could not be read: %s", name, err)
			return nil
		}
		if err != nil {
			r.err = fmt.Errorf("%s could not be read: %w", name, err)
			return nil
		}
		r.reads[name] = got.asNamedRead()
	}
	current := r.contract.stateType.Revive(r.state.state.Facts)
	passed, err := guard.Test(r.vars.With("reads", r.reads).With("current", current))
	switch {
	case err != nil:
		r.obstacle = err.Error()
	case !passed:
		r.obstacle = guard.String() + " does not hold"
	}
	return nil
}

// Result returns the reason why the intent cannot be undone now, or "" if it can. An error means that the state could
// not be read.
func (r *UndoReader) Result() (obstacle string, err error) { return r.obstacle, r.err }

// Secrets lists the credentials that the answers contained.
func (r *UndoReader) Secrets() []string { return r.state.log.secrets }
