package passkey_test

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"fmt"
	"strings"
	"testing"

	"github.com/doorsill/doorsill/internal/assure/softkey"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/release/passkey"
)

func TestEncodeRejectsUnusablePasskey(t *testing.T) {
	public := func(key crypto.Signer, err error) string {
		if err != nil {
			t.Fatal(err)
		}
		return softkey.Authenticator{Signer: key}.PublicKey()
	}
	good := softkey.New("EdDSA").PublicKey()
	for _, c := range [][4]string{
		{"doorsill.example.com", strings.Repeat("A", 1364), good, "<nil>"},
		{"localhost", strings.Repeat("A", 1366), good, "from 1 to 1023 bytes"},
		{"localhost", "", good, "from 1 to 1023 bytes"},
		{"localhost", "AA==", good, "not base64url"},
		{"127.0.0.1", "AA", good, "not a host name"},
		{"localhost:7411", "AA", good, "not a host name"},
		{"localhost", "AA", "AAAA", "not for ES256"},
		{"localhost", "AA", public(ecdsa.GenerateKey(elliptic.P384(), rand.Reader)), "not for ES256"},
		{"localhost", "AA", public(rsa.GenerateKey(rand.Reader, 1024)), "not for ES256"},
	} {
		if _, err := passkey.Encode(c[0], c[1], c[2]); !strings.Contains(fmt.Sprint(err), c[3]) {
			t.Errorf("%.60q gives %v", c, err)
		}
	}
}

func TestDigestIgnoresPasskeyOrderAndFormatting(t *testing.T) {
	a, b := softkey.New("ES256").Line(), softkey.New("ES256").Line()
	digest := func(section string) string {
		r, err := release.Parse("doorsill.yaml", []byte("version: 1\n"+section), release.Options{})
		if err != nil {
			t.Fatal(err)
		}
		return r.Digest
	}
	seen := map[string]bool{}
	for _, same := range [][2]string{
		{"", "passkeys: {}"},
		{"passkeys:\n  person:a: " + a, "passkeys:\n  person:a: [" + a + "]"},
		{"passkeys:\n  person:b: " + a, `passkeys: {"person:b": "` + a + `"}`},
		{"passkeys:\n  person:a: [" + a + ", " + b + "]", "passkeys:\n  person:a: [" + b + ", " + a + "]"},
	} {
		first := digest(same[0])
		if first != digest(same[1]) || seen[first] {
			t.Errorf("%q should share a digest that no other case has", same)
		}
		seen[first] = true
	}
}
