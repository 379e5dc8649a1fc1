package verify

import (
	"regexp"
	"strings"
)

// This file handles providers whose tokens do not identify their subject as RFC 9068 specifies.
// They are recognized by their claims, since a provider can run under any domain.

func (t *Token) hasClaim(claim string) bool { return t.rawClaims[claim] != nil }

// isFromEntra also recognizes tokens without the profile scope, which may lack oid and tid.
func (t *Token) isFromEntra() bool {
	return t.hasClaim("uti") || t.hasClaim("tid") && t.hasClaim("oid")
}

// subjectClaim returns the name of the claim that is the same in all of one person's tokens.
func (t *Token) subjectClaim() string {
	switch {
	case t.provider.SubjectClaim != "sub":
		return t.provider.SubjectClaim
	case t.isFromEntra(): // sub differs for each application
		return "oid"
	case t.hasClaim("cid") && t.hasClaim("uid"): // an Okta access token: sub is the login, and uid is the ID token's sub
		return "uid"
	}
	return "sub"
}

// keycloakClientGrant matches the jti of a client credentials grant. Lightweight tokens have it too.
var keycloakClientGrant = regexp.MustCompile(`^[a-z]{4}cc:`)

// isMachine reports whether a client got the token for itself, with no user.
func (t *Token) isMachine() bool {
	subject, client := t.claims.Subject, t.clientID()
	standard := subject != "" && subject == client
	auth0 := strings.HasSuffix(subject, "@clients") || t.stringClaim("gty") == "client-credentials"
	// idtyp is optional, and only a user's access token has scp.
	entra := t.stringClaim("idtyp") == "app" || t.isFromEntra() && client != "" && subject == t.stringClaim("oid") && !t.hasClaim("scp")
	keycloak := strings.HasPrefix(t.stringClaim("preferred_username"), "service-account-") ||
		t.hasClaim("clientHost") || keycloakClientGrant.MatchString(t.stringClaim("jti"))
	okta := t.hasClaim("cid") && t.hasClaim("ver") && !t.hasClaim("uid")
	return standard || auth0 || entra || keycloak || okta
}

// omitsRoles reports whether the token says that its roles claim is stored elsewhere: as a
// distributed claim of OpenID Connect, or by Entra's hasgroups. Entra does this for a person with
// too many groups.
func (t *Token) omitsRoles() bool {
	if !t.MapsRoles() || t.hasClaim(t.provider.RolesClaim[0]) {
		return false
	}
	claim := t.provider.RolesClaim[0]
	distributed, _ := t.rawClaims["_claim_names"].(map[string]any)
	return distributed[claim] != nil || claim == "groups" && t.hasClaim("hasgroups")
}
