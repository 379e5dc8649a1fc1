package identity

import (
	"regexp"
	"strings"
)

// Some providers' tokens do not say whom they stand for as RFC 9068 would have it. They are told
// apart by their claims, since a provider may run under any domain.

func (t *Token) has(claim string) bool { return t.all[claim] != nil }

// fromEntra also knows a token that lacks oid and tid, as one without the scope profile may.
func (t *Token) fromEntra() bool { return t.has("uti") || t.has("tid") && t.has("oid") }

// subjectClaim names the claim that is the same in all of one person's tokens.
func (t *Token) subjectClaim() string {
	switch {
	case t.provider.subject != "sub":
		return t.provider.subject
	case t.fromEntra(): // sub differs for each application
		return "oid"
	case t.has("cid") && t.has("uid"): // an Okta access token: sub is the login, and uid is the ID token's sub
		return "uid"
	}
	return "sub"
}

// keycloakClientGrant matches the jti of a client credentials grant. Even a lightweight token has it.
var keycloakClientGrant = regexp.MustCompile(`^[a-z]{4}cc:`)

// isMachine reports whether a client got the token for itself, with no user.
func (t *Token) isMachine() bool {
	subject, client := t.claims.Subject, t.client()
	standard := subject != "" && subject == client
	auth0 := strings.HasSuffix(subject, "@clients") || t.text("gty") == "client-credentials"
	// idtyp is optional, and only a user's access token has scp.
	entra := t.text("idtyp") == "app" || t.fromEntra() && client != "" && subject == t.text("oid") && !t.has("scp")
	keycloak := strings.HasPrefix(t.text("preferred_username"), "service-account-") || t.has("clientHost") || keycloakClientGrant.MatchString(t.text("jti"))
	okta := t.has("cid") && t.has("ver") && !t.has("uid")
	return standard || auth0 || entra || keycloak || okta
}

// omitsRoles reports whether the token says that its roles claim is held elsewhere: as a distributed
// claim of OpenID Connect, or by Entra's hasgroups. Entra does so for a person with too many groups.
func (t *Token) omitsRoles() bool {
	if !t.MapsRoles() || t.has(t.provider.claim[0]) {
		return false
	}
	claim := t.provider.claim[0]
	distributed, _ := t.all["_claim_names"].(map[string]any)
	return distributed[claim] != nil || claim == "groups" && t.has("hasgroups")
}
