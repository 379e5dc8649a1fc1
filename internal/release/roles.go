package release

import (
	"slices"

	"github.com/doorsill/doorsill/internal/release/policy"
)

// UsesRoles reports whether any decision under the release can depend on the requestor's roles.
func (r *Release) UsesRoles() bool {
	for _, action := range r.Actions {
		if action.UsesRoles() || action.Policy.UsesRoles() {
			return true
		}
	}
	for _, rules := range r.GrantRules {
		if slices.ContainsFunc(rules, policy.Rule.UsesRoles) {
			return true
		}
	}
	return false
}
