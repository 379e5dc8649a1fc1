// Package release loads doorsill.yaml and the files that it includes into a [Release]: connectors, contracts, policy
// and identity, under one digest. The kinds of connector are passed in, so it imports none of them.
//
// Start at [Load], and then loader.compile, which calls the compiler of each section. stored.go loads a release that
// was stored or pushed, and resolve.go fills in values from the environment.
//
// Each compiler records the canonical form of what it reads, and the digest is computed from those forms. A change to a
// canonical form changes the digests of existing releases, and stops their open intents.
package release

import (
	"maps"
	"slices"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/release/contract"
	"github.com/doorsill/doorsill/internal/release/identity"
	"github.com/doorsill/doorsill/internal/release/passkey"
	"github.com/doorsill/doorsill/internal/release/policy"
)

// Release is a loaded configuration. It is immutable.
type Release struct {
	// Digest is the digest of the release's canonical form. It does not depend on formatting or on the split into
	// files.
	Digest     string
	Actions    map[string]*Action
	Connectors map[string]*Connector
	// Drafts are validated like actions, but kept separate so that nothing can offer, grant or run one.
	Drafts map[string]*Action
	// Rekey lists the actions whose stored intents may have their consequence and resources recomputed.
	Rekey      []string
	Retention  policy.Retention
	GrantRules policy.GrantRules
	Cases      policy.Cases
	Identity   *identity.Config
	Notify     map[string]*NotifyTarget
	// Passkeys maps each person who has passkeys to those keys.
	Passkeys map[string][]passkey.Key
	// Versions maps "model", "prompt" and "adapter" to their allowed patterns, if the release limits them.
	Versions map[string][]string
	// Manifest describes the release. The server fills in the id, the scenarios, and who pushed it and when.
	Manifest api.Manifest
	// Source is the stored form, which [Restore] reads. It has no credentials, and no values from the environment or
	// from files.
	Source []byte
	// Files is the form for a push, which [Receive] reads: Source without packs, and with paths relative to the main
	// file.
	Files    []byte
	Warnings yamlfile.Diagnostics
	// InlineCredentials has an error for each credential that the server needs and that is written in a file. Such a
	// credential is not in Source, so a server that has only Source cannot run the release.
	InlineCredentials yamlfile.Diagnostics

	parts canon.Object
}

// Action is a contract, together with its policy and the release that it belongs to.
type Action struct {
	*contract.Contract
	Policy  *policy.Policy
	Release *Release
	// Destinations maps each connector that the action calls to its [Connector.Destination].
	Destinations map[string]string
	// OutdatedPack names the pack that the contract came from, if a safety fix has since changed that contract.
	OutdatedPack string
}

// Options configures how a release is loaded.
type Options struct {
	Kinds []*connector.Kind
	// NotifyKinds lists the kinds of destination that notify accepts.
	NotifyKinds []*connector.Kind
	// Environ is the environment, in the format of os.Environ.
	Environ []string
	// Lenient turns a missing environment variable or file into a warning, and leaves its connector closed.
	Lenient bool
	// Offline reads no environment variables or files for settings, and leaves every connector closed.
	Offline bool
	// Home is the base folder for the relative paths of a pushed release.
	Home string
	// Worker loads the release for a worker, which opens only the connectors that have worker: true.
	Worker bool
	// OnCall, if set, is called after each call of a connector.
	OnCall func(name string, outcome connector.Outcome, took time.Duration)
	// OverrideConnector, if set, may return a transport to use instead of the real one. It returns nil to keep the real
	// one.
	OverrideConnector func(file, name string) connector.Connector
	// Upgrade, if set, may rewrite the text of each file before it is parsed.
	Upgrade func(path string, text []byte, options Options) []byte
}

// Load reads the release whose main file is at path. If the files are invalid, the error is a [yamlfile.Diagnostics]
// that lists every problem. The caller must Close the release.
func Load(path string, options Options) (*Release, error) {
	data, err := yamlfile.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, data, options)
}

// Parse is like [Load], but uses data as the content of the main file.
func Parse(path string, data []byte, options Options) (*Release, error) {
	l := loader{Options: options, diagnostics: &yamlfile.Diagnostics{}, seen: map[string]bool{}}
	if err := l.read(path, func(string) ([]byte, error) { return data, nil }); err != nil {
		return nil, err
	}
	return l.compile()
}

// Close closes the connectors.
func (r *Release) Close() {
	for _, c := range r.allConnectors() {
		if c.Transport != nil {
			c.Transport.Close()
		}
	}
}

// allConnectors returns the connectors of actions and of notifications.
func (r *Release) allConnectors() []*Connector {
	all := slices.Collect(maps.Values(r.Connectors))
	for _, target := range r.Notify {
		all = append(all, target.Connector)
	}
	return all
}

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
