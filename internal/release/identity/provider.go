package identity

import (
	"slices"
	"strings"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
)

// Provider is an OpenID provider that a release trusts.
type Provider struct {
	Issuer string
	// Scopes are the scopes that clients are told to request.
	Scopes []string
	// Uses lists the kinds of caller that it may authenticate: Operators, Requestors or Actors.
	Uses []string
	// OperatorClients, if not nil, lists the only OAuth clients whose tokens the operator door accepts.
	OperatorClients []string
	// SubjectClaim names the claim that identifies a person.
	SubjectClaim string
	// RolesClaim is the path of the claim that lists a person's groups, and RoleMap maps each group to roles.
	RolesClaim []string
	RoleMap    map[string][]string
	// AudienceAliases lists further audiences that are accepted for each door.
	AudienceAliases map[string][]string
	// Console is nil if people cannot sign in to the console with this provider.
	Console *ConsoleClient
}

// ConsoleClient is the console's OAuth client registration at a provider.
type ConsoleClient struct {
	ID, Secret string
	Scopes     []string
	// SecretMissing is true if a secret is configured, but this process could not read it.
	SecretMissing bool
}

func (c *Config) readProvider(n *yamlfile.Node) *Provider {
	n.AllowKeys("issuer", "for", "subject", "roles", "audiences", "operator_clients", "scopes", "console")
	issuer := n.Require("issuer", "give the provider's URL, exactly as in the iss claim of its tokens")
	p := &Provider{
		Issuer: issuer.Literal(), SubjectClaim: "sub",
		RoleMap: map[string][]string{}, AudienceAliases: map[string][]string{},
	}
	_, err := ParseSecureURL(p.Issuer)
	if err != nil || !IsValidName(p.Issuer) || len(p.Issuer) > MaxIssuerLength ||
		strings.ContainsAny(p.Issuer, "?"+Separator) {
		issuer.Errorf("must be an https URL of up to %d characters, with no query or fragment; "+
			"http is for this machine only", MaxIssuerLength)
	} else if slices.ContainsFunc(c.Providers, func(other *Provider) bool { return other.Issuer == p.Issuer }) {
		issuer.Errorf("is listed twice; keep one")
	}
	uses := n.RequireNonEmpty("for", "list the callers that it authenticates: operators, requestors or actors")
	for _, use := range uses.Set() {
		p.Uses = append(p.Uses, use.Choice(Operators, Requestors, Actors))
	}
	if subject := n.Get("subject").NotEmpty("name the claim that identifies a person"); subject.Exists() {
		p.SubjectClaim = subject.Literal()
		if p.SubjectClaim == "sub" {
			subject.OmitFromCanonical()
		}
	}
	if slices.Contains(p.Uses, Operators) {
		n.Require("roles", "only a person with a role may use the operator door")
	}
	p.readRoles(n.Get("roles").AllowKeys("claim", "map"))
	for _, door := range n.Get("audiences").AllowKeys(AgentDoor, OperatorDoor).Fields() {
		p.AudienceAliases[door.Key] = readNames(door, IsValidName)
	}
	for door, aliases := range p.AudienceAliases {
		for _, alias := range aliases {
			if err := c.CheckAudience([]string{alias}, door, p.AudienceAliases); err != nil {
				n.Get("audiences").Get(door).Errorf("%s is also a name of another door; give each its own", alias)
			}
		}
	}
	p.OperatorClients = readNames(n.Get("operator_clients"), IsValidName)
	p.Scopes = readNames(n.Get("scopes"), IsValidName)
	if slices.Contains(p.Uses, Operators) && slices.Contains(p.Uses, Requestors) {
		n.Require("operator_clients", "list the OAuth clients that people approve with; "+
			"otherwise an agent's client could get an operator token and approve as its user")
	}
	p.readConsole(n.Get("console"))
	return p
}

func (p *Provider) readRoles(n *yamlfile.Node) {
	for _, step := range n.RequireNonEmpty("claim", "name the claim that lists groups or roles").OneOrMore() {
		p.RolesClaim = append(p.RolesClaim, step.Literal())
	}
	n.Get("claim").SetCanonical(canon.Value(p.RolesClaim))
	groups := n.RequireNonEmpty("map", "map the values of the claim to Doorsill roles, as in finance: controller")
	for _, group := range groups.Fields() {
		p.RoleMap[group.Key] = readNames(group, IsValidName)
	}
}

func (p *Provider) readConsole(n *yamlfile.Node) {
	if !n.Exists() {
		return
	}
	n.AllowKeys("client_id", "client_secret", "scopes")
	id, secret := n.RequireNonEmpty("client_id", "give the console's client id at the provider"), n.Get("client_secret")
	p.Console = &ConsoleClient{ID: id.Literal(), Scopes: []string{"openid"}, SecretMissing: secret.Muted()}
	if secret.Exists() && !secret.Muted() {
		p.Console.Secret = secret.Text()
	}
	if p.SubjectClaim == "email" {
		p.Console.Scopes = append(p.Console.Scopes, "email")
	}
	p.Console.Scopes = canon.Distinct(p.Console.Scopes, readNames(n.Get("scopes"), IsValidName))
	if !slices.Contains(p.Uses, Operators) {
		n.Errorf("is only for a provider of operators; add operators to this provider's for")
	} else if p.OperatorClients != nil && !slices.Contains(p.OperatorClients, p.Console.ID) {
		id.Errorf("must be one of operator_clients")
	}
}

// HasConsole reports whether people can sign in to the console with this provider.
func (p *Provider) HasConsole() bool { return p.Console != nil }
