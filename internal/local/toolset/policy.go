package toolset

import (
	"fmt"
	"slices"

	"go.yaml.in/yaml/v4"

	"github.com/doorsill/doorsill/internal/base/glob"
	"github.com/doorsill/doorsill/internal/release/contract"
	"github.com/doorsill/doorsill/internal/release/policy"
)

// put adds an action. A read is let through, and anything else waits for a person.
func (f *File) put(action string, c mapping) {
	f.root.make("actions").set(action, c)
	if c.text("effect") == contract.Read {
		add(f.rule(policy.Allow).list("actions"), action)
	} else {
		add(f.rule(policy.Approve).list("actions"), action)
	}
}

// rewrite replaces a contract, and never loosens the policy. A change that is
// not forbidden goes back to a person, since the guards of its contract are gone.
func (f *File) rewrite(action string, c mapping) {
	f.root.make("actions").set(action, c)
	if c.text("effect") != contract.Read && !f.forbids(action) {
		f.unlist(f.Name+"-"+policy.Allow, action)
		add(f.rule(policy.Approve).list("actions"), action)
	}
}

// shareLimits names a variant wherever its action is named, except in a rule that allows.
func (f *File) shareLimits(action, variant string) {
	for _, section := range []string{"policy", "budgets", "retention"} {
		if f.root.index(section) < 0 {
			continue
		}
		for _, n := range f.root.list(section).Content {
			entry, named := mapping{n}, false
			entry.in("actions").walk(func(pattern mapping) {
				named = named || glob.Match(pattern.Value, action) && !glob.Match(pattern.Value, variant)
			})
			if named && entry.text("then") != policy.Allow {
				add(entry.list("actions"), variant)
			}
		}
	}
}

// forbids reports whether it is certain that no rule lets an action run.
func (f *File) forbids(action string) bool {
	named := false
	for _, n := range f.root.list("policy").Content {
		if rule := (mapping{n}); rule.text("then") == policy.Allow || rule.text("then") == policy.Approve {
			rule.in("actions").walk(func(pattern mapping) { named = named || glob.Match(pattern.Value, action) })
		}
	}
	return !named && f.root.index("include") < 0
}

// rule is the file's own rule for a verdict. One that the user has made say something else is passed over.
func (f *File) rule(then string) mapping {
	rules, name := f.root.list("policy"), f.Name+"-"+then
	for n := 2; ; n++ {
		i := slices.IndexFunc(rules.Content, func(rule *yaml.Node) bool { return mapping{rule}.text("name") == name })
		if i < 0 {
			break
		}
		if rule := (mapping{rules.Content[i]}); rule.text("then") == then && rule.index("when") < 0 {
			return rule
		}
		name = fmt.Sprintf("%s-%s-%d", f.Name, then, n)
	}
	rule := newMapping()
	rule.set("name", name)
	rule.set("then", then)
	if then == policy.Approve {
		rule.make("approvers").set("self", true)
	}
	rules.Content = append(rules.Content, rule.Node)
	return rule
}

// unlist takes an action out of a rule, and the rule away if it has no other.
func (f *File) unlist(name, action string) {
	rules := f.root.list("policy")
	rules.Content = slices.DeleteFunc(rules.Content, func(n *yaml.Node) bool {
		if (mapping{n}).text("name") != name {
			return false
		}
		actions := mapping{n}.list("actions")
		actions.Content = slices.DeleteFunc(actions.Content, func(n *yaml.Node) bool { return n.Value == action })
		return len(actions.Content) == 0
	})
}

// rekey lets a new input give stored intents new keys, where the contract joins no finished intent anyway.
func (f *File) rekey(action string, c mapping) {
	if c.text("repeat_after") == "0s" {
		add(f.root.list("rekey"), action)
	}
}

func add(list *yaml.Node, item string) {
	if !slices.ContainsFunc(list.Content, func(n *yaml.Node) bool { return n.Value == item }) {
		list.Content = append(list.Content, node(item))
	}
}
