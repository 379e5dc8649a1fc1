package kernel

import (
	"maps"
	"slices"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/release/identity"
	"github.com/doorsill/doorsill/internal/release/passkey"
)

// Challenge is what a person's passkey must sign for their next approval of the intent as it stands.
func (i *Intent) Challenge(rel *release.Release, person string) api.Challenge {
	c := api.Challenge{Challenge: evidence.Challenge(i.Digest(), person, i.Rounds[person]), RelyingParties: map[string][]string{}}
	for _, k := range rel.Passkeys[person] {
		c.RelyingParties[k.RelyingParty] = append(c.RelyingParties[k.RelyingParty], k.Credential)
	}
	return c
}

// hasListedPasskey reports whether an approval was signed by a key that the release lists for its giver.
func hasListedPasskey(rel *release.Release, a api.Approval) bool {
	return slices.ContainsFunc(rel.Passkeys[a.By], func(k passkey.Key) bool { return k.Fingerprint() == a.Passkey })
}

// verifyAssertion checks an assertion for one of a person's rounds, and gives it as the record keeps it.
func (i *Intent) verifyAssertion(rel *release.Release, person string, a api.Assertion, round int) (*evidence.Signature, error) {
	keys := rel.Passkeys[person]
	n := slices.IndexFunc(keys, func(k passkey.Key) bool { return k.Credential == a.Credential })
	if n < 0 {
		return nil, Forbiddenf("the release does not list that passkey for %s; add it under passkeys, and reload", person)
	}
	s := &evidence.Signature{Key: keys[n].String(), Round: round, AuthenticatorData: a.AuthenticatorData, ClientData: a.ClientData, Signature: a.Signature}
	if err := s.Verify(i.Digest(), person, rel.Identity.URLs[identity.OperatorDoor]); err != nil {
		return nil, Forbiddenf("the passkey's answer is refused: %v", err)
	}
	return s, nil
}

// isRepeatedAssertion reports whether an assertion is that of the approval which the person has now.
func (i *Intent) isRepeatedAssertion(rel *release.Release, person string, a *api.Assertion) bool {
	if a == nil || i.approvalBy(person).Passkey == "" {
		return false
	}
	_, err := i.verifyAssertion(rel, person, *a, i.Rounds[person]-1)
	return err == nil
}

// acceptAssertion takes the assertion of a new approval, which ends its round. Without one it gives nil, if the approval is of use unsigned.
func (i *Intent) acceptAssertion(rel *release.Release, p api.Person, a *api.Assertion) (*evidence.Signature, error) {
	if a == nil {
		return nil, i.checkUnsignedApproval(rel, p)
	}
	s, err := i.verifyAssertion(rel, p.ID, *a, i.Rounds[p.ID])
	if err == nil {
		rounds := map[string]int{}
		maps.Copy(rounds, i.Rounds)
		rounds[p.ID]++
		i.Rounds = rounds
	}
	return s, err
}

// checkUnsignedApproval refuses an approval without a passkey that would count for nothing, or take the place of one that counts for more.
func (i *Intent) checkUnsignedApproval(rel *release.Release, p api.Person) error {
	theirs := slices.DeleteFunc(slices.Clone(i.Quorums), func(q api.Quorum) bool { return !i.canApprove(q, p.ID, p.Roles) })
	asks := slices.IndexFunc(theirs, func(q api.Quorum) bool { return q.Passkey })
	useful := slices.ContainsFunc(theirs, func(q api.Quorum) bool { return !q.Passkey })
	switch {
	case asks < 0, useful && !hasListedPasskey(rel, i.approvalBy(p.ID)):
		return nil
	case len(rel.Passkeys[p.ID]) == 0:
		return Forbiddenf("rule %s takes an approval signed by a passkey, and the release lists none for %s; run `doorsill console`, and make one at /passkeys", theirs[asks].Rule, p.ID)
	}
	return Forbiddenf("rule %s takes an approval signed by a passkey; run `doorsill console`, and approve it there", theirs[asks].Rule)
}
