// Package release loads doorsill.yaml: contracts, policy, budgets and
// connectors, fixed under one digest. The kinds of connector are passed in, so
// it knows none of them.
package release

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/release/contract"
	"github.com/doorsill/doorsill/internal/release/identity"
	"github.com/doorsill/doorsill/internal/release/passkey"
	"github.com/doorsill/doorsill/internal/release/policy"
	"github.com/doorsill/doorsill/packs"
)

// Release is a loaded configuration. It does not change.
type Release struct {
	// Digest covers what the release means, however it is spelled or split into files.
	Digest     string
	Actions    map[string]*Action
	Connectors map[string]*Connector
	// Drafts are checked like actions, and kept apart so that nothing can offer, grant or run one.
	Drafts map[string]*Action
	// Rekey lists the actions whose stored intents may be given new keys.
	Rekey      []string
	Retention  policy.Retention
	GrantRules policy.GrantRules
	Cases      policy.Cases
	Identity   *identity.Config
	Notify     map[string]*NotifyTarget
	// Passkeys has those of each person who has any.
	Passkeys map[string][]passkey.Key
	// Versions has the patterns of each of model, prompt and adapter that it declares.
	Versions map[string][]string
	// Manifest lacks what only a server knows: the id, the scenarios, who pushed it and when.
	Manifest api.Manifest
	// Source is what [Restore] reads. Credentials, and values from the environment and from files, are not in it.
	Source []byte
	// Files is what [Receive] reads: Source without its packs, and with paths from the main file's folder.
	Files    []byte
	Warnings yamlfile.Diagnostics
	// Withheld has each credential that a file spells out and that a server needs, so that it could not govern from Source.
	Withheld yamlfile.Diagnostics

	parts canon.Object
}

// Action is a contract with all else that a release says of it.
type Action struct {
	*contract.Contract
	Policy  *policy.Policy
	Release *Release
	// Destinations has the digest of the destination of each connector that it calls.
	Destinations map[string]string
	// OutdatedPack names the pack that it was taken from, if that has since had a safety fix to this contract.
	OutdatedPack string
}

// Options is what a release is loaded with.
type Options struct {
	Kinds []*connector.Kind
	// Hooks are the kinds of destination under notify.
	Hooks []*connector.Kind
	// Environ is the environment, as os.Environ gives it.
	Environ []string
	// Lenient makes a missing variable or file a warning, and leaves its connector closed.
	Lenient bool
	// Offline loads it with no variable and no file, and with connectors that carry nothing.
	Offline bool
	// Home is the folder that the paths of a pushed release start from.
	Home string
	// Worker loads it for a worker, which carries the connectors that the server leaves to one.
	Worker bool
	// OnCall is told of each call that a connector has made. It may be nil.
	OnCall func(name string, outcome connector.Outcome, took time.Duration)
	// OverrideConnector gives what carries a connector's calls in place of its kind, or nil. It may be nil.
	OverrideConnector func(file, name string) connector.Connector
	// Upgrade gives the text to load in place of what a file holds. It may be nil.
	Upgrade func(path string, text []byte, options Options) []byte
}

// Load reads the release whose main file is at path. If the files have faults,
// the error is [source.Faults], with every one of them.
func Load(path string, options Options) (*Release, error) {
	data, err := yamlfile.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, data, options)
}

// Parse is [Load] with data in place of what the main file holds.
func Parse(path string, data []byte, options Options) (*Release, error) {
	l := loader{Options: options, faults: &yamlfile.Diagnostics{}, seen: map[string]bool{}}
	if err := l.read(path, 0, func(string) ([]byte, error) { return data, nil }); err != nil {
		return nil, err
	}
	return l.compile()
}

var names = regexp.MustCompile(`^[A-Za-z][\w.-]{0,127}$`)

const nameRule = "a name starts with a letter and has up to 128 letters, digits, dots, dashes and underscores"

// section gathers a mapping of named things from every file.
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
			if !names.MatchString(n.Key) {
				n.Errorf("%s", nameRule)
			}
			all[n.Key] = n
		}
	}
	return all
}

// listed gathers a list from every file.
func (l *loader) listed(key string) (all []*yamlfile.Node) {
	for _, f := range l.files {
		all = append(all, f.section(key).Items()...)
	}
	return all
}

func (l *loader) compile() (*Release, error) {
	r := &Release{Actions: map[string]*Action{}, Drafts: map[string]*Action{}, Connectors: map[string]*Connector{}}
	connectors, actions, rules, budgets := l.section("connectors"), l.section("actions"), l.listed("policy"), l.listed("budgets")
	retention, cases, outlets := l.listed("retention"), l.section("cases"), l.section("notify")
	for _, f := range l.files {
		f.section("cases").AllowKeys("statuses", "claims")
	}
	for _, u := range l.usages {
		l.unreadable = l.unreadable || !u.check(connectors, l.Kinds)
	}
	if l.unreadable { // what the rest lacks may well be in the part that cannot be read
		return nil, l.faults.Sorted()
	}
	kinds, contracts, meaning := contract.Kinds{}, map[string]*contract.Contract{}, canon.Object{}
	for name, n := range connectors {
		r.Connectors[name] = l.open(n)
		kinds[name], meaning["connector "+name] = r.Connectors[name].Kind, n.Canonical()
	}
	for name, n := range actions {
		contracts[name] = contract.Compile(n, kinds)
		meaning["action "+name] = contracts[name].Digest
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
	r.Identity = l.identity(contracts, meaning)
	r.Notify = l.outlets(outlets, canon.Keys(contracts), rules, meaning)
	r.Passkeys = l.passkeys(r.Identity, meaning)
	r.Versions, r.Manifest.Requires = l.versions(meaning), l.requirements(len(r.Passkeys) > 0, meaning)
	for _, n := range l.listed("rekey") {
		r.Rekey = append(r.Rekey, n.Choice(canon.Keys(contracts)...))
	}
	if l.faults.HasErrors() {
		r.Close()
		return nil, l.faults.Sorted()
	}
	r.shareSecrets(l.secrets)
	namesakes := map[string][]any{}
	for _, n := range slices.Concat(rules, budgets) {
		section, _, _ := strings.Cut(n.Path, "[")
		key := section + " " + n.Get("name").Text()
		meaning[key], namesakes[key] = n.Canonical(), append(namesakes[key], n.Canonical())
		if len(namesakes[key]) > 1 {
			meaning[key] = canon.Set(namesakes[key])
		}
	}
	for name, n := range cases {
		meaning["cases "+name] = n.Canonical()
	}
	for _, n := range retention {
		meaning["retention "+canon.Text(n.Canonical())] = true
	}
	for name, action := range r.Actions {
		if action.Recovery.Interruptible && r.Connectors[action.Execute.Connector()].Leased {
			actions[name].Get("recovery").Get("interruptible").Warnf("a worker carries this call, and hears of no cancel, so it runs to its end")
		}
		if !action.Policy.CanAdmit() {
			actions[name].Warnf("no rule under policy allows this action, so every proposal of it is blocked")
		}
	}
	r.warnOfFewPasskeys(rules)
	for _, f := range l.files {
		f.Document = f.root.Original()
	}
	r.Digest, r.Source, r.Warnings = canon.Digest("release", meaning), canon.Encode(l.files), l.faults.Sorted()
	r.parts, r.Withheld = l.parts(r, meaning, actions), l.withheld.Sorted()
	l.manifest(r, meaning)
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

// Close lets go of what the connectors keep open.
func (r *Release) Close() {
	for _, c := range r.Connectors {
		if c.Transport != nil {
			c.Transport.Close()
		}
	}
	for _, o := range r.Notify {
		if o.Transport != nil {
			o.Transport.Close()
		}
	}
}
