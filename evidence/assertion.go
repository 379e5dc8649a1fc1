package evidence

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/doorsill/doorsill/internal/base/canon"
)

// The size limits, in bytes, of the parts of an assertion. Assertions stay in the record, and cannot be erased.
const (
	maxAuthenticatorData = 256
	maxClientData        = 1024
	maxSignature         = 512
)

// The flags of WebAuthn authenticator data. That data consists of the hash of the relying party, one byte of flags, a
// four-byte counter and any extensions.
const (
	userPresent    = 1 << 0
	userVerified   = 1 << 2
	backupEligible = 1 << 3
	backedUp       = 1 << 4
	attested       = 1 << 6
	extended       = 1 << 7

	fixedSize = sha256.Size + 1 + 4
)

// Signature is the WebAuthn assertion that signed an approval, with everything needed to verify it.
type Signature struct {
	Key               string `json:"key" jsonschema:"The passkey, in the form in which a release lists it."`
	Round             int    `json:"round" jsonschema:"How many signed approvals of this intent the person had given before."`
	AuthenticatorData string `json:"authenticator_data"`
	ClientData        string `json:"client_data"`
	Signature         string `json:"signature"`
}

// Fingerprint returns the fingerprint of the signing passkey. It is empty if s is nil or its key cannot be parsed.
func (s *Signature) Fingerprint() string {
	if s != nil {
		if k, err := ParsePasskey(s.Key); err == nil {
			return k.Fingerprint()
		}
	}
	return ""
}

// Challenge returns, in base64url, what a passkey signs when the person named by approves a digest. The round differs
// for each approval, so a signature taken from the record cannot be replayed.
func Challenge(digest, by string, round int) string {
	sum, _ := hex.DecodeString(strings.TrimPrefix(canon.Digest("approval", canon.Object{"digest": digest, "by": by, "round": round}), "sha256:"))
	return base64.RawURLEncoding.EncodeToString(sum)
}

// Verify checks that s signs this person's approval of this digest, and was made at this origin. An empty origin
// accepts any secure origin on the passkey's host. It follows section 7.2 of WebAuthn Level 3, but ignores the
// signature counter, because synced passkeys have none.
func (s Signature) Verify(digest, by, origin string) error {
	k, badKey := ParsePasskey(s.Key)
	authenticator, badAuthenticator := decodeBase64("authenticator data", s.AuthenticatorData, maxAuthenticatorData)
	client, badClient := decodeBase64("client data", s.ClientData, maxClientData)
	signature, badSignature := decodeBase64("signature", s.Signature, maxSignature)
	if err := cmp.Or(badKey, badAuthenticator, badClient, badSignature); err != nil {
		return err
	}
	sum := sha256.Sum256(client)
	if !k.verifySignature(slices.Concat(authenticator, sum[:]), signature) {
		return fmt.Errorf("it is not a signature by the passkey %s", k.Fingerprint())
	}
	return cmp.Or(k.checkClient(client, Challenge(digest, by, s.Round), origin), k.checkAuthenticator(authenticator))
}

var origins = regexp.MustCompile(`^(?:https://([^:/]+)|http://(localhost))(?::\d{1,5})?$`)

func (k Passkey) checkClient(data []byte, challenge, origin string) error {
	var client struct {
		Type        string  `json:"type"`
		Challenge   string  `json:"challenge"`
		Origin      string  `json:"origin"`
		CrossOrigin bool    `json:"crossOrigin"`
		TopOrigin   *string `json:"topOrigin"`
	}
	err := json.Unmarshal(bytes.TrimPrefix(data, []byte("\ufeff")), &client)
	host := origins.FindStringSubmatch(client.Origin)
	switch {
	case err != nil:
		return errors.New("its client data is not the JSON that WebAuthn describes")
	case client.Type != "webauthn.get":
		return fmt.Errorf("its type is %.40q, not webauthn.get", client.Type)
	case client.Challenge != challenge:
		return errors.New("it signs another challenge, for a different digest, person or earlier approval")
	case host == nil || host[1]+host[2] != k.RelyingParty:
		return fmt.Errorf("it was made at %.100q, which is not a secure origin of %s", client.Origin, k.RelyingParty)
	case origin != "" && client.Origin != origin:
		return fmt.Errorf("it was made at %.100q, not at %s", client.Origin, origin)
	case client.CrossOrigin || client.TopOrigin != nil:
		return errors.New("it was made in a frame of another site")
	}
	return nil
}

func (k Passkey) checkAuthenticator(data []byte) error {
	if len(data) < fixedSize {
		return errors.New("its authenticator data is too short")
	}
	has := func(flag byte) bool { return data[sha256.Size]&flag != 0 }
	switch {
	case [sha256.Size]byte(data) != sha256.Sum256([]byte(k.RelyingParty)):
		return fmt.Errorf("it is for another relying party than %s", k.RelyingParty)
	case !has(userPresent):
		return errors.New("nobody was present at the authenticator")
	case !has(userVerified):
		return errors.New("the authenticator did not verify its user, as by a PIN or a fingerprint")
	case has(backedUp) && !has(backupEligible), has(attested), has(extended) != (len(data) > fixedSize):
		return errors.New("its authenticator data does not match its flags")
	}
	return nil
}
