package contract

import (
	"fmt"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/release/expr"
)

// Compensation is how an effect is undone.
type Compensation struct {
	Action string
	// Digest is the same for two that are written alike.
	Digest string
	args   *expr.Template
	reads  map[string]*fetch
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
	args := n.Require("args", "give the arguments of that action")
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
	if args.Exists() && !args.IsMap() && (args.IsList() || !c.Compensation.args.Whole() || c.Compensation.args.Type() != expr.Any) {
		args.Errorf("must map the names of arguments to values")
	}
}

// CheckCompensation holds the compensate of an action to the one that it names.
func CheckCompensation(action *yamlfile.Node, contracts map[string]*Contract) {
	n := action.Get("compensate")
	undo := contracts[n.Get("action").Choice(canon.Keys(contracts)...)]
	if undo == nil {
		return
	}
	checkReviewed(n.Get("action"), contracts[action.Key], contracts)
	if undo.Effect == Read {
		n.Get("action").Errorf("%s is a read, which undoes nothing", undo.Name)
	}
	if args := n.Get("args"); args.IsMap() {
		undo.onlyArguments(args)
		for _, name := range undo.Input.Required() {
			args.Require(name, undo.Name+" requires it")
		}
	}
}

// Args gives the arguments that undo the intent in vars, which returned result.
func (c *Compensation) Args(vars expr.Vars, result any) (any, error) {
	return c.args.Render(vars.With("result", result))
}

// CheckUndo reads the state afresh, and says why the intent in vars may not be
// undone now. An error means that the state could not be read.
func (c *Contract) CheckUndo(vars expr.Vars, result any, call Caller) (obstacle string, err error) {
	if c.Compensation.guard == nil {
		return "", nil
	}
	current, err := c.ReadState(vars, call)
	if err != nil {
		return "", err
	}
	vars, reads := vars.With("result", result), canon.Object{}
	for _, name := range canon.Keys(c.Compensation.reads) {
		got, err := c.Compensation.reads[name].usableRun(vars, call)
		if got.definite {
			return fmt.Sprintf("%s could not be read: %s", name, err), nil
		}
		if err != nil {
			return "", fmt.Errorf("%s could not be read: %w", name, err)
		}
		reads[name] = got.asNamedRead()
	}
	holds, fault := c.Compensation.guard.Test(vars.With("reads", reads).With("current", c.stateType.Revive(current.Facts)))
	switch {
	case fault != nil:
		obstacle = fault.Error()
	case !holds:
		obstacle = c.Compensation.guard.String() + " does not hold"
	}
	return obstacle, nil
}
