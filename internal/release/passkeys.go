package release

import (
	"net/url"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/release/identity"
	"github.com/doorsill/doorsill/internal/release/passkey"
)

// passkeys reads those of every file, and adds them to what the release means.
func (l *loader) passkeys(config *identity.Config, meaning canon.Object) map[string][]passkey.Key {
	var people []*yamlfile.Node
	for _, f := range l.files {
		people = append(people, f.section("passkeys").Fields()...)
	}
	var host string
	if u, err := url.Parse(config.URLs[identity.OperatorDoor]); err == nil {
		host = u.Hostname()
	}
	keys := passkey.Compile(people, host)
	if len(keys) > 0 {
		meaning["passkeys"] = passkey.EncodeAll(keys)
	}
	return keys
}

// warnOfFewPasskeys finds the rules that nobody could meet. Who has which role is not a release's to know.
func (r *Release) warnOfFewPasskeys(rules []*yamlfile.Node) {
	for _, rule := range rules {
		approvers := rule.Get("approvers")
		if asks := approvers.Get("passkey"); asks.Scalar() == true {
			if count := approvers.Get("count").Int(1, 100, 1); count > len(r.Passkeys) {
				asks.Warnf("can never be met: its count is %d, and passkeys lists only %d; `doorsill console` makes a passkey at /passkeys", count, len(r.Passkeys))
			}
		}
	}
}
