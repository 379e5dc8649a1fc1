package identity

import (
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/release/contract"
)

const (
	// MaxName is the length of a role, and of a principal after its kind.
	MaxName = 200
	// MaxIssuer is that of an issuer's URL, which leaves room there for a subject.
	MaxIssuer = 150
)

// Compile reads the identity section, and reports its faults. If lenient, a bundle that cannot be read is a warning; if inert, none is read.
func Compile(n *yamlfile.Node, contracts map[string]*contract.Contract, lenient, inert bool) *Config {
	n.Only("urls", "providers", "exchange", "spiffe")
	c, urls := &Config{URLs: map[string]string{}}, n.Get("urls").Only(AgentDoor, OperatorDoor, WorkerDoor)
	for _, door := range urls.OmitEmpty().Fields() {
		c.readURL(door)
	}
	need := func(door string, by *yamlfile.Node) {
		if !urls.Get(door).Exists() {
			by.Fault("needs identity.urls.%s, the URL at which callers reach that door", door)
		}
	}
	for _, entry := range n.Get("providers").OmitEmpty().Items() {
		p := c.readProvider(entry)
		for _, use := range p.uses {
			if use == Operators {
				need(OperatorDoor, entry.Get("for"))
			} else if use != "" && !n.Get("exchange").Exists() {
				entry.Get("for").Fault("%s need identity.exchange, the most that a token may yield", use)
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
	u, err := secure(n.Plain())
	if err != nil || u.Path != "" && u.Path != "/" {
		n.Fault("must be an origin such as https://doorsill.example.com:7411, with no path; http is for this machine only")
		return
	}
	for door, other := range c.URLs {
		if other == origin(u) {
			n.Fault("is also the URL of the %s door; a token could not tell them apart", door)
		}
	}
	c.URLs[n.Key] = origin(u)
	n.Means(origin(u))
}

func anything(string) bool { return true }

// words reads a set of names, or nil if there is none.
func words(n *yamlfile.Node, fits func(string) bool) (all []string) {
	for _, item := range n.NotEmpty("list at least one, or remove it").Set() {
		if all = append(all, item.Plain()); !fits(item.Text()) {
			item.Fault("must be up to %d ASCII characters without spaces", MaxName)
		}
	}
	return all
}
