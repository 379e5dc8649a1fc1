package identity

import (
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/release/contract"
)

const (
	// MaxNameLength is the length of a role, and of a principal after its kind.
	MaxNameLength = 200
	// MaxIssuerLength is that of an issuer's URL, which leaves room there for a subject.
	MaxIssuerLength = 150
)

// Compile reads the identity section, and reports its faults. If lenient, a bundle that cannot be read is a warning; if inert, none is read.
func Compile(n *yamlfile.Node, contracts map[string]*contract.Contract, lenient, inert bool) *Config {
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
		for _, use := range p.uses {
			if use == Operators {
				need(OperatorDoor, entry.Get("for"))
			} else if use != "" && !n.Get("exchange").Exists() {
				entry.Get("for").Errorf("%s need identity.exchange, the most that a token may yield", use)
			}
		}
		c.Providers = append(c.Providers, p)
	}
	if exchange := n.Get("exchange"); exchange.Exists() {
		need(AgentDoor, exchange)
		c.Ceiling = readCeiling(exchange, contracts)
	}
	c.domains = readDomains(n.Get("spiffe").OmitEmpty(), lenient, inert)
	return c
}

func (c *Config) readURL(n *yamlfile.Node) {
	u, err := parseSecureURL(n.Literal())
	if err != nil || u.Path != "" && u.Path != "/" {
		n.Errorf("must be an origin such as https://doorsill.example.com:7411, with no path; http is for this machine only")
		return
	}
	for door, other := range c.URLs {
		if other == normalizeOrigin(u) {
			n.Errorf("is also the URL of the %s door; a token could not tell them apart", door)
		}
	}
	c.URLs[n.Key] = normalizeOrigin(u)
	n.SetCanonical(normalizeOrigin(u))
}

func acceptAny(string) bool { return true }

// readNames reads a set of names, or nil if there is none.
func readNames(n *yamlfile.Node, fits func(string) bool) (all []string) {
	for _, item := range n.NotEmpty("list at least one, or remove it").Set() {
		all = append(all, item.Literal())
		if !fits(item.Text()) {
			item.Errorf("must be up to %d ASCII characters without spaces", MaxNameLength)
		}
	}
	return all
}
