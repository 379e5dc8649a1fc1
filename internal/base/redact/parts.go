package redact

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
)

var (
	urlPattern = regexp.MustCompile(`[A-Za-z][\w+.:-]*://[^\s"']+`)
	// boilerplate matches a PEM header or footer, or the scheme of an Authorization header.
	boilerplate = regexp.MustCompile(`-----[A-Z0-9 ]+-----|^(?i:bearer|basic|token) `)
	// fieldName matches the name that starts a line of JSON, YAML or NAME=value. It does not mistake base64 padding for
	// that equals sign.
	fieldName = regexp.MustCompile(`(?m)^[ \t]*"?[\w.-]+"?(?:: | ?=([^=\r\n]))`)
)

// parts splits a secret into lines, and removes what also occurs in ordinary text, such as field names and hosts.
func parts(secret string) (all []string) {
	if strings.Contains(strings.TrimSpace(secret), "\n") {
		secret = fieldName.ReplaceAllString(secret, "$1")
	}
	secret = urlPattern.ReplaceAllStringFunc(secret, func(address string) string {
		return "\n" + strings.Join(urlParts(address), "\n") + "\n"
	})
	for line := range strings.Lines(boilerplate.ReplaceAllString(secret, "\n")) {
		line = strings.Trim(line, " \t\r\n\",")
		if len(line) >= MinSecretLength {
			all = append(all, line)
		}
	}
	return all
}

// urlParts returns a URL's password. If it has none, it returns each component, other than the host, that is long
// enough to be a token.
func urlParts(address string) []string {
	u, err := url.Parse(address)
	if err != nil {
		_, rest, _ := strings.Cut(address, "://")
		return []string{rest}
	}
	if password, _ := u.User.Password(); password != "" {
		return []string{password}
	}
	tokens := append(strings.Split(u.Path, "/"), u.User.Username(), u.Fragment)
	for _, values := range u.Query() {
		tokens = append(tokens, values...)
	}
	return slices.DeleteFunc(tokens, func(token string) bool { return len(token) < minDistinctLength })
}
