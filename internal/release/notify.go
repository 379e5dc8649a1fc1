package release

import (
	"slices"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/glob"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
)

// MaxNotifyTargets is how many destinations notify may have. Each costs a row when an intent comes to need a person.
const MaxNotifyTargets = 32

// NotifyTarget is one destination of notifications. Its connector is its own, so no action can call it.
type NotifyTarget struct {
	*Connector
	// States, Actions and Roles narrow what it is told of. Nil is everything.
	States, Actions, Roles []string
	// Summary says that its messages have the intent's summary.
	Summary bool
}

// Wants reports whether it is told of an intent that has come to need a person.
// An escalation asks for no role, and neither does a quorum that anyone can meet.
func (o *NotifyTarget) Wants(state api.State, action string, quorums []api.Quorum) bool {
	asked := func(q api.Quorum) bool { return q.Role == "" || slices.Contains(o.Roles, q.Role) }
	return (o.States == nil || slices.Contains(o.States, string(state))) && (o.Actions == nil || glob.Any(o.Actions, action)) &&
		(o.Roles == nil || state == api.Escalated || slices.ContainsFunc(quorums, asked))
}

// outlets reads the entries of notify, and adds them to what the release means.
func (l *loader) outlets(nodes map[string]*yamlfile.Node, actions []string, rules []*yamlfile.Node, meaning canon.Object) map[string]*NotifyTarget {
	var roles []string
	for _, rule := range rules {
		if role, is := rule.Get("approvers").Get("role").Scalar().(string); is && !slices.Contains(roles, role) {
			roles = append(roles, role)
		}
	}
	all := map[string]*NotifyTarget{}
	for count, name := range canon.Keys(nodes) {
		if count == MaxNotifyTargets {
			nodes[name].Errorf("is one too many; notify may have %d destinations", MaxNotifyTargets)
		}
		all[name] = l.outlet(nodes[name], actions, roles)
		meaning["notify "+name] = nodes[name].Canonical()
	}
	return all
}

func (l *loader) outlet(n *yamlfile.Node, actions, roles []string) *NotifyTarget {
	c := &Connector{Name: n.Key, Kind: l.kind(n, l.Hooks, "states", "actions", "roles", "summary")}
	if c.Kind != nil {
		l.connect(c, n.Get(c.Kind.Name))
	}
	filter := func(key string, check func(item *yamlfile.Node, text string)) (texts []string) {
		for _, item := range n.Get(key).NotEmpty("leave it out to be told of all").Set() {
			texts = append(texts, item.Literal())
			check(item, item.Text())
		}
		return texts
	}
	return &NotifyTarget{
		Connector: c, Summary: n.Get("summary").Bool(),
		States: filter("states", func(item *yamlfile.Node, _ string) { item.Choice(string(api.AwaitingApproval), string(api.Escalated)) }),
		Actions: filter("actions", func(item *yamlfile.Node, pattern string) {
			if !slices.ContainsFunc(actions, func(name string) bool { return glob.Match(pattern, name) }) {
				item.Errorf("there is no action %q; %s", pattern, yamlfile.Suggest(pattern, actions))
			}
		}),
		Roles: filter("roles", func(item *yamlfile.Node, role string) {
			if !slices.Contains(roles, role) {
				item.Warnf("no rule asks for approvers with the role %q", role)
			}
		}),
	}
}
