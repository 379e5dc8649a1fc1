package identity

import (
	"net"
	"net/url"
	"slices"
	"strings"

	"github.com/doorsill/doorsill/internal/canon"
	"github.com/doorsill/doorsill/internal/contract"
	"github.com/doorsill/doorsill/internal/source"
)

const (
	// MaxName is the length of a role, and of a principal after its kind.
	MaxName = 200
	// MaxIssuer is that of an issuer's URL, which leaves room there for a subject.
	MaxIssuer = 150
)

// Compile reads the identity section, and reports its faults. If lenient, a bundle that cannot be read is a warning; if inert, none is read.
func Compile(n *source.Node, contracts map[string]*contract.Contract, lenient, inert bool) *Config {
	n.Only("urls", "providers", "exchange", "spiffe")
	c, urls := &Config{URLs: map[string]string{}}, n.Get("urls").Only(AgentDoor, OperatorDoor, WorkerDoor)
	for _, door := range urls.OmitEmpty().Fields() {
		c.readURL(door)
	}
	need := func(door string, by *source.Node) {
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

func (c *Config) readURL(n *source.Node) {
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

// secure reads a URL that nobody on the way can answer for.
func secure(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	if err != nil {
		return nil, err
	}
	local := u.Hostname() == "localhost" || net.ParseIP(u.Hostname()).IsLoopback()
	if u.Hostname() == "" || u.User != nil || u.Scheme != "https" && (u.Scheme != "http" || !local) {
		return nil, &url.Error{Op: "use", URL: u.Redacted(), Err: errInsecure}
	}
	return u, nil
}

// origin is the one spelling of a scheme, a host and a port.
func origin(u *url.URL) string {
	usual := map[string]string{"http": ":80", "https": ":443"}[u.Scheme]
	return u.Scheme + "://" + strings.TrimSuffix(strings.ToLower(u.Host), usual)
}

// IsName reports whether text is short and of visible ASCII only, so that no name can be made to look like another.
func IsName(text string) bool {
	return text != "" && len(text) <= MaxName && !strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' })
}

// Principal gives a bare name the prefix of its kind.
func Principal(kind, name string) string {
	if name == "" || strings.Contains(name, ":") {
		return name
	}
	return kind + ":" + name
}

func anything(string) bool { return true }

func (c *Config) readProvider(n *source.Node) *Provider {
	n.Only("issuer", "for", "subject", "roles", "audiences", "operator_clients", "scopes", "console")
	issuer := n.Need("issuer", "give the provider's URL, exactly as the iss of its tokens has it")
	p := &Provider{Issuer: issuer.Plain(), subject: "sub", roles: map[string][]string{}, audiences: map[string][]string{}}
	if _, err := secure(p.Issuer); err != nil || !IsName(p.Issuer) || len(p.Issuer) > MaxIssuer || strings.ContainsAny(p.Issuer, "?"+Separator) {
		issuer.Fault("must be an https URL of up to %d characters, with no query or fragment; http is for this machine only", MaxIssuer)
	} else if slices.ContainsFunc(c.Providers, func(other *Provider) bool { return other.Issuer == p.Issuer }) {
		issuer.Fault("is listed twice; keep one")
	}
	const hint = "say what its tokens may stand for: operators, requestors or actors"
	for _, use := range n.Need("for", hint).NotEmpty(hint).Set() {
		p.uses = append(p.uses, use.Choice(Operators, Requestors, Actors))
	}
	if subject := n.Get("subject").NotEmpty("name the claim that identifies a person"); subject.Exists() {
		if p.subject = subject.Plain(); p.subject == "sub" {
			subject.MeansNothing()
		}
	}
	if slices.Contains(p.uses, Operators) {
		n.Need("roles", "only a person with a role may use the operator door")
	}
	p.readRoles(n.Get("roles").Only("claim", "map"))
	for _, door := range n.Get("audiences").Only(AgentDoor, OperatorDoor).Fields() {
		p.audiences[door.Key] = words(door, IsName)
	}
	for door, aliases := range p.audiences {
		for _, alias := range aliases {
			if err := c.addressed([]string{alias}, door, p.audiences); err != nil {
				n.Get("audiences").Get(door).Fault("%s is also a name of another door; give each its own", alias)
			}
		}
	}
	p.clients, p.Scopes = words(n.Get("operator_clients"), IsName), words(n.Get("scopes"), IsName)
	if slices.Contains(p.uses, Operators) && slices.Contains(p.uses, Requestors) {
		n.Need("operator_clients", "name the clients that people approve with, or an agent's client could ask for such a token and approve as its user")
	}
	p.readConsole(n.Get("console"))
	return p
}

func (p *Provider) readRoles(n *source.Node) {
	const claim, mapping = "name the claim that lists groups or roles", "give the Doorsill roles of each value that counts, as in finance: controller"
	for _, step := range n.Need("claim", claim).NotEmpty(claim).OneOrMore() {
		p.claim = append(p.claim, step.Plain())
	}
	n.Get("claim").Means(canon.Value(p.claim))
	for _, group := range n.Need("map", mapping).NotEmpty(mapping).Fields() {
		p.roles[group.Key] = words(group, IsName)
	}
}

// words reads a set of names, or nil if there is none.
func words(n *source.Node, fits func(string) bool) (all []string) {
	for _, item := range n.NotEmpty("list at least one, or remove it").Set() {
		if all = append(all, item.Plain()); !fits(item.Text()) {
			item.Fault("must be up to %d ASCII characters without spaces", MaxName)
		}
	}
	return all
}
