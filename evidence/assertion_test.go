package evidence_test

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/assure/softkey"
	st "github.com/doorsill/doorsill/internal/testkit/servertest"
)

func signature(a softkey.Authenticator, digest, by string) evidence.Signature {
	got := a.Assert(evidence.Challenge(digest, by, 0))
	return evidence.Signature{Key: a.Line(), AuthenticatorData: got.AuthenticatorData, ClientData: got.ClientData, Signature: got.Signature}
}

func TestChallengeMatchesTheSpecification(t *testing.T) {
	sum := sha256.Sum256([]byte("doorsill/v1/approval\n" + `{"by":"person:controller","digest":"sha256:00","round":2}`))
	st.Want(t, base64.RawURLEncoding.EncodeToString(sum[:]), evidence.Challenge("sha256:00", "person:controller", 2))
}

func TestSignatureIsValidForOneApprovalOnly(t *testing.T) {
	for _, algorithm := range []string{"ES256", "EdDSA", "RS256"} {
		a := softkey.New(algorithm)
		s := signature(a, "digest", "by")
		st.Check(t, s.Verify("digest", "by", a.Origin))
		later, forged := s, s
		later.Round, forged.Key = 1, softkey.New(algorithm).Line()
		for n, err := range []error{
			s.Verify("other", "by", ""), s.Verify("digest", "other", ""), s.Verify("digest", "by", "http://localhost"), later.Verify("digest", "by", ""), forged.Verify("digest", "by", ""),
		} {
			if err == nil {
				t.Errorf("%s: invalid case %d was accepted", algorithm, n)
			}
		}
	}
}

func TestVerifyChecksClientAndAuthenticatorData(t *testing.T) {
	good := softkey.New("ES256")
	verify := func(want string, s evidence.Signature) {
		t.Helper()
		if got := fmt.Sprint(s.Verify("digest", "by", "")); !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	for _, c := range []struct {
		member string
		value  any
		want   string
	}{
		{"added_later", "by a browser", "<nil>"},
		{"added_later", strings.Repeat("x", 1024), "from 1 to 1024 bytes"},
		{"type", "webauthn.create", "not webauthn.get"},
		{"crossOrigin", true, "in a frame"},
		{"crossOrigin", "true", "not the JSON"},
		{"topOrigin", "https://example.com", "in a frame"},
		{"origin", "https://localhost", "<nil>"},
		{"origin", "https://sub.localhost", "not a secure origin"},
		{"origin", "http://localhost.example.com", "not a secure origin"},
		{"origin", "http://localhost:1@example.com", "not a secure origin"},
		{"origin", nil, "not a secure origin"},
	} {
		a := good
		a.Client = map[string]any{c.member: c.value}
		verify(c.want, signature(a, "digest", "by"))
	}
	for _, c := range []struct {
		flags      byte
		extensions int
		want       string
	}{
		{0x1d, 0, "<nil>"}, {0x85, 219, "<nil>"}, {0x85, 220, "from 1 to 256 bytes"}, {0x04, 0, "nobody was present"}, {0x01, 0, "did not verify"},
		{0x15, 0, "its flags"}, {0x45, 0, "its flags"}, {0x85, 0, "its flags"}, {0x05, 1, "its flags"},
	} {
		a := good
		a.Flags, a.Extensions = c.flags, make([]byte, c.extensions)
		verify(c.want, signature(a, "digest", "by"))
	}
	hosted := good
	hosted.RelyingParty, hosted.Origin = "example.com", "http://example.com"
	verify("not a secure origin", signature(hosted, "digest", "by"))
	hosted.Origin = good.Origin
	s := signature(hosted, "digest", "by")
	s.Key = good.Line()
	verify("another relying party", s)
	s.Signature += "\n"
	verify("not base64url", s)
}
