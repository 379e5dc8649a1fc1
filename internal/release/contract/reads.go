package contract

import "slices"

// PreconditionsUse reports whether the value at a dotted path can bear on a precondition.
func (c *Contract) PreconditionsUse(path string) bool {
	return slices.ContainsFunc(c.require, func(p precondition) bool { return p.that.Reads(path) })
}
