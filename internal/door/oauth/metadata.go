// Package oauth is the part of the agent door that speaks OAuth: the token
// endpoint, and what tells a client where to sign in. It holds no rule.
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
	*door.Door[P]
	sentry *auth.Authenticator
	detail func(any) (api.AuthorizationDetail, error)
}

// Mount adds it to the agent door.
func Mount[P any](d *door.Door[P], sentry *auth.Authenticator) {
	o := routes[P]{d, sentry, door.Decoder[api.AuthorizationDetail](d)}
	d.Open("/oauth/token", o.token)
	d.Open(wellKnown, o.metadata)
	d.Open(wellKnown+identity.MCPPath, o.metadata)
	d.Challenge = o.challenge
}

// metadata is that of RFC 9728. A client must find in it the very resource that it asked about.
func (o routes[P]) metadata(w http.ResponseWriter, r *http.Request, err error) {
	var trusted *identity.Config
	if err == nil {
		trusted, err = o.sentry.IdentityConfig(r.Context())
	}
	switch {
	case err != nil:
		o.Refuse(w, r, err)
		return
	case len(trusted.ProvidersFor(identity.Requestors)) == 0:
		o.Refuse(w, r, door.Problem(http.StatusNotFound, "no provider signs agents in here; this door takes a grant's token"))
		return
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		w.Header().Set("Allow", "GET, HEAD")
		o.Refuse(w, r, door.Problem(http.StatusMethodNotAllowed, "this takes GET"))
		return
	}
	document := map[string]any{
		"resource": trusted.URLs[identity.AgentDoor] + strings.TrimPrefix(r.URL.Path, wellKnown), "resource_name": "Doorsill",
		"bearer_methods_supported": []string{"header"}, "dpop_signing_alg_values_supported": verify.Algorithms,
		"authorization_details_types_supported": []string{api.GrantDetail},
	}
	var issuers, scopes []string
	for _, p := range trusted.ProvidersFor(identity.Requestors) {
		issuers, scopes = append(issuers, p.Issuer), append(scopes, p.Scopes...)
	}
	document["authorization_servers"] = issuers
	if scopes != nil {
		document["scopes_supported"] = slices.Compact(slices.Sorted(slices.Values(scopes)))
	}
	reply(w, http.StatusOK, document)
}

// challenge is the same whatever was wrong with a token.
func (o routes[P]) challenge(r *http.Request) []string {
	trusted, shown := o.sentry.CachedIdentityConfig(), door.Shown(r)
	origin := trusted.URLs[identity.AgentDoor]
	if origin == "" {
		return []string{"Bearer"}
	}
	var bearer []string
	bound := []string{fmt.Sprintf(`algs="%s"`, strings.Trim(fmt.Sprint(verify.Algorithms), "[]"))}
	if len(trusted.ProvidersFor(identity.Requestors)) > 0 {
		where := origin + wellKnown
		if r.URL.Path == identity.MCPPath {
			where += identity.MCPPath
		}
		bearer = []string{fmt.Sprintf("resource_metadata=%q", where)}
		bound = append(bound, bearer...)
	}
	const invalid = `error="invalid_token"`
	if shown.DPoPScheme {
		bound = append(bound, invalid)
	} else if shown.Token != "" {
		bearer = append(bearer, invalid)
	}
	return []string{strings.TrimSpace("Bearer " + strings.Join(bearer, ", ")), "DPoP " + strings.Join(bound, ", ")}
}

func reply(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.MarshalWrite(w, body, json.Deterministic(true)) // the caller has gone
}
