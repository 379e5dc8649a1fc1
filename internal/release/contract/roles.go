package contract

import "slices"

// UsesRoles reports whether a precondition reads the requestor's roles.
func (c *Contract) UsesRoles() bool {
	return slices.ContainsFunc(c.require, func(p precondition) bool { return p.that.Uses("requestor.roles") })
}
