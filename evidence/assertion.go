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

// The most bytes of each part of an assertion, which no erasure reaches.
const (
	maxAuthenticatorData = 256
	maxClientData        = 1024
	maxSignature         = 512
)

// Authenticator data is the hash of the relying party, these flags, a counter of four bytes, and any extensions.
const (
	userPresent    = 1 << 0
	userVerified   = 1 << 2
	backupEligible = 1 << 3
	backedUp       = 1 << 4
	attested       = 1 << 6
	extended       = 1 << 7

	fixedSize = sha256.Size + 1 + 4
)

// Signature is a WebAuthn assertion of an approval, with all that it takes to check it.
type Signature struct {
	Key               string `json:"key" jsonschema:"The passkey, as a release lists it."`
	Round             int    `json:"round" jsonschema:"How many signed approvals of this intent the person had given before."`
	AuthenticatorData string `json:"authenticator_data"`
	ClientData        string `json:"client_data"`
	Signature         string `json:"signature"`
}

// Fingerprint is that of its key. It is empty for nil, and for a key that cannot be read.
func (s *Signature) Fingerprint() string {
	if s != nil {
		if k, err := ParsePasskey(s.Key); err == nil {
			return k.Fingerprint()
		}
	}
	return ""
}

// Challenge is what a passkey signs for a person's approval of a digest, in base64url.
// The round makes a signature that is on record good for nothing more.
func Challenge(digest, by string, round int) string {
	sum, _ := hex.DecodeString(strings.TrimPrefix(canon.Digest("approval", canon.Object{"digest": digest, "by": by, "round": round}), "sha256:"))
	return base64.RawURLEncoding.EncodeToString(sum)
}

// Verify checks that it is this person's approval of this digest, made at this origin or, if that is empty, at
// any of its key's host. It follows section 7.2 of WebAuthn Level 3, and keeps no counter: synced passkeys have none.
func (s Signature) Verify(digest, by, origin string) error {
	k, badKey := ParsePasskey(s.Key)
	authenticator, badAuthenticator := unpack("authenticator data", s.AuthenticatorData, maxAuthenticatorData)
	client, badClient := unpack("client data", s.ClientData, maxClientData)
	signature, badSignature := unpack("signature", s.Signature, maxSignature)
	if err := cmp.Or(badKey, badAuthenticator, badClient, badSignature); err != nil {
		return err
	}
	if sum := sha256.Sum256(client); !k.signed(slices.Concat(authenticator, sum[:]), signature) {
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
	switch host := origins.FindStringSubmatch(client.Origin); {
	case err != nil:
		return errors.New("its client data is not the JSON that WebAuthn describes")
	case client.Type != "webauthn.get":
		return fmt.Errorf("its type is %.40q, not webauthn.get", client.Type)
	case client.Challenge != challenge:
		return errors.New("it answers another challenge: that of another digest, person or earlier approval")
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
		return errors.New("its authenticator data does not fit its flags")
	}
	return nil
}
