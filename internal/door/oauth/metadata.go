// Package oauth serves the OAuth routes of the agent door: the token exchange endpoint (token.go), and the metadata
// and challenges that tell a client where to sign in (metadata.go). Package auth makes all decisions.
package oauth

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/door"
	"github.com/doorsill/doorsill/internal/release/identity"
	"github.com/doorsill/doorsill/internal/service/auth"
	"github.com/doorsill/doorsill/internal/service/auth/verify"
)

const wellKnown = "/.well-known/oauth-protected-resource"

type routes[P any] struct {
	door          *door.Door[P]
	authenticator *auth.Authenticator
	decodeDetail  func(any) (api.AuthorizationDetail, error)
}

// Mount adds the OAuth routes to the agent door, and sets its WWW-Authenticate challenge.
func Mount[P any](d *door.Door[P], authenticator *auth.Authenticator) {
	o := routes[P]{door: d, authenticator: authenticator, decodeDetail: door.Decoder[api.AuthorizationDetail](d)}
	d.MountAnonymous("/oauth/token", o.token)
	d.MountAnonymous(wellKnown, o.metadata)
	d.MountAnonymous(wellKnown+identity.MCPPath, o.metadata)
	d.Challenge = o.challenge
}

// metadata serves the protected resource metadata of RFC 9728. Its resource must be exactly the one that the client
// asked about.
func (o routes[P]) metadata(w http.ResponseWriter, r *http.Request, err error) {
	var config *identity.Config
	if err == nil {
		config, err = o.authenticator.IdentityConfig(r.Context())
	}
	switch {
	case err != nil:
	case len(config.ProvidersFor(identity.Requestors)) == 0:
		err = door.Problem(http.StatusNotFound, "no identity provider is configured for requestors; this door takes a grant's token")
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		w.Header().Set("Allow", "GET, HEAD")
		err = door.Problem(http.StatusMethodNotAllowed, "this route takes only GET")
	}
	if err != nil {
		o.door.WriteError(w, r, err)
		return
	}
	var issuers, scopes []string
	for _, p := range config.ProvidersFor(identity.Requestors) {
		issuers = append(issuers, p.Issuer)
		scopes = append(scopes, p.Scopes...)
	}
	document := map[string]any{
		"resource":                              config.URLs[identity.AgentDoor] + strings.TrimPrefix(r.URL.Path, wellKnown),
		"resource_name":                         "Doorsill",
		"authorization_servers":                 issuers,
		"bearer_methods_supported":              []string{"header"},
		"dpop_signing_alg_values_supported":     verify.Algorithms,
		"authorization_details_types_supported": []string{api.GrantDetail},
	}
	if scopes != nil {
		document["scopes_supported"] = slices.Compact(slices.Sorted(slices.Values(scopes)))
	}
	writeJSON(w, http.StatusOK, document)
}

// challenge returns the WWW-Authenticate values of a 401. They do not reveal why a token was rejected.
func (o routes[P]) challenge(r *http.Request) []string {
	config, creds := o.authenticator.CachedIdentityConfig(), door.Credentials(r)
	origin := config.URLs[identity.AgentDoor]
	if origin == "" {
		return []string{"Bearer"}
	}
	var bearer []string
	dpop := []string{fmt.Sprintf(`algs="%s"`, strings.Trim(fmt.Sprint(verify.Algorithms), "[]"))}
	if len(config.ProvidersFor(identity.Requestors)) > 0 {
		metadataURL := origin + wellKnown
		if r.URL.Path == identity.MCPPath {
			metadataURL += identity.MCPPath
		}
		bearer = []string{fmt.Sprintf("resource_metadata=%q", metadataURL)}
		dpop = append(dpop, bearer...)
	}
	const invalid = `error="invalid_token"`
	if creds.DPoPScheme {
		dpop = append(dpop, invalid)
	} else if creds.Token != "" {
		bearer = append(bearer, invalid)
	}
	return []string{strings.TrimSpace("Bearer " + strings.Join(bearer, ", ")), "DPoP " + strings.Join(dpop, ", ")}
}

func writeJSON(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.MarshalWrite(w, body, json.Deterministic(true)) // fails only if the client has disconnected
}
