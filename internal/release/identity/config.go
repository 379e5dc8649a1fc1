// Package identity reads the identity section of a release: the doors' public URLs, the trusted
// OpenID providers and SPIFFE domains, and the limits on token exchange. It also defines the
// format of principal names. It verifies no credentials and makes no network calls.
package identity

import (
	"fmt"
	"slices"
	"strings"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/release/contract"
)

// The names of the doors.
const (
	AgentDoor    = "agent"
	OperatorDoor = "operator"
	WorkerDoor   = "worker"
)

// The kinds of caller that a provider may authenticate.
const (
	Operators  = "operators"
	Requestors = "requestors"
	Actors     = "actors"
)

// MCPPath gives the agent door a second audience, because an MCP client requests a token for
// the exact URL that it calls.
const MCPPath = "/mcp"

// Config is the identity section of a release. The zero value trusts nobody.
type Config struct {
	// URLs has the public origin of each door that was given one.
	URLs      map[string]string
	Providers []*Provider
	// Ceiling is the widest grant that a provider's token can be exchanged for. If it is nil,
	// token exchange is off.
	Ceiling *api.NewGrant
	// TrustBundles has the bundle files of each trusted SPIFFE domain.
	TrustBundles map[string][]string
}

// HasSPIFFE reports whether any SPIFFE domain is trusted.
func (c *Config) HasSPIFFE() bool { return len(c.TrustBundles) > 0 }

// ProvidersFor returns the providers that may authenticate one kind of caller.
func (c *Config) ProvidersFor(use string) []*Provider {
	return slices.DeleteFunc(slices.Clone(c.Providers), func(p *Provider) bool { return !slices.Contains(p.Uses, use) })
}

// AllowsOperator reports whether a person is built in, or comes from a provider for operators.
func (c *Config) AllowsOperator(person string) bool {
	issuer, _, external := strings.Cut(strings.TrimPrefix(person, "person:"), Separator)
	return !external || slices.ContainsFunc(c.ProvidersFor(Operators), func(p *Provider) bool { return p.Issuer == issuer })
}

// Audiences returns the OAuth resource indicators of a door.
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

// CheckAudience checks that a token is for this door and for no other. Otherwise a caller of
// one door could use the same token at another.
func (c *Config) CheckAudience(audience []string, door string, aliases map[string][]string) error {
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

// Compile reads the identity section, and reports validation errors on its nodes. If lenient is
// set, an unreadable trust bundle is only a warning. If offline is set, no bundle is read.
func Compile(n *yamlfile.Node, contracts map[string]*contract.Contract, lenient, offline bool) *Config {
	n.AllowKeys("urls", "providers", "exchange", "spiffe")
	c, urls := &Config{URLs: map[string]string{}}, n.Get("urls").AllowKeys(AgentDoor, OperatorDoor, WorkerDoor)
	for _, door := range urls.OmitEmpty().Fields() {
		c.readURL(door)
	}
	need := func(door string, by *yamlfile.Node) {
		if !urls.Get(door).Exists() {
			by.Errorf("needs identity.urls.%s, the URL at which callers reach that door", door)
		}
	}
	for _, entry := range n.Get("providers").OmitEmpty().Items() {
		p := c.readProvider(entry)
		for _, use := range p.Uses {
			if use == Operators {
				need(OperatorDoor, entry.Get("for"))
			} else if use != "" && !n.Get("exchange").Exists() {
				entry.Get("for").Errorf("%s need identity.exchange, which limits the grant that a token is exchanged for", use)
			}
		}
		c.Providers = append(c.Providers, p)
	}
	if exchange := n.Get("exchange"); exchange.Exists() {
		need(AgentDoor, exchange)
		c.Ceiling = readCeiling(exchange, contracts)
	}
	c.TrustBundles = readTrustBundles(n.Get("spiffe").OmitEmpty(), lenient, offline)
	return c
}

func (c *Config) readURL(n *yamlfile.Node) {
	u, err := ParseSecureURL(n.Literal())
	if err != nil || u.Path != "" && u.Path != "/" {
		n.Errorf("must be an origin such as https://doorsill.example.com:7411, with no path; http is for this machine only")
		return
	}
	origin := NormalizeOrigin(u)
	for door, other := range c.URLs {
		if other == origin {
			n.Errorf("is also the URL of the %s door; give each door its own, so that a token is valid at only one", door)
		}
	}
	c.URLs[n.Key] = origin
	n.SetCanonical(origin)
}

func acceptAny(string) bool { return true }

// readNames reads a set of names. It returns nil if the field is absent.
func readNames(n *yamlfile.Node, isValid func(string) bool) (all []string) {
	for _, item := range n.NotEmpty("list at least one, or remove it").Set() {
		all = append(all, item.Literal())
		if !isValid(item.Text()) {
			item.Errorf("must be up to %d ASCII characters without spaces", MaxNameLength)
		}
	}
	return all
}
