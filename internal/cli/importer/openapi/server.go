package openapi

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/doorsill/doorsill/internal/base/canon"
)

// maxServers limits how many entries of a servers list are read.
const maxServers = 100

// servers returns the server URLs in one part of a description, with their variables set to their defaults.
func (d *description) servers(holder canon.Object) []string {
	if d.swagger {
		schemes, host := canon.List(holder["schemes"]), textOf(holder["host"])
		scheme := either(slices.Contains(schemes, "http") && !slices.Contains(schemes, "https"), "http://", "https://")
		if address := prefixed(scheme, host) + textOf(holder["basePath"]); address != "" {
			return []string{address}
		}
		return nil
	}
	servers := canon.List(holder["servers"])
	return each(servers[:min(len(servers), maxServers)], func(value any) string {
		server := objectOf(value)
		return placeholder.ReplaceAllStringFunc(brief(textOf(server["url"])), func(place string) string {
			if value, has := objectOf(objectOf(server["variables"])[strings.Trim(place, "{}")])["default"]; has {
				return brief(textOf(value))
			}
			return place
		})
	})
}

// serversOf returns the server URLs that apply to an operation.
func (d *description) serversOf(op *operation) []string {
	for _, holder := range []canon.Object{op.written, op.item} {
		if servers := d.servers(holder); servers != nil {
			return servers
		}
	}
	return d.hosts
}

// defaultServer returns the description's first server if any of the operations uses it, and otherwise the first
// operation's.
func (d *description) defaultServer(operations []*operation) string {
	if slices.ContainsFunc(operations, func(op *operation) bool { return slices.Contains(d.serversOf(op), d.hosts[0]) }) {
		return d.hosts[0]
	}
	return d.serversOf(operations[0])[0]
}

// otherServer returns an operation's server if that is not the connector's, and otherwise "".
func (m *importer) otherServer(op *operation) string {
	servers := m.serversOf(op)
	return when(!slices.Contains(servers, m.server), cmp.Or(servers[0], "the description's own host"))
}

// address returns the connector's URL, and a note for the reviewer.
func (m *importer) address() (address, note string) {
	origin, base := splitURL(m.server)
	if _, rest, _ := strings.Cut(m.URL, "://"); m.URL != "" {
		return m.URL + when(!strings.Contains(cmp.Or(rest, m.URL), "/"), base), ""
	}
	if origin == "" {
		return m.variable("URL") + base, "the description names no host; set this variable, or write the URL here"
	}
	return origin + base, "the description names this URL, and the credential goes to it"
}

// splitURL returns the origin and the path of a URL. Either is empty if it is unusable, as when it has a variable.
func splitURL(address string) (origin, path string) {
	u, err := url.Parse(placeholder.ReplaceAllString(address, "__"))
	if err != nil {
		return "", ""
	}
	if u.Host != "" && !strings.Contains(u.Host, "__") && slices.Contains([]string{"", "http", "https"}, u.Scheme) {
		origin = cmp.Or(u.Scheme, "https") + "://" + u.Host
	}
	path = strings.TrimSuffix(u.EscapedPath(), "/")
	if !strings.HasPrefix(path, "/") || strings.Contains(path, "__") {
		path = ""
	}
	return origin, path
}
