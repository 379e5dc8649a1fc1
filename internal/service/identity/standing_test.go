package identity_test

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

// respell gives an ES256 token the other signature that is as good.
func respell(t *testing.T, token string) string {
	cut := strings.LastIndex(token, ".") + 1
	signature := Must(base64.RawURLEncoding.DecodeString(token[cut:]))(t)
	new(big.Int).Sub(elliptic.P256().Params().N, new(big.Int).SetBytes(signature[32:])).FillBytes(signature[32:])
	return token[:cut] + base64.RawURLEncoding.EncodeToString(signature)
}

func TestATokenStandsForOneGrantOnEveryReplica(t *testing.T) {
	s, ctx := site{Start(t, server.Config{Database: pgtest.Database(t)}), newIssuer(t), t}, t.Context()
	doors := []string{s.URLs.Agent, s.Replica().URLs.Agent}
	s.trust(Release + trusting)
	token := s.subject()
	everywhere := func(want string) {
		var racers sync.WaitGroup
		for n := range 16 {
			agent := client.Agent{URL: doors[n%2], Token: []string{token, respell(t, token)}[n/8]}
			racers.Go(func() { Want(t, want, fmt.Sprintf("%.21s", fmt.Sprint(failure(agent.Actions(ctx))))) })
		}
		racers.Wait()
	}
	everywhere("<nil>")
	Want(t, "2 agent:ISSUER#editor", len(s.grants()), s.named(s.grants()[0].Agent))
	Must(s.Admin.RevokeGrant(ctx, s.grants()[0].ID))(t)
	everywhere("the grant was revoked")
	Want(t, notAccepted+" 2", failure(s.agent("").Exchange(ctx, client.Exchange{Subject: token})), len(s.grants()))

	token = s.subject()
	everywhere("<nil>")
	s.trust(Release, "2000 GBP", "3000 GBP") // replicas do not go back to the first file
	everywhere("this door takes an ag")
}

func TestATokenThatOutlivesItsGrantIsSentForANewOne(t *testing.T) {
	s := start(t, server.Config{})
	s.trust(Release + strings.Replace(trusting, "ttl: 1h", "ttl: 1ns", 1))
	token := s.subject()
	for range 2 {
		reply := send(t, "POST", s.URLs.Agent+"/mcp", `{"method":"tools/call","params":{"name":"note"}}`, "Authorization", "Bearer "+token)
		Want(t, `401 Bearer resource_metadata="`+s.URLs.Agent+`/.well-known/oauth-protected-resource/mcp", error="invalid_token"`, reply.status, reply.header.Get("WWW-Authenticate"))
		s.logged("the grant expired")
	}
	Want(t, "2", len(s.grants()))
}
