package toolset

import (
	"fmt"
	"slices"

	"go.yaml.in/yaml/v4"

	"github.com/doorsill/doorsill/internal/base/glob"
	"github.com/doorsill/doorsill/internal/release/policy"
)

// addAction adds an action to the file. A read is allowed, and a change needs approval.
func (f *File) addAction(action string, c mapping) {
	f.root.ensureMap("actions").set(action, c)
	then := policy.Approve
	if isRead(c) {
		then = policy.Allow
	}
	f.rule(then).addUnique("actions", action)
}

// replaceAction replaces a contract, and never loosens the policy. A change that was not forbidden needs approval
// again, because the checks in its old contract are gone.
func (f *File) replaceAction(action string, c mapping) {
	f.root.ensureMap("actions").set(action, c)
	if !isRead(c) && !f.forbids(action) {
		f.removeFromRule(f.Name+"-"+policy.Allow, action)
		f.rule(policy.Approve).addUnique("actions", action)
	}
}

// shareLimits adds a variant to each rule, budget and retention entry that matches its action, except for rules that
// allow.
func (f *File) shareLimits(action, variant string) {
	for _, section := range []string{"policy", "budgets", "retention"} {
		if !f.root.has(section) {
			continue
		}
		for _, n := range f.root.ensureList(section).Content {
			entry, named := mapping{n}, false
			entry.get("actions").walk(func(pattern mapping) {
				named = named || glob.Match(pattern.Value, action) && !glob.Match(pattern.Value, variant)
			})
			if named && entry.text("then") != policy.Allow {
				entry.addUnique("actions", variant)
			}
		}
	}
}

// forbids reports whether it is certain that no rule lets an action run. An included file might have such a rule.
func (f *File) forbids(action string) bool {
	named := false
	for _, n := range f.root.ensureList("policy").Content {
		if rule := (mapping{n}); rule.text("then") == policy.Allow || rule.text("then") == policy.Approve {
			rule.get("actions").walk(func(pattern mapping) { named = named || glob.Match(pattern.Value, action) })
		}
	}
	return !named && !f.root.has("include")
}

// rule returns the generated rule for a value of then, and adds it if it is missing. If the user has changed that
// rule's then or given it a condition, a rule with a numbered name is used instead.
func (f *File) rule(then string) mapping {
	rules, name := f.root.ensureList("policy"), f.Name+"-"+then
	for n := 2; ; n++ {
		i := slices.IndexFunc(rules.Content, func(rule *yaml.Node) bool { return mapping{rule}.text("name") == name })
		if i < 0 {
			break
		}
		if rule := (mapping{rules.Content[i]}); rule.text("then") == then && !rule.has("when") {
			return rule
		}
		name = fmt.Sprintf("%s-%s-%d", f.Name, then, n)
	}
	rule := newMapping()
	rule.set("name", name)
	rule.set("then", then)
	if then == policy.Approve {
		rule.ensureMap("approvers").set("self", true)
	}
	rules.Content = append(rules.Content, rule.Node)
	return rule
}

// removeFromRule removes an action from the named rule, and removes the rule if it has no actions left.
func (f *File) removeFromRule(name, action string) {
	rules := f.root.ensureList("policy")
	rules.Content = slices.DeleteFunc(rules.Content, func(n *yaml.Node) bool {
		if (mapping{n}).text("name") != name {
			return false
		}
		actions := mapping{n}.ensureList("actions")
		actions.Content = slices.DeleteFunc(actions.Content, func(n *yaml.Node) bool { return n.Value == action })
		return len(actions.Content) == 0
	})
}

// rekey lists an action under rekey, so that its input may change although intents are stored. It does so only if
// repeat_after is 0s, because then no finished intent is joined anyway.
func (f *File) rekey(action string, c mapping) {
	if c.text("repeat_after") == "0s" {
		f.root.addUnique("rekey", action)
	}
}
