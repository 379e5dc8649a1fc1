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
	n.AllowKeys("issuer", "for", "subject", "roles", "audiences", "operator_clients", "scopes", "console")
	issuer := n.Require("issuer", "give the provider's URL, exactly as the iss of its tokens has it")
	p := &Provider{Issuer: issuer.Literal(), subject: "sub", roles: map[string][]string{}, audiences: map[string][]string{}}
	if _, err := parseSecureURL(p.Issuer); err != nil || !IsValidName(p.Issuer) || len(p.Issuer) > MaxIssuerLength || strings.ContainsAny(p.Issuer, "?"+Separator) {
		issuer.Errorf("must be an https URL of up to %d characters, with no query or fragment; http is for this machine only", MaxIssuerLength)
	} else if slices.ContainsFunc(c.Providers, func(other *Provider) bool { return other.Issuer == p.Issuer }) {
		issuer.Errorf("is listed twice; keep one")
	}
	const hint = "say what its tokens may stand for: operators, requestors or actors"
	for _, use := range n.Require("for", hint).NotEmpty(hint).Set() {
		p.uses = append(p.uses, use.Choice(Operators, Requestors, Actors))
	}
	if subject := n.Get("subject").NotEmpty("name the claim that identifies a person"); subject.Exists() {
		p.subject = subject.Literal()
		if p.subject == "sub" {
			subject.OmitFromCanonical()
		}
	}
	if slices.Contains(p.uses, Operators) {
		n.Require("roles", "only a person with a role may use the operator door")
	}
	p.readRoles(n.Get("roles").AllowKeys("claim", "map"))
	for _, door := range n.Get("audiences").AllowKeys(AgentDoor, OperatorDoor).Fields() {
		p.audiences[door.Key] = readNames(door, IsValidName)
	}
	for door, aliases := range p.audiences {
		for _, alias := range aliases {
			if err := c.checkAudience([]string{alias}, door, p.audiences); err != nil {
				n.Get("audiences").Get(door).Errorf("%s is also a name of another door; give each its own", alias)
			}
		}
	}
	p.clients, p.Scopes = readNames(n.Get("operator_clients"), IsValidName), readNames(n.Get("scopes"), IsValidName)
	if slices.Contains(p.uses, Operators) && slices.Contains(p.uses, Requestors) {
		n.Require("operator_clients", "name the clients that people approve with, or an agent's client could ask for such a token and approve as its user")
	}
	p.readConsole(n.Get("console"))
	return p
}

func (p *Provider) readRoles(n *yamlfile.Node) {
	const claim, mapping = "name the claim that lists groups or roles", "give the Doorsill roles of each value that counts, as in finance: controller"
	for _, step := range n.Require("claim", claim).NotEmpty(claim).OneOrMore() {
		p.claim = append(p.claim, step.Literal())
	}
	n.Get("claim").SetCanonical(canon.Value(p.claim))
	for _, group := range n.Require("map", mapping).NotEmpty(mapping).Fields() {
		p.roles[group.Key] = readNames(group, IsValidName)
	}
}
