package policy

import (
	"slices"
	"time"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/glob"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/release/contract"
)

// Retention says how long the content of each action's record is kept.
type Retention []retentionEntry

type retentionEntry struct {
	actions []string
	keep    time.Duration
}

// CompileRetention compiles the entries of retention, and reports validation errors on their nodes.
func CompileRetention(nodes []*yamlfile.Node, contracts map[string]*contract.Contract,
	policies map[string]*Policy) (r Retention) {
	c := compiler{contracts: contracts, names: canon.Keys(contracts), policies: policies}
	for _, n := range nodes {
		c.actions(n.AllowKeys("actions", "keep"))
		entry := retentionEntry{n.Get("actions").Texts(), contract.Forever}
		if keep := n.Require("keep", "say how long, as in 90d, or write forever"); keep.Scalar() != "forever" {
			entry.keep = keep.PositiveDuration(0)
		}
		r = append(r, entry)
	}
	for _, name := range c.names {
		if _, limited := r.For(name); limited && c.needsPastArguments(name) {
			entry := slices.IndexFunc(r, func(entry retentionEntry) bool { return glob.Any(entry.actions, name) })
			nodes[entry].Warnf("a condition on %s reads the args of intents in history, so it needs approval once one is erased; "+
				"keep them forever, or make the condition check erased", name)
		}
	}
	return r
}

func (c compiler) needsPastArguments(action string) bool {
	return c.contracts[action].NeedsPastArguments() ||
		slices.ContainsFunc(c.policies[action].Rules, func(rule Rule) bool { return contract.ReadsPastArguments(rule.when) })
}

// For returns how long an action's content is kept, or false if it is kept forever. Entries that name the action
// exactly take precedence over patterns. Among equals, the longest period wins.
func (r Retention) For(action string) (keep time.Duration, limited bool) {
	for _, applies := range []func([]string, string) bool{slices.Contains[[]string], glob.Any} {
		for _, entry := range r {
			switch {
			case !applies(entry.actions, action):
			case entry.keep == contract.Forever:
				return 0, false
			default:
				keep, limited = max(keep, entry.keep), true
			}
		}
		if limited {
			break
		}
	}
	return keep, limited
}
