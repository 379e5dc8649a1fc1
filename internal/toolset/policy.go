package toolset

import (
	"slices"

	"go.yaml.in/yaml/v4"

	"github.com/doorsill/doorsill/internal/contract"
	"github.com/doorsill/doorsill/internal/policy"
)

// put adds or replaces an action. A read is let through, and anything else waits for a person.
func (f *File) put(action string, c mapping) {
	f.root.make("actions").set(action, c)
	allow, approve := f.Name+"-allow", f.Name+"-approve"
	f.unlist(allow, action)
	f.unlist(approve, action)
	if c.text("effect") == contract.Read {
		add(f.rule(allow, policy.Allow).list("actions"), action)
	} else {
		add(f.rule(approve, policy.Approve).list("actions"), action)
	}
}

func (f *File) rule(name, then string) mapping {
	rules := f.root.list("policy")
	if i := slices.IndexFunc(rules.Content, func(n *yaml.Node) bool { return mapping{n}.text("name") == name }); i >= 0 {
		return mapping{rules.Content[i]}
	}
	rule := newMapping()
	rule.set("name", name)
	if rule.set("then", then); then == policy.Approve {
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
