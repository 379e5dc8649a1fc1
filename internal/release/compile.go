package release

import (
	"regexp"
	"slices"
	"strings"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/release/contract"
	"github.com/doorsill/doorsill/internal/release/policy"
	"github.com/doorsill/doorsill/packs"
)

var namePattern = regexp.MustCompile(`^[A-Za-z][\w.-]{0,127}$`)

const nameRule = "a name must start with a letter, and have up to 128 letters, digits, dots, dashes and underscores"

// section merges a top-level mapping from every file. It reports invalid and duplicate names.
func (l *loader) section(key string) map[string]*yamlfile.Node {
	all := map[string]*yamlfile.Node{}
	for _, f := range l.files {
		section := f.section(key)
		l.unreadable = l.unreadable || section.Value() != nil && !section.IsMap()
		for _, n := range section.Fields() {
			if first := all[n.Key]; first != nil {
				n.Errorf("is already defined at %s:%d; keep one", first.File, first.Line)
				continue
			}
			if !namePattern.MatchString(n.Key) {
				n.Errorf("%s", nameRule)
			}
			all[n.Key] = n
		}
	}
	return all
}

// listSection concatenates a top-level list from every file.
func (l *loader) listSection(key string) (all []*yamlfile.Node) {
	for _, f := range l.files {
		all = append(all, f.section(key).Items()...)
	}
	return all
}

// compile builds the release from the files that have been read.
func (l *loader) compile() (*Release, error) {
	r := &Release{Actions: map[string]*Action{}, Drafts: map[string]*Action{}, Connectors: map[string]*Connector{}}
	connectors, actions := l.section("connectors"), l.section("actions")
	rules, budgets := l.listSection("policy"), l.listSection("budgets")
	retention, cases, notify := l.listSection("retention"), l.section("cases"), l.section("notify")
	for _, f := range l.files {
		f.section("cases").AllowKeys("statuses", "claims")
	}
	for _, u := range l.packUses {
		l.unreadable = l.unreadable || !u.checkConnector(connectors, l.Kinds)
	}
	if l.unreadable { // The unreadable part may define names that the rest uses, so further errors would mislead.
		return nil, l.diagnostics.Sorted()
	}
	kinds, contracts := contract.Kinds{}, map[string]*contract.Contract{}
	canonical := canon.Object{} // the canonical form of each part, under "kind name"
	for name, n := range connectors {
		r.Connectors[name] = l.open(n)
		kinds[name] = r.Connectors[name].Kind
		canonical["connector "+name] = n.Canonical()
	}
	for name, n := range actions {
		contracts[name] = contract.Compile(n, kinds)
		canonical["action "+name] = contracts[name].Digest
	}
	warnOfOutdatedCopies(actions, contracts)
	var policies map[string]*policy.Policy
	policies, r.GrantRules = policy.Compile(rules, budgets, contracts, kinds)
	for name, p := range policies {
		r.add(contracts[name], p)
		contract.CheckAfter(actions[name], contracts)
		contract.CheckCompensation(actions[name], contracts)
	}
	r.Retention = policy.CompileRetention(retention, contracts, policies)
	r.Cases = policy.CompileCases(cases["statuses"], cases["claims"], actions, contracts)
	r.Identity = l.identity(contracts, canonical)
	r.Notify = l.notifyTargets(notify, canon.Keys(contracts), rules, canonical)
	r.Passkeys = l.passkeys(r.Identity, canonical)
	r.Versions = l.versions(canonical)
	r.Manifest.Requires = l.requirements(len(r.Passkeys) > 0, canonical)
	for _, n := range l.listSection("rekey") {
		r.Rekey = append(r.Rekey, n.Choice(canon.Keys(contracts)...))
	}
	if l.diagnostics.HasErrors() {
		r.Close()
		return nil, l.diagnostics.Sorted()
	}
	r.shareSecrets(l.secrets)
	byName := map[string][]any{}
	for _, n := range slices.Concat(rules, budgets) {
		section, _, _ := strings.Cut(n.Path, "[")
		key := section + " " + n.Get("name").Text()
		canonical[key] = n.Canonical()
		byName[key] = append(byName[key], canonical[key])
		if len(byName[key]) > 1 {
			canonical[key] = canon.Set(byName[key])
		}
	}
	for name, n := range cases {
		canonical["cases "+name] = n.Canonical()
	}
	for _, n := range retention {
		canonical["retention "+canon.Text(n.Canonical())] = true
	}
	for name, action := range r.Actions {
		if action.Recovery.Interruptible && r.Connectors[action.Execute.Connector()].Leased {
			actions[name].Get("recovery").Get("interruptible").
				Warnf("has no effect, because a worker makes this call and is not told of cancellations")
		}
		if !action.Policy.CanAdmit() {
			actions[name].Warnf("no rule under policy allows this action, so every proposal of it is blocked")
		}
	}
	r.warnOfFewPasskeys(rules)
	for _, f := range l.files {
		f.Document = f.root.Original()
	}
	r.Digest = canon.Digest("release", canonical)
	r.Source = canon.Encode(l.files)
	r.parts = l.parts(r, canonical, actions)
	r.Warnings, r.InlineCredentials = l.diagnostics.Sorted(), l.inlineCredentials.Sorted()
	l.manifest(r, canonical)
	return r, nil
}

func (r *Release) add(c *contract.Contract, p *policy.Policy) {
	action := &Action{Contract: c, Policy: p, Release: r, Destinations: map[string]string{}, OutdatedPack: packs.Fixed(c.Digest)}
	for _, name := range c.Connectors {
		action.Destinations[name] = r.Connectors[name].Destination
	}
	if c.Draft {
		r.Drafts[c.Name] = action
	} else {
		r.Actions[c.Name] = action
	}
}

// fixedSection is like section, but allows only the known keys.
func (l *loader) fixedSection(key string, known ...string) map[string]*yamlfile.Node {
	for _, f := range l.files {
		f.section(key).AllowKeys(known...)
	}
	return l.section(key)
}
