package contract

import (
	"fmt"
	"slices"
	"strings"

	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/release/expr"
)

type precondition struct {
	that      *expr.Expr
	otherwise *expr.Template
}

func (c compiler) compileRequire(n *yamlfile.Node, scope *expr.Scope) {
	for _, item := range n.OmitEmpty().Items() {
		item.AllowKeys("that", "else")
		p := precondition{
			scope.Expr(item.Require("that", "give the condition that must hold"), expr.Bool),
			sentence(item.Get("else"), scope),
		}
		c.require = append(c.require, p)
		c.UsesHistory = c.UsesHistory || p.that.Uses("history") || p.otherwise.Uses("history")
	}
}

// sentence compiles a template that must be text.
func sentence(n *yamlfile.Node, scope *expr.Scope) *expr.Template {
	n.Text()
	return scope.Template(n, nil)
}

// FailedPreconditions says why each precondition that does not hold, or cannot be evaluated, fails.
func (c *Contract) FailedPreconditions(vars expr.Vars) (messages []string) {
	for _, p := range c.require {
		holds, err := p.that.Test(vars)
		if holds {
			continue
		}
		message := p.that.String() + " does not hold"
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
		holds, err := p.that.Test(vars)
		return !holds && err == nil
	})
}

// NeedsPastArguments reports whether a precondition would fail on an erased intent.
func (c *Contract) NeedsPastArguments() bool {
	return slices.ContainsFunc(c.require, func(p precondition) bool { return ReadsPastArguments(p.that) })
}

// ReadsPastArguments reports whether a condition reads the arguments of earlier intents, without asking whether they are erased.
func ReadsPastArguments(condition *expr.Expr) bool {
	return condition.Uses("history") && condition.Selects("args") && !condition.Selects("erased")
}

// Describe gives the consequence in a sentence, and what else the contract shows a reviewer.
func (c *Contract) Describe(vars expr.Vars, resources []string) (summary string, notes any, err error) {
	summary = strings.Join(slices.Concat([]string{c.Name}, resources), " ")
	if c.summary != nil {
		if summary, err = c.summary.Text(vars); err != nil {
			return "", nil, fmt.Errorf("summary: %w", err)
		}
	}
	if notes, err = c.review.Render(vars); err != nil {
		return "", nil, fmt.Errorf("review: %w", err)
	}
	return summary, notes, nil
}
