package policy

import "slices"

// UsesRoles reports whether the rule reads the requestor's roles.
func (r Rule) UsesRoles() bool { return r.when.Uses("requestor.roles") }

// UsesRoles reports whether a rule reads the requestor's roles, or a service is sent them.
func (p *Policy) UsesRoles() bool {
	return len(p.Services) > 0 || slices.ContainsFunc(p.Rules, Rule.UsesRoles)
}
