package release

import (
	"slices"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/glob"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/release/contract"
)

// maxNotifyTargets limits the destinations under notify. Each one costs a database row whenever an intent needs a
// person.
const maxNotifyTargets = 32

// NotifyTarget is one destination of notifications. It has a private connector, which no action can call.
type NotifyTarget struct {
	*Connector
	// States, Actions and Roles filter the intents that it is notified of. A nil filter matches everything.
	States, Actions, Roles []string
	// Summary is true if its messages include the intent's summary.
	Summary bool
}

// Wants reports whether the target is notified of an intent that needs a person. The role filter does not apply to an
// escalation, or to a quorum that has no role.
func (t *NotifyTarget) Wants(state api.State, action string, quorums []api.Quorum) bool {
	asked := func(q api.Quorum) bool { return q.Role == "" || slices.Contains(t.Roles, q.Role) }
	return (t.States == nil || slices.Contains(t.States, string(state))) && (t.Actions == nil || glob.Any(t.Actions, action)) &&
		(t.Roles == nil || state == api.Escalated || slices.ContainsFunc(quorums, asked))
}

// notifyTargets compiles the entries of notify, and adds them to canonical.
func (l *loader) notifyTargets(nodes map[string]*yamlfile.Node, actions []string, rules []*yamlfile.Node,
	canonical canon.Object) map[string]*NotifyTarget {
	var roles []string
	for _, rule := range rules {
		if role, is := rule.Get("approvers").Get("role").Scalar().(string); is && !slices.Contains(roles, role) {
			roles = append(roles, role)
		}
	}
	all := map[string]*NotifyTarget{}
	for count, name := range canon.Keys(nodes) {
		if count == maxNotifyTargets {
			nodes[name].Errorf("notify may have at most %d destinations; remove some", maxNotifyTargets)
		}
		all[name] = l.notifyTarget(nodes[name], actions, roles)
		canonical["notify "+name] = nodes[name].Canonical()
	}
	return all
}

func (l *loader) notifyTarget(n *yamlfile.Node, actions, roles []string) *NotifyTarget {
	c := &Connector{Name: n.Key, Kind: l.kindOf(n, l.NotifyKinds, "states", "actions", "roles", "summary")}
	if c.Kind != nil {
		l.connect(c, n.Get(c.Kind.Name))
	}
	filter := func(key string, check func(item *yamlfile.Node)) (texts []string) {
		for _, item := range n.Get(key).NotEmpty("list at least one, or remove this filter").Set() {
			texts = append(texts, item.Literal())
			check(item)
		}
		return texts
	}
	states := []string{string(api.AwaitingApproval), string(api.Escalated)}
	return &NotifyTarget{
		Connector: c, Summary: n.Get("summary").Bool(),
		States:  filter("states", func(item *yamlfile.Node) { item.Choice(states...) }),
		Actions: filter("actions", func(item *yamlfile.Node) { contract.CheckActionPattern(item, actions) }),
		Roles: filter("roles", func(item *yamlfile.Node) {
			if !slices.Contains(roles, item.Text()) {
				item.Warnf("no rule asks for approvers with the role %q", item.Text())
			}
		}),
	}
}
