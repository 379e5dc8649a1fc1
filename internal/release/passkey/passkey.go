// Package passkey owns the passkeys that a release lists. Only a release can enrol one, so no
// token can. What makes a signature good is in package evidence, which checks it offline too.
package passkey

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
)

// MaxKeys is how many passkeys one person may have.
const MaxKeys = 20

// Key is the public half of a passkey.
type Key = evidence.Passkey

// Encode gives the line that lists a new credential in a release. Its id, and its
// public key as getPublicKey() returns that, are in base64url without padding.
func Encode(rpID, credential, publicKey string) (string, error) {
	k, err := evidence.NewPasskey(rpID, credential, publicKey)
	if err != nil {
		return "", fmt.Errorf("this passkey cannot be used: %w", err)
	}
	return k.String(), nil
}

// EncodeAll spells everyone's keys, in an order that depends on no file.
func EncodeAll(keys map[string][]Key) map[string][]string {
	lines := map[string][]string{}
	for person, own := range keys {
		for _, k := range own {
			lines[person] = append(lines[person], k.String())
		}
		slices.Sort(lines[person])
	}
	return lines
}

var personID = regexp.MustCompile(`^person:[!-~]{1,200}$`)

// Compile reads the fields of passkeys, and reports faults at their nodes. Host is that of the operator door, if it is known.
func Compile(people []*yamlfile.Node, host string) map[string][]Key {
	keys, seen := map[string][]Key{}, map[string]*yamlfile.Node{}
	unique := func(n *yamlfile.Node, name, fault string) bool {
		first := seen[name]
		if first != nil {
			n.Errorf(fault, first.File, first.Line)
		} else {
			seen[name] = n
		}
		return first == nil
	}
	for _, person := range people {
		if !personID.MatchString(person.Key) {
			person.Errorf("is not a person; write person:NAME, in up to 200 ASCII characters without spaces")
		}
		unique(person, person.Key, "is already defined at %s:%d; keep one")
		lines := person.NotEmpty("paste the line from the console's page /passkeys, or remove this person").OneOrMore()
		if len(lines) > MaxKeys {
			person.Errorf("has %d passkeys, and may have %d", len(lines), MaxKeys)
			continue
		}
		for _, n := range lines {
			k, err := evidence.ParsePasskey(n.Text())
			if err != nil {
				n.Errorf("is not a passkey: %v; copy the whole line from the console's page /passkeys", err)
				continue
			}
			// Or one key would count as two people.
			const twice = "is already listed at %s:%d; a passkey is listed once, for one person"
			if unique(n, "key "+k.PublicKey, twice) && unique(n, "credential "+person.Key+" "+k.Credential, twice) {
				keys[person.Key] = append(keys[person.Key], k)
			}
			if host != "" && k.RelyingParty != host {
				n.Warnf("was made for %s, so it cannot sign at %s, the host of identity.urls.operator; make one there", k.RelyingParty, host)
			}
		}
	}
	return keys
}
