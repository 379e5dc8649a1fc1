package policy

import "slices"

// UsesPath reports whether the value at a dotted path can bear on a rule or a budget.
func (p *Policy) UsesPath(path string) bool {
	return slices.ContainsFunc(p.Rules, func(r Rule) bool { return r.when.Reads(path) }) ||
		slices.ContainsFunc(p.Budgets, func(b Budget) bool { return b.per.Reads(path) })
}
