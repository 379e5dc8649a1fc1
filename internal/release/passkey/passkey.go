// Package passkey reads the passkeys section of a release; start at [Compile]. A passkey can be enrolled only in a
// release, so a stolen token cannot add one. Package evidence verifies the signatures, so that they can be checked
// offline too.
package passkey

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
)

// maxKeys is how many passkeys one person may have.
const maxKeys = 20

// Key is the public half of a passkey.
type Key = evidence.Passkey

// Encode returns the line that lists a new credential in a release. The credential's id and the result of WebAuthn's
// getPublicKey() must be in base64url without padding.
func Encode(rpID, credential, publicKey string) (string, error) {
	k, err := evidence.NewPasskey(rpID, credential, publicKey)
	if err != nil {
		return "", fmt.Errorf("this passkey cannot be used: %w", err)
	}
	return k.String(), nil
}

// EncodeAll returns each person's keys as sorted lines, so that the digest does not depend on their order in a file.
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

// Compile reads the entries of passkeys, and reports validation errors on their nodes. host is the host of the operator
// door, or "" if that is not configured.
func Compile(people []*yamlfile.Node, host string) map[string][]Key {
	keys, seen := map[string][]Key{}, map[string]*yamlfile.Node{}
	unique := func(n *yamlfile.Node, name, format string) bool {
		first := seen[name]
		if first != nil {
			n.Errorf(format, first.File, first.Line)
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
		if len(lines) > maxKeys {
			person.Errorf("has %d passkeys, but may have at most %d", len(lines), maxKeys)
			continue
		}
		for _, n := range lines {
			k, err := evidence.ParsePasskey(n.Text())
			if err != nil {
				n.Errorf("is not a passkey: %v; copy the whole line from the console's page /passkeys", err)
				continue
			}
			// A key that is listed twice could count as two approvers.
			const twice = "is already listed at %s:%d; a passkey is listed once, for one person"
			if unique(n, "key "+k.PublicKey, twice) && unique(n, "credential "+person.Key+" "+k.Credential, twice) {
				keys[person.Key] = append(keys[person.Key], k)
			}
			if host != "" && k.RelyingParty != host {
				n.Warnf("was made for %s, so it cannot sign at %s, the host of identity.urls.operator; make one there",
					k.RelyingParty, host)
			}
		}
	}
	return keys
}
