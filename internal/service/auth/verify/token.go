package verify

import (
	"cmp"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/release/identity"
)

// Token is a verified JWT from an identity provider.
type Token struct {
	// Principal is the token's subject: a person, a workload with client credentials, or the
	// agent of an actor token.
	Principal string
	// FormerPrincipal is the id that version 0.1.0 gave the subject, if it differs from Principal.
	FormerPrincipal string
	// Roles lists the Doorsill roles that its claims map to, sorted.
	Roles            []string
	IssuedAt, Expiry time.Time
	// Key is the thumbprint of the DPoP key that it is bound to, if any.
	Key string

	provider  *identity.Provider
	payload   json.RawMessage
	rawClaims map[string]any
	claims    struct {
		jwt.Claims
		Confirmation map[string]any `json:"cnf"`
		MayAct       *Actor         `json:"may_act"`
	}
}

// Actor is a party that acts for a token's subject. Its JSON form is the may_act claim.
type Actor struct {
	// Agent is the actor's principal.
	Agent   string `json:"-"`
	Issuer  string `json:"iss"`
	Subject string `json:"sub"`
	Client  string `json:"client_id"`
}

// WorkloadActor returns the actor with a SPIFFE id.
func WorkloadActor(id string) Actor { return Actor{Agent: id, Subject: id} }

// Issuer returns the URL of the token's provider.
func (t *Token) Issuer() string { return t.provider.Issuer }

// MapsRoles reports whether the token's provider is configured to map claims to roles.
func (t *Token) MapsRoles() bool { return len(t.provider.RolesClaim) > 0 }

// Digest identifies the token by its payload. A hash of the whole token would not work, because
// anyone can alter a signature and keep it valid.
func (t *Token) Digest() string { return canon.Digest("provider-token", hex.EncodeToString(t.payload)) }

// Actor returns the token's subject as an actor.
func (t *Token) Actor() Actor {
	return Actor{Agent: t.principalName("agent:", t.claims.Subject), Issuer: t.Issuer(), Subject: t.claims.Subject, Client: t.clientID()}
}

// Client returns the application that the token was issued to as an actor.
func (t *Token) Client() (Actor, error) {
	if t.clientID() == "" {
		return Actor{}, errors.New("the token names no client, and there is no actor")
	}
	return Actor{Agent: t.principalName("agent:", t.clientID()), Issuer: t.Issuer(), Subject: t.clientID(), Client: t.clientID()}, nil
}

// CheckMayAct checks an actor against the token's may_act claim, if it has one. The claim's issuer
// defaults to the token's own.
func (t *Token) CheckMayAct(a Actor) error {
	may := t.claims.MayAct
	if may == nil {
		return nil
	}
	// An actor with a SPIFFE id has no issuer, since the id includes its trust domain.
	issuerMatches := a.Issuer == "" || a.Issuer == cmp.Or(may.Issuer, t.Issuer())
	subjectMatches := may.Subject == "" || may.Subject == a.Subject
	clientMatches := may.Client == "" || may.Client == a.Client
	namesNobody := may.Subject == "" && may.Client == ""
	if namesNobody || !issuerMatches || !subjectMatches || !clientMatches {
		return fmt.Errorf("the token's may_act does not name %s", a.Agent)
	}
	return nil
}

func (t *Token) stringClaim(claim string) string {
	text, _ := t.rawClaims[claim].(string)
	return text
}

// clientID tries the standard claims, and then those of Okta and Entra.
func (t *Token) clientID() string {
	return cmp.Or(t.stringClaim("client_id"), t.stringClaim("azp"), t.stringClaim("cid"), t.stringClaim("appid"))
}

// principalName returns a principal that includes the issuer. It escapes % as well, so that two
// subjects never get the same name.
func (t *Token) principalName(kind, subject string) string {
	var name strings.Builder
	name.WriteString(kind + t.Issuer() + identity.Separator)
	for _, b := range []byte(subject) {
		if b <= ' ' || b > '~' || b == '%' {
			fmt.Fprintf(&name, "%%%02X", b)
		} else {
			name.WriteByte(b)
		}
	}
	return name.String()
}

// resolvePrincipal sets the token's principal, key and roles, and checks that it is fit for use.
func (t *Token) resolvePrincipal(use string) error {
	p := t.provider
	claim, kind := t.subjectClaim(), "person:"
	switch {
	case use == identity.Actors:
		claim, kind = "sub", "agent:"
	case t.isMachine():
		claim, kind = "sub", "workload:"
	}
	subject := t.stringClaim(claim)
	t.Principal = t.principalName(kind, subject)
	if former := t.principalName("person:", t.stringClaim(p.SubjectClaim)); former != t.Principal && t.claims.Subject != t.clientID() {
		t.FormerPrincipal = former
	}
	t.Key, _ = t.claims.Confirmation["jkt"].(string)
	switch {
	case subject == "" && claim == "oid":
		return errors.New("the token has no claim oid; configure its client to request the scope profile")
	case subject == "":
		return fmt.Errorf("the token has no claim %s", claim)
	case !identity.IsValidName(strings.TrimPrefix(t.Principal, kind)):
		return fmt.Errorf("the token's issuer and %s together have more than %d characters", claim, identity.MaxNameLength)
	case claim == "email" && t.rawClaims["email_verified"] != true:
		return errors.New("the token's email is not verified")
	case t.claims.Confirmation != nil && t.Key == "":
		return errors.New("the token is bound, but not to a DPoP key")
	case use == identity.Operators && (kind != "person:" || t.rawClaims["act"] != nil):
		return errors.New("the token is held by a program, not by a person")
	case use == identity.Operators && p.OperatorClients != nil && !slices.Contains(p.OperatorClients, t.authorizedClient()):
		return fmt.Errorf("the token's client %.100q is not one of operator_clients", t.authorizedClient())
	case kind == "person:" && t.omitsRoles():
		return fmt.Errorf("the token leaves out its claim %s, which is too long or stored elsewhere; "+
			"configure the provider to send only the groups of this application, or use app roles", p.RolesClaim[0])
	}
	if kind == "person:" {
		t.Roles = mapRoles(p, t.rawClaims)
	}
	return nil
}

// authorizedClient returns the token's client. An ID token may name it only as its sole audience.
func (t *Token) authorizedClient() string {
	if t.clientID() == "" && len(t.claims.Audience) == 1 {
		return t.claims.Audience[0]
	}
	return t.clientID()
}

// mapRoles returns the roles for a token's claims. The roles claim can be one name, a list of
// names, or an object with names as keys.
func mapRoles(p *identity.Provider, claims any) (roles []string) {
	for _, step := range p.RolesClaim {
		object, _ := claims.(map[string]any)
		claims = object[step]
	}
	list, _ := claims.([]any)
	object, _ := claims.(map[string]any)
	for name, mapped := range p.RoleMap {
		if claims == any(name) || slices.Contains(list, any(name)) || object[name] != nil && object[name] != false {
			roles = append(roles, mapped...)
		}
	}
	slices.Sort(roles)
	return slices.Compact(roles)
}
