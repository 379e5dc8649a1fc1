package contract

import (
	"fmt"
	"slices"

	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/release/expr"
)

// precondition is one entry of require: a condition, and the message to give if it is false.
type precondition struct {
	expr      *expr.Expr
	otherwise *expr.Template
}

func (c compiler) compileRequire(n *yamlfile.Node, scope *expr.Scope) {
	for _, item := range n.OmitEmpty().Items() {
		item.AllowKeys("that", "else")
		p := precondition{
			scope.Expr(item.Require("that", "give the condition that must hold"), expr.Bool),
			compileText(item.Get("else"), scope),
		}
		c.require = append(c.require, p)
		c.UsesHistory = c.UsesHistory || p.expr.Uses("history") || p.otherwise.Uses("history")
	}
}

// FailedPreconditions returns a message for each precondition that is false or cannot be evaluated.
func (c *Contract) FailedPreconditions(vars expr.Vars) (messages []string) {
	for _, p := range c.require {
		holds, err := p.expr.Test(vars)
		if holds {
			continue
		}
		message := p.expr.String() + " does not hold"
		if p.otherwise != nil {
			if text, err := p.otherwise.Text(vars); err == nil {
				message = text
			}
		}
		if err != nil {
			message += fmt.Sprintf(" (it could not be evaluated: %v)", err)
		}
		messages = append(messages, message)
	}
	return messages
}

// ViolatesPrecondition reports whether a precondition is false, as opposed to one that cannot be evaluated.
func (c *Contract) ViolatesPrecondition(vars expr.Vars) bool {
	return slices.ContainsFunc(c.require, func(p precondition) bool {
		holds, err := p.expr.Test(vars)
		return !holds && err == nil
	})
}

// NeedsPastArguments reports whether a precondition would fail on an erased intent.
func (c *Contract) NeedsPastArguments() bool {
	return slices.ContainsFunc(c.require, func(p precondition) bool { return ReadsPastArguments(p.expr) })
}

// ReadsPastArguments reports whether a condition reads the arguments of earlier intents without checking whether they
// have been erased.
func ReadsPastArguments(condition *expr.Expr) bool {
	return condition.Uses("history") && condition.Selects("args") && !condition.Selects("erased")
}

// PreconditionsUse reports whether the value at a dotted path can affect a precondition.
func (c *Contract) PreconditionsUse(path string) bool {
	return slices.ContainsFunc(c.require, func(p precondition) bool { return p.expr.Reads(path) })
}

// UsesRoles reports whether a precondition reads the requestor's roles.
func (c *Contract) UsesRoles() bool {
	return slices.ContainsFunc(c.require, func(p precondition) bool { return p.expr.Uses("requestor.roles") })
}
