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

// Token is a provider's JWT that has been verified.
type Token struct {
	// Principal is whom it stands for: a person, a workload that signed in as itself, or an actor's agent.
	Principal string
	// FormerPrincipal is the person that 0.1.0 took it to stand for, if that is not Principal.
	FormerPrincipal string
	// Roles is Doorsill's, sorted.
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

// Actor is a party that would act for a token's subject, as may_act names one.
type Actor struct {
	// Agent is its principal.
	Agent   string `json:"-"`
	Issuer  string `json:"iss"`
	Subject string `json:"sub"`
	Client  string `json:"client_id"`
}

// WorkloadActor is the actor that an SVID proves.
func WorkloadActor(id string) Actor { return Actor{Agent: id, Subject: id} }

// Issuer is the URL of its provider.
func (t *Token) Issuer() string { return t.provider.Issuer }

// MapsRoles reports whether its provider's tokens can give roles.
func (t *Token) MapsRoles() bool { return len(t.provider.RolesClaim) > 0 }

// Digest names the token by what it says. Its text would not do: anyone can respell a signature.
func (t *Token) Digest() string { return canon.Digest("provider-token", hex.EncodeToString(t.payload)) }

// Actor is the token's subject, as one who acts.
func (t *Token) Actor() Actor {
	return Actor{Agent: t.principalName("agent:", t.claims.Subject), Issuer: t.Issuer(), Subject: t.claims.Subject, Client: t.clientID()}
}

// Client is the application that the token was issued to, as one who acts.
func (t *Token) Client() (Actor, error) {
	if t.clientID() == "" {
		return Actor{}, errors.New("it names no client, and there is no actor")
	}
	return Actor{Agent: t.principalName("agent:", t.clientID()), Issuer: t.Issuer(), Subject: t.clientID(), Client: t.clientID()}, nil
}

// CheckMayAct holds an actor against may_act. One that names no issuer means the token's own, or a SPIFFE id.
func (t *Token) CheckMayAct(a Actor) error {
	may := t.claims.MayAct
	if may == nil {
		return nil
	}
	vouched := a.Issuer == "" || a.Issuer == cmp.Or(may.Issuer, t.Issuer()) // a SPIFFE id holds its own trust domain
	if !vouched || may.Subject+may.Client == "" || cmp.Or(may.Subject, a.Subject) != a.Subject || cmp.Or(may.Client, a.Client) != a.Client {
		return fmt.Errorf("its may_act does not name %s", a.Agent)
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

// principalName keeps the issuer in a principal. Escaping % too keeps two subjects from ever having one name.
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

// resolvePrincipal says whom the token stands for.
func (t *Token) resolvePrincipal(use string) error {
	p, claim, kind := t.provider, t.subjectClaim(), "person:"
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
		return errors.New("it has no claim oid; have its client ask for the scope profile")
	case subject == "":
		return fmt.Errorf("it has no claim %s", claim)
	case !identity.IsValidName(strings.TrimPrefix(t.Principal, kind)):
		return fmt.Errorf("its issuer and its %s take more than %d characters", claim, identity.MaxNameLength)
	case claim == "email" && t.rawClaims["email_verified"] != true:
		return errors.New("its email is not verified")
	case t.claims.Confirmation != nil && t.Key == "":
		return errors.New("it is bound, but not to a DPoP key")
	case use == identity.Operators && (kind != "person:" || t.rawClaims["act"] != nil):
		return errors.New("it is held by a program, not by a person")
	case use == identity.Operators && p.OperatorClients != nil && !slices.Contains(p.OperatorClients, t.authorizedClient()):
		return fmt.Errorf("its client %.100q is not one of operator_clients", t.authorizedClient())
	case kind == "person:" && t.omitsRoles():
		return fmt.Errorf("it leaves out its claim %s, which is too long or held elsewhere; have the provider send only the groups of this application, or use app roles", p.RolesClaim[0])
	}
	if kind == "person:" {
		t.Roles = mapRoles(p, t.rawClaims)
	}
	return nil
}

// authorizedClient is the client, which an ID token may name only as its one audience.
func (t *Token) authorizedClient() string {
	if t.clientID() == "" && len(t.claims.Audience) == 1 {
		return t.claims.Audience[0]
	}
	return t.clientID()
}

// mapRoles reads the claim as one name, a list of names, or an object whose keys are names.
func mapRoles(p *identity.Provider, claims any) (roles []string) {
	for _, step := range p.RolesClaim {
		object, _ := claims.(map[string]any)
		claims = object[step]
	}
	list, _ := claims.([]any)
	object, _ := claims.(map[string]any)
	for name, given := range p.RoleMap {
		if claims == any(name) || slices.Contains(list, any(name)) || object[name] != nil && object[name] != false {
			roles = append(roles, given...)
		}
	}
	slices.Sort(roles)
	return slices.Compact(roles)
}
