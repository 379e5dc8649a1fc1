package openapi

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi2"
	"github.com/getkin/kin-openapi/openapi2conv"
	"github.com/getkin/kin-openapi/openapi3"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/connector/http"
	"github.com/doorsill/doorsill/internal/release/expr"
)

// The kinds of credential, in order of preference. A connector sends credentials only in headers, so a key in the query
// string is unusable.
const (
	bearer = iota
	authorizationKey
	clientCredentials
	accessToken
	basic
	headerKey
	cookieKey
	unusable
)

// scheme is an OpenAPI security scheme, with its kind of credential.
type scheme struct {
	openapi3.SecurityScheme
	kind int
}

// schemes returns the description's security schemes, by name.
func (d *description) schemes() map[string]*scheme {
	all, written := map[string]*scheme{}, objectOf(objectOf(d.root["components"])["securitySchemes"])
	if d.swagger {
		written = objectOf(d.root["securityDefinitions"])
	}
	for name, value := range written {
		object, _ := d.follow(value)
		text := canon.Bytes(pick(object, "type", "description", "name", "in", "scheme", "flow", "flows", "tokenUrl"))
		s := new(scheme)
		d.steps += len(text) / 64
		if d.steps > maxSteps {
			break
		}
		if old := new(openapi2.SecurityScheme); d.swagger && old.UnmarshalJSON(text) == nil {
			if converted, err := openapi2conv.ToV3SecurityScheme(old); err == nil {
				s.SecurityScheme = *converted.Value
			}
		} else if !d.swagger {
			_ = s.UnmarshalJSON(text) // An invalid scheme has no type, and so is unusable.
		}
		s.kind = kindOfScheme(s)
		all[name] = s
	}
	return all
}

func kindOfScheme(s *scheme) int {
	switch key := s.Type == "apiKey"; {
	case s.Type == "http" && strings.EqualFold(s.Scheme, "bearer"):
		return bearer
	case s.Type == "http" && strings.EqualFold(s.Scheme, "basic"):
		return basic
	case s.Type == "oauth2" && s.Flows != nil && s.Flows.ClientCredentials != nil &&
		isAbsolute(s.Flows.ClientCredentials.TokenURL):
		return clientCredentials
	case s.Type == "oauth2" || s.Type == "openIdConnect":
		return accessToken
	case key && s.In == "header" && strings.EqualFold(s.Name, "Authorization"):
		return authorizationKey
	case key && s.In == "header" && isSendable(s.Name):
		return headerKey
	case key && s.In == "cookie" && isSendable(s.Name):
		return cookieKey
	}
	return unusable
}

func isAbsolute(address string) bool {
	origin, _ := splitURL(address)
	return origin != "" && strings.HasPrefix(address, origin)
}

// isSendable reports whether the HTTP connector lets a contract set this header.
func isSendable(header string) bool {
	return http.Kind.CheckRequest(canon.Object{"get": "/", "headers": canon.Object{header: "x"}}) == nil
}

// requirements returns the alternative sets of schemes that an operation accepts. Each set maps a scheme to its scopes.
func (d *description) requirements(op *operation) []canon.Object {
	return each(canon.List(d.inherit(op, "security")["security"]), func(set any) canon.Object {
		d.steps += 1 + len(objectOf(set))
		return objectOf(set)
	})
}

// chooseCredential selects the set of schemes that the most operations accept. A tie goes to the preferred kind.
func (m *importer) chooseCredential(operations []*operation) {
	type candidate struct {
		names        []string
		takers, kind int // how many operations accept it, and its least preferred kind
	}
	candidates := map[string]*candidate{}
	count := func(names []string, takers int) {
		key := strings.Join(names, "\n")
		c := cmp.Or(candidates[key], &candidate{names: names})
		filled := map[string]bool{}
		for _, name := range names {
			s := cmp.Or(m.securitySchemes[name], &scheme{kind: unusable})
			header := either(s.kind <= basic, "authorization", strings.ToLower(s.Name))
			c.kind = max(c.kind, s.kind)
			if filled[header] {
				c.kind = unusable
			}
			filled[header] = true
		}
		c.takers += takers
		if c.kind != unusable && len(names) > 0 {
			candidates[key] = c
		}
	}
	required := false
	for _, op := range operations {
		if m.steps > maxSteps {
			return
		}
		for _, set := range m.requirements(op) {
			count(canon.Keys(set), 1)
			required = true
		}
	}
	if !required { // Some descriptions define a scheme, but never say where it applies.
		for name := range m.securitySchemes {
			count([]string{name}, 0)
		}
	}
	if len(candidates) > 0 {
		m.credential = slices.MinFunc(slices.Collect(maps.Values(candidates)), func(a, b *candidate) int {
			return cmp.Or(b.takers-a.takers, a.kind-b.kind, slices.Compare(a.names, b.names))
		}).names
	}
}

// missingCredential returns a note if an operation needs a credential that the connector does not send, and otherwise
// "".
func (m *importer) missingCredential(op *operation) string {
	sets := m.requirements(op)
	met := func(set canon.Object) bool { return len(pick(set, m.credential...)) == len(set) }
	if sets == nil || slices.ContainsFunc(sets, met) {
		return ""
	}
	return fmt.Sprintf("it needs the credential %.100s, which the connector does not send",
		strings.Join(canon.Keys(sets[0]), " with "))
}

// isSupplied reports whether the connector supplies a parameter, so that it must not become an argument.
func (m *importer) isSupplied(p *openapi3.Parameter) bool {
	for _, s := range m.securitySchemes {
		m.steps++
		if s.Type == "apiKey" && s.In == p.In && strings.EqualFold(s.Name, p.Name) {
			return true
		}
	}
	return p.In == "header" &&
		(slices.Contains([]string{"accept", "content-type", "authorization"}, strings.ToLower(p.Name)) || !isSendable(p.Name))
}

// variable returns a template for an environment variable whose name starts with the connector's.
func (m *importer) variable(suffix string) string { return embed(m.env(suffix)) }

func (m *importer) env(suffix string) string {
	prefix := strings.ToUpper(strings.ReplaceAll(m.Name, "-", "_"))
	return "env." + prefix + when(prefix == "DOORSILL", "_API") + "_" + suffix // DOORSILL_TOKEN is the user's own token.
}

// addCredential adds the chosen credential to the connector's settings. If there is none, it returns a note for the
// reviewer.
func (m *importer) addCredential(settings *block, operations []*operation) (note string) {
	headers, cookies := newBlock(), []string{}
	for _, name := range m.credential {
		s := m.securitySchemes[name]
		key := m.variable(strings.TrimPrefix(strings.ToUpper(strings.Trim(nonWord.ReplaceAllString(s.Name, "_"), "_")), "X_"))
		switch s.kind {
		case bearer, accessToken:
			headers.set("Authorization", "Bearer "+m.variable("TOKEN"))
		case basic:
			headers.set("Authorization", "Basic "+embed(`base64.encode(bytes(`+m.env("USER")+` + ":" + `+m.env("PASSWORD")+`))`))
		case authorizationKey:
			headers.set("Authorization", key).
				review("the variable holds the whole header" + prefixed(". The description says: ", brief(s.Description)))
		case headerKey:
			headers.set(s.Name, key)
		case cookieKey:
			cookies = append(cookies, s.Name+"="+key)
		case clientCredentials:
			settings.set("oauth", m.oauth(name, operations)).
				review("the description names this token_url, and the secret goes to it")
		}
	}
	if len(cookies) > 0 {
		headers.set("Cookie", strings.Join(cookies, "; "))
	}
	settings.setNonEmpty("headers", headers)
	return when(m.credential == nil,
		"the description has no credential that can be sent in a header; if the API takes one, add it under headers")
}

// oauth returns the settings for the client credentials flow, with the scopes that these operations need.
func (m *importer) oauth(name string, operations []*operation) *block {
	var scopes []any
	for _, op := range operations {
		for _, set := range m.requirements(op) {
			scopes = canon.Set(append(scopes, each(canon.List(set[name]), func(scope any) any {
				return expr.Escape(textOf(scope))
			})...))
			m.steps += len(scopes)
			if m.steps > maxSteps {
				return newBlock()
			}
		}
	}
	oauth := newBlock().set("token_url", expr.Escape(m.securitySchemes[name].Flows.ClientCredentials.TokenURL)).
		set("client_id", m.variable("CLIENT_ID")).set("client_secret", m.variable("CLIENT_SECRET"))
	if len(scopes) > 0 {
		oauth.set("scopes", scopes)
	}
	return oauth
}
