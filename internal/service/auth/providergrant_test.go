package auth_test

import (
	"crypto/elliptic"
	"encoding/base64"
	"fmt"
	"math/big"
	"strings"
	"sync"
	"testing"

	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/server"
	"github.com/doorsill/doorsill/internal/testkit/pgtest"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

// withAlternateSignature returns an ES256 token with the other valid form of its signature, (r,
// N-s).
func withAlternateSignature(t *testing.T, token string) string {
	cut := strings.LastIndex(token, ".") + 1
	signature := Must(base64.RawURLEncoding.DecodeString(token[cut:]))(t)
	new(big.Int).Sub(elliptic.P256().Params().N, new(big.Int).SetBytes(signature[32:])).FillBytes(signature[32:])
	return token[:cut] + base64.RawURLEncoding.EncodeToString(signature)
}

func TestProviderTokenMapsToOneGrantAcrossReplicas(t *testing.T) {
	t.Parallel()
	s, ctx := site{Start(t, server.Config{Database: pgtest.Database(t)}), newIssuer(t), t}, t.Context()
	doors := []string{s.URLs.Agent, s.Replica().URLs.Agent}
	s.reloadWith(Release + identitySection)
	token := s.subjectToken()
	everywhere := func(want string) {
		var racers sync.WaitGroup
		for n := range 16 {
			agent := client.Agent{URL: doors[n%2], Token: []string{token, withAlternateSignature(t, token)}[n/8]}
			racers.Go(func() { Want(t, want, fmt.Sprintf("%.21s", fmt.Sprint(errorOf(agent.Actions(ctx))))) })
		}
		racers.Wait()
	}
	everywhere("<nil>")
	Want(t, "2 agent:ISSUER#editor", len(s.grants()), s.maskIssuer(s.grants()[0].Agent))
	Must(s.Admin.RevokeGrant(ctx, s.grants()[0].ID))(t)
	everywhere("the grant was revoked")
	Want(t, notAccepted+" 2", errorOf(s.agent("").Exchange(ctx, client.Exchange{Subject: token})), len(s.grants()))

	token = s.subjectToken()
	everywhere("<nil>")
	s.reloadWith(Release, "2000 GBP", "3000 GBP") // a new release, since replicas do not go back to an earlier file
	everywhere("this door takes an ag")
}

func TestProviderTokenWithExpiredGrantGets401(t *testing.T) {
	s := start(t, server.Config{})
	s.reloadWith(Release + strings.Replace(identitySection, "ttl: 1h", "ttl: 1ns", 1))
	token := s.subjectToken()
	for range 2 {
		reply := send(t, "POST", s.URLs.Agent+"/mcp", `{"method":"tools/call","params":{"name":"note"}}`, "Authorization", "Bearer "+token)
		Want(t, `401 Bearer resource_metadata="`+s.URLs.Agent+`/.well-known/oauth-protected-resource/mcp", error="invalid_token"`,
			reply.status, reply.header.Get("WWW-Authenticate"))
		s.wantLogged("the grant expired")
	}
	Want(t, "2", len(s.grants()))
}
