package http

import (
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"strings"

	"github.com/doorsill/doorsill/internal/base/canon"
)

// These parse a Link header (RFC 8288). A target or a quoted value may contain commas and semicolons.
var (
	linkValue = regexp.MustCompile(`<([^>]*)>((?:"(?:[^"\\]|\\.)*"|[^",])*)`)
	linkParam = regexp.MustCompile(`;\s*([^\s=;]+)\s*(?:=\s*("(?:[^"\\]|\\.)*"|[^;]*))?`)
)

// links maps each relation to its first target.
func links(headers []string, from *url.URL, base string) canon.Object {
	found := canon.Object{}
	for _, header := range headers {
		for _, link := range linkValue.FindAllStringSubmatch(validText(header), -1) {
			target := resolve(link[1], from, base)
			for _, rel := range relations(link[2]) {
				if found[rel] == nil {
					found[rel] = target
				}
			}
		}
	}
	return found
}

func relations(params string) []string {
	for _, param := range linkParam.FindAllStringSubmatch(params, -1) {
		if strings.EqualFold(param[1], "rel") {
			return strings.Fields(strings.ToLower(strings.Trim(param[2], `"`)))
		}
	}
	return nil
}

// resolve resolves a link against the request's URL. The result starts with a slash only if the link is under base. An
// invalid link is kept, so that following it fails. If it were dropped, this page would be mistaken for the last one.
func resolve(reference string, from *url.URL, base string) string {
	reference, _, _ = strings.Cut(strings.TrimSpace(reference), "#")
	target, err := from.Parse(escapeLiteral(reference))
	if err != nil {
		return "invalid:" + reference
	}
	rest, under := strings.CutPrefix(normalise(target).String(), base)
	switch {
	case under && strings.HasPrefix(rest, "/"):
		return rest
	case under && (rest == "" || rest[0] == '?'):
		return "/" + rest
	}
	return target.String()
}

func nextPage(request, result canon.Object, rel string) (canon.Object, error) {
	links, _ := result["links"].(canon.Object)
	target, linked := links[strings.ToLower(rel)].(string)
	if !linked {
		return nil, nil
	}
	if !strings.HasPrefix(target, "/") {
		return nil, fmt.Errorf("the %q link leaves the connector's URL", rel)
	}
	method, err := methodOf(request)
	if err != nil {
		return nil, err
	}
	next := maps.Clone(request)
	next[method] = target
	delete(next, "query")
	if _, err := readCall(next); err != nil {
		return nil, fmt.Errorf("the %q link cannot be followed: %w", rel, err)
	}
	return next, nil
}
