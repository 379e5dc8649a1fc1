package kernel

import (
	"slices"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/glob"
)

// MayEndRun reports whether a grant's agent may close, or bring to a stop, a run that the grant owner began, which is nil
// for a new run. The agent that began it may, and those that delegated to that. Any other must have taken the run up,
// with a grant that is no narrower.
func (g *Grant) MayEndRun(owner *Grant, takesPart bool) bool {
	return owner == nil || g.isAgentOrDelegatorOf(owner) || takesPart && g.coversScopeOf(owner)
}

// isAgentOrDelegatorOf reports whether the other grant is for the same agent or one of its delegates. Names
// are compared from the root down, since tokens are renewed, and a parent chooses its child's name.
func (g *Grant) isAgentOrDelegatorOf(other *Grant) bool {
	mine, theirs := g.Chain(), other.Chain()
	return len(mine) <= len(theirs) && slices.EqualFunc(mine, theirs[len(theirs)-len(mine):], func(a, b api.Holder) bool { return a.Agent == b.Agent })
}

// coversScopeOf reports whether the grant covers all the actions, resources and cases that another does.
func (g *Grant) coversScopeOf(other *Grant) bool {
	return all(other.Actions, func(pattern string) bool { return glob.Any(g.Actions, pattern) }) &&
		g.checkResources(other.Resources) == nil && g.checkCase(other.Case) == nil
}
