// Package identity checks what outside issuers say of a caller: a provider's
// JWT, a SPIFFE SVID, a DPoP proof. It reads the identity section of a release.
// It knows no store and issues nothing; what a caller may do is not its to say.
//
// Its errors give the cause, so they are for the log and not for the caller.
// None holds a token.
package identity

import (
	"crypto/x509"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/doorsill/doorsill/api"
)

// The doors.
const (
	AgentDoor    = "agent"
	OperatorDoor = "operator"
	WorkerDoor   = "worker"
)

// What a provider's tokens may stand for.
const (
	Operators  = "operators"
	Requestors = "requestors"
	Actors     = "actors"
)

const (
	// maxClockSkew is how far an issuer's clock may be ahead. An expiry gets no such grace.
	maxClockSkew = time.Minute
	// MCPPath makes a second name of the agent door, since an MCP client asks for a token for the very URL that it calls.
	MCPPath = "/mcp"
	// Separator stands between the issuer and the subject in a principal. No issuer's URL and no built-in person has it.
	Separator = "#"
	// SPIFFE starts the id of a workload that proves itself by SVID.
	SPIFFE = "spiffe://"
)

// Algorithms are those that a token or a proof may be signed with. None has a shared secret.
var Algorithms = []jose.SignatureAlgorithm{
	jose.ES256, jose.ES384, jose.ES512, jose.EdDSA, algEd25519, jose.PS256, jose.PS384, jose.PS512, jose.RS256, jose.RS384, jose.RS512,
}

// Config is the identity section of a release. The zero value trusts nobody.
// It holds the keys that it has read, so a reload forgets them.
type Config struct {
	// URLs has the public origin of each door that was given one.
	URLs      map[string]string
	Providers []*Provider
	// Ceiling is the widest grant that a provider's token yields. Without one, it yields none.
	Ceiling *api.NewGrant

	domains map[string]*trustDomain
}

// Credentials is all that a request offers as proof of who makes it.
type Credentials struct {
	// Token is that of the Authorization header, and Bound says that its scheme was DPoP.
	Token      string
	DPoPScheme bool
	// Proofs has the DPoP headers, which must name Method and Path.
	Proofs       []string
	Method, Path string
	// SVID is a JWT SVID, and Certificates the chain whose key the TLS client holds.
	SVID         string
	Certificates []*x509.Certificate
}

// IsJWT tells a token of an outside issuer from a built-in one.
func IsJWT(token string) bool { return strings.Contains(token, ".") }

// ProvidersFor lists the providers whose tokens may stand for one kind of caller.
func (c *Config) ProvidersFor(use string) []*Provider {
	return slices.DeleteFunc(slices.Clone(c.Providers), func(p *Provider) bool { return !slices.Contains(p.uses, use) })
}

// AllowsOperator reports whether a person is a built-in one, or one of a provider that serves operators.
func (c *Config) AllowsOperator(person string) bool {
	issuer, _, external := strings.Cut(strings.TrimPrefix(person, "person:"), Separator)
	return !external || slices.ContainsFunc(c.ProvidersFor(Operators), func(p *Provider) bool { return p.Issuer == issuer })
}

// Audiences lists the resource indicators of a door.
func (c *Config) Audiences(door string) []string {
	switch origin := c.URLs[door]; {
	case origin == "":
		return nil
	case door == AgentDoor:
		return []string{origin, origin + "/", origin + MCPPath}
	default:
		return []string{origin, origin + "/"}
	}
}

// checkAudience checks that a token is for this door and for no other, or one door's caller could take it to the next.
func (c *Config) checkAudience(audience []string, door string, aliases map[string][]string) error {
	for _, d := range []string{AgentDoor, OperatorDoor, WorkerDoor} {
		names := slices.Concat(c.Audiences(d), aliases[d])
		switch named := slices.ContainsFunc(audience, func(a string) bool { return slices.Contains(names, a) }); {
		case d == door && !named:
			return fmt.Errorf("its audience is %.300s, and the %s door takes %q", fmt.Sprintf("%q", audience), door, names)
		case d != door && named:
			return fmt.Errorf("its audience names the %s door", d)
		}
	}
	return nil
}
