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
)

// The kinds of credential, the most wanted first. A connector keeps one only in a header, so it cannot send a key in the query.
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

// scheme is one way to show a credential.
type scheme struct {
	openapi3.SecurityScheme
	kind int
}

// schemes has those that can be read, by name.
func (d *description) schemes() map[string]*scheme {
	all, written := map[string]*scheme{}, objectOf(objectOf(d.root["components"])["securitySchemes"])
	if d.swagger {
		written = objectOf(d.root["securityDefinitions"])
	}
	for name, value := range written {
		object, _ := d.follow(value)
		text, s := canon.Bytes(pick(object, "type", "description", "name", "in", "scheme", "flow", "flows", "tokenUrl")), new(scheme)
		d.steps += len(text) / 64
		if d.steps > MaxSteps {
			break
		}
		if old := new(openapi2.SecurityScheme); d.swagger && old.UnmarshalJSON(text) == nil {
			if converted, err := openapi2conv.ToV3SecurityScheme(old); err == nil {
				s.SecurityScheme = *converted.Value
			}
		} else if !d.swagger {
			_ = s.UnmarshalJSON(text) // what cannot be read has no type, and so is unusable
		}
		s.kind, all[name] = kindOfScheme(s), s
	}
	return all
}

func kindOfScheme(s *scheme) int {
	switch key := s.Type == "apiKey"; {
	case s.Type == "http" && strings.EqualFold(s.Scheme, "bearer"):
		return bearer
	case s.Type == "http" && strings.EqualFold(s.Scheme, "basic"):
		return basic
	case s.Type == "oauth2" && s.Flows != nil && s.Flows.ClientCredentials != nil && isAbsolute(s.Flows.ClientCredentials.TokenURL):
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

// isSendable reports whether a name is that of a header which the connector leaves to its user.
func isSendable(header string) bool {
	return http.Kind.CheckRequest(canon.Object{"get": "/", "headers": canon.Object{header: "x"}}) == nil
}

// requirements lists the sets of schemes of which an operation needs one, each with its scopes.
func (d *description) requirements(op *operation) []canon.Object {
	return each(canon.List(d.inherit(op, "security")["security"]), func(set any) canon.Object {
		d.steps += 1 + len(objectOf(set))
		return objectOf(set)
	})
}

// chooseCredential takes the set of schemes that most operations accept, and of several such the most wanted.
func (m *importer) chooseCredential(operations []*operation) {
	type candidate struct {
		names        []string
		takers, kind int
	}
	candidates := map[string]*candidate{}
	count := func(names []string, takers int) {
		key := strings.Join(names, "\n")
		c := cmp.Or(candidates[key], &candidate{names: names})
		filled := map[string]bool{}
		for _, name := range names {
			s := cmp.Or(m.known[name], &scheme{kind: unusable})
			header := cmp.Or(when(s.kind <= basic, "authorization"), strings.ToLower(s.Name))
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
		if m.steps > MaxSteps {
			return
		}
		for _, set := range m.requirements(op) {
			count(canon.Keys(set), 1)
			required = true
		}
	}
	for name := range m.known {
		if !required { // some descriptions define a scheme, and never say where it applies
			count([]string{name}, 0)
		}
	}
	if len(candidates) > 0 {
		m.credential = slices.MinFunc(slices.Collect(maps.Values(candidates)), func(a, b *candidate) int {
			return cmp.Or(b.takers-a.takers, a.kind-b.kind, slices.Compare(a.names, b.names))
		}).names
	}
}

// lacks says what an operation needs that the connector does not send, if anything.
func (m *importer) lacks(op *operation) string {
	sets := m.requirements(op)
	met := func(set canon.Object) bool { return len(pick(set, m.credential...)) == len(set) }
	if sets == nil || slices.ContainsFunc(sets, met) {
		return ""
	}
	return fmt.Sprintf("it needs the credential %.100s, which the connector does not send", strings.Join(canon.Keys(sets[0]), " with "))
}

// isSupplied reports whether a parameter is the connector's business, and no agent's.
func (m *importer) isSupplied(p *openapi3.Parameter) bool {
	for _, s := range m.known {
		m.steps++
		if s.Type == "apiKey" && s.In == p.In && strings.EqualFold(s.Name, p.Name) {
			return true
		}
	}
	return p.In == "header" && (slices.Contains([]string{"accept", "content-type", "authorization"}, strings.ToLower(p.Name)) || !isSendable(p.Name))
}

// variable embeds a variable of the environment that is named after the connector.
func (m *importer) variable(suffix string) string { return embed(m.env(suffix)) }

func (m *importer) env(suffix string) string {
	prefix := strings.ToUpper(strings.ReplaceAll(m.Name, "-", "_"))
	return "env." + prefix + when(prefix == "DOORSILL", "_API") + "_" + suffix // DOORSILL_TOKEN is a person's own
}

// addCredential adds to the settings of the connector. It gives what a reviewer should know, if it adds nothing.
func (m *importer) addCredential(settings *block, operations []*operation) (note string) {
	headers, cookies := newBlock(), []string{}
	for _, name := range m.credential {
		s := m.known[name]
		key := m.variable(strings.TrimPrefix(strings.ToUpper(strings.Trim(unspellable.ReplaceAllString(s.Name, "_"), "_")), "X_"))
		switch s.kind {
		case bearer, accessToken:
			headers.set("Authorization", "Bearer "+m.variable("TOKEN"))
		case basic:
			headers.set("Authorization", "Basic "+embed(`base64.encode(bytes(`+m.env("USER")+` + ":" + `+m.env("PASSWORD")+`))`))
		case authorizationKey:
			headers.set("Authorization", key).review("the variable holds the whole header" + prefixed(". The description says: ", brief(s.Description)))
		case headerKey:
			headers.set(s.Name, key)
		case cookieKey:
			cookies = append(cookies, s.Name+"="+key)
		case clientCredentials:
			settings.set("oauth", m.oauth(name, operations)).review("the description names this token_url, and the secret goes to it")
		}
	}
	if len(cookies) > 0 {
		headers.set("Cookie", strings.Join(cookies, "; "))
	}
	settings.setFilled("headers", headers)
	return when(m.credential == nil, "no credential is described that can go in a header; if the API takes one, add it under headers")
}

// oauth asks for the scopes that these operations need.
func (m *importer) oauth(name string, operations []*operation) *block {
	var scopes []any
	for _, op := range operations {
		for _, set := range m.requirements(op) {
			scopes = canon.Set(append(scopes, each(canon.List(set[name]), func(scope any) any { return literal(textOf(scope)) })...))
			m.steps += len(scopes)
			if m.steps > MaxSteps {
				return newBlock()
			}
		}
	}
	oauth := newBlock().set("token_url", literal(m.known[name].Flows.ClientCredentials.TokenURL)).
		set("client_id", m.variable("CLIENT_ID")).set("client_secret", m.variable("CLIENT_SECRET"))
	if len(scopes) > 0 {
		oauth.set("scopes", scopes)
	}
	return oauth
}
