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

// Challenge returns what a person's passkey must sign for their next approval of the intent's current digest.
func (i *Intent) Challenge(rel *release.Release, person string) api.Challenge {
	c := api.Challenge{
		Challenge: evidence.Challenge(i.Digest(), person, i.Rounds[person]), RelyingParties: map[string][]string{},
	}
	for _, k := range rel.Passkeys[person] {
		c.RelyingParties[k.RelyingParty] = append(c.RelyingParties[k.RelyingParty], k.Credential)
	}
	return c
}

// hasListedPasskey reports whether an approval was signed by a passkey that the release lists for the approver.
func hasListedPasskey(rel *release.Release, a api.Approval) bool {
	return slices.ContainsFunc(rel.Passkeys[a.By], func(k passkey.Key) bool { return k.Fingerprint() == a.Passkey })
}

// verifyAssertion verifies a passkey assertion for one of the person's [Intent.Rounds], and returns the signature to
// record.
func (i *Intent) verifyAssertion(rel *release.Release, person string, a api.Assertion, round int) (*evidence.Signature, error) {
	keys := rel.Passkeys[person]
	n := slices.IndexFunc(keys, func(k passkey.Key) bool { return k.Credential == a.Credential })
	if n < 0 {
		return nil, Forbiddenf("the release does not list that passkey for %s; add it under passkeys, and reload", person)
	}
	s := &evidence.Signature{
		Key: keys[n].String(), Round: round, AuthenticatorData: a.AuthenticatorData, ClientData: a.ClientData,
		Signature: a.Signature,
	}
	if err := s.Verify(i.Digest(), person, rel.Identity.URLs[identity.OperatorDoor]); err != nil {
		return nil, Forbiddenf("the passkey's signature is refused: %v", err)
	}
	return s, nil
}

// isRepeatedAssertion reports whether the assertion is the one that signed the person's current approval.
func (i *Intent) isRepeatedAssertion(rel *release.Release, person string, a *api.Assertion) bool {
	if a == nil || i.approvalBy(person).Passkey == "" {
		return false
	}
	_, err := i.verifyAssertion(rel, person, *a, i.Rounds[person]-1)
	return err == nil
}

// acceptAssertion verifies the assertion of a new approval, and starts the person's next round so that it cannot be
// used again. Without an assertion, it returns a nil signature if an unsigned approval is acceptable.
func (i *Intent) acceptAssertion(rel *release.Release, p api.Person, a *api.Assertion) (*evidence.Signature, error) {
	if a == nil {
		return nil, i.checkUnsignedApproval(rel, p)
	}
	s, err := i.verifyAssertion(rel, p.ID, *a, i.Rounds[p.ID])
	if err != nil {
		return nil, err
	}
	rounds := map[string]int{}
	maps.Copy(rounds, i.Rounds)
	rounds[p.ID]++
	i.Rounds = rounds
	return s, nil
}

// checkUnsignedApproval rejects an approval without a passkey if it would count towards no quorum, or would replace a
// signed approval that counts towards more.
func (i *Intent) checkUnsignedApproval(rel *release.Release, p api.Person) error {
	theirs := slices.DeleteFunc(slices.Clone(i.Quorums), func(q api.Quorum) bool { return !i.canApprove(q, p.ID, p.Roles) })
	firstSigned := slices.IndexFunc(theirs, func(q api.Quorum) bool { return q.Passkey })
	countsUnsigned := slices.ContainsFunc(theirs, func(q api.Quorum) bool { return !q.Passkey })
	switch {
	case firstSigned < 0, countsUnsigned && !hasListedPasskey(rel, i.approvalBy(p.ID)):
		return nil
	case len(rel.Passkeys[p.ID]) == 0:
		return Forbiddenf(
			"rule %s requires an approval signed by a passkey, and the release lists none for %s; "+
				"run `doorsill console`, and make one at /passkeys",
			theirs[firstSigned].Rule, p.ID)
	}
	return Forbiddenf("rule %s requires an approval signed by a passkey; run `doorsill console`, and approve it there",
		theirs[firstSigned].Rule)
}
