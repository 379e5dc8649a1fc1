package identity

import (
	"slices"
	"strings"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
)

// Provider is one OpenID provider that a release trusts.
type Provider struct {
	Issuer string
	// Scopes is what a client is told to ask of it.
	Scopes []string

	uses, clients []string
	subject       string
	claim         []string
	roles         map[string][]string
	audiences     map[string][]string
	console       *consoleClient
	keys          keyCache
}

func (c *Config) readProvider(n *yamlfile.Node) *Provider {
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

func (p *Provider) readRoles(n *yamlfile.Node) {
	const claim, mapping = "name the claim that lists groups or roles", "give the Doorsill roles of each value that counts, as in finance: controller"
	for _, step := range n.Need("claim", claim).NotEmpty(claim).OneOrMore() {
		p.claim = append(p.claim, step.Plain())
	}
	n.Get("claim").Means(canon.Value(p.claim))
	for _, group := range n.Need("map", mapping).NotEmpty(mapping).Fields() {
		p.roles[group.Key] = words(group, IsName)
	}
}
