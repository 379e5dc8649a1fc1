package release

import (
	"net/url"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/release/identity"
	"github.com/doorsill/doorsill/internal/release/passkey"
)

// passkeys compiles the passkeys of every file, and adds them to canonical.
func (l *loader) passkeys(config *identity.Config, canonical canon.Object) map[string][]passkey.Key {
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
		canonical["passkeys"] = passkey.EncodeAll(keys)
	}
	return keys
}

// warnOfFewPasskeys warns of each rule that needs more approvers with a passkey than the release lists. It cannot check
// roles, because a release does not know who has them.
func (r *Release) warnOfFewPasskeys(rules []*yamlfile.Node) {
	for _, rule := range rules {
		approvers := rule.Get("approvers")
		if field := approvers.Get("passkey"); field.Scalar() == true {
			if count := approvers.Get("count").Int(1, 100, 1); count > len(r.Passkeys) {
				field.Warnf("can never be met: its count is %d, and passkeys lists only %d; "+
					"`doorsill console` makes a passkey at /passkeys", count, len(r.Passkeys))
			}
		}
	}
}
