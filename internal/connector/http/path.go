package http

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/doorsill/doorsill/internal/base/canon"
)

var (
	errNoSlash = errors.New("must be a path that starts with a literal /")
	errSegment = errors.New(`a path segment may not be empty, "." or ".."`)
)

// embed escapes a template's value for the path or the query that it is in. In a path, a list becomes one segment for
// each item.
func embed(_, before string, value any) (string, error) {
	if !strings.HasPrefix(before, "/") {
		return "", errNoSlash
	}
	if strings.Contains(before, "?") {
		text, err := scalarText(value)
		return url.QueryEscape(text), err
	}
	started := before[strings.LastIndexByte(before, '/')+1:]
	var segments []string
	for _, item := range oneOrMore(value) {
		text, err := scalarText(item)
		if err != nil {
			return "", err
		}
		if started+text == "" || hasDotSegment(started+text) {
			return "", errSegment
		}
		segments, started = append(segments, url.PathEscape(text)), ""
	}
	if len(segments) == 0 {
		return "", errSegment
	}
	return strings.Join(segments, "/"), nil
}

// readTarget validates a path with its query, and returns it escaped for the request line.
func readTarget(value any) (string, error) {
	target, _ := value.(string)
	if !strings.HasPrefix(target, "/") {
		return "", errNoSlash
	}
	if strings.Contains(target, "#") || strings.ContainsFunc(target, unicode.IsControl) {
		return "", errors.New("may not contain # or a control character; percent-encode it")
	}
	path, query, _ := strings.Cut(target, "?")
	decoded, pathErr := url.PathUnescape(path)
	if _, queryErr := url.QueryUnescape(query); pathErr != nil || queryErr != nil {
		return "", errors.New("has a % that is not part of an escape; write %25")
	}
	if strings.Contains(path, "//") || hasDotSegment(decoded) {
		return "", errSegment
	}
	return escapeLiteral(target), nil
}

// hasDotSegment reports whether a decoded path has a "." or ".." segment. It parses the path as the most lenient
// servers do: they split at an escaped slash and at a backslash, and ignore what follows a semicolon.
func hasDotSegment(path string) bool {
	segments := strings.FieldsFunc(path, func(r rune) bool { return r == '/' || r == '\\' })
	return slices.ContainsFunc(segments, func(segment string) bool {
		name, _, _ := strings.Cut(segment, ";")
		return name == "." || name == ".."
	})
}

// urlBytes lists the bytes that need no escaping in a path or a query.
const urlBytes = "abcdefghijklmnopqrstuvwxyz/0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ-_.~!$&'()*+,;=:@?%[]"

// escapeLiteral escapes only the bytes that a URL cannot contain. With net/url, a single space would cause the whole
// path to be re-encoded, which turns a value's %2F into a slash.
func escapeLiteral(target string) string {
	escaped := make([]byte, 0, len(target))
	for _, b := range []byte(target) {
		if strings.IndexByte(urlBytes, b) >= 0 {
			escaped = append(escaped, b)
		} else {
			escaped = fmt.Appendf(escaped, "%%%02X", b)
		}
	}
	return string(escaped)
}

func scalarText(value any) (string, error) {
	switch value.(type) {
	case nil, []any, canon.Object:
		return "", errors.New("must be text, a number or a bool")
	}
	return canon.Text(value), nil
}

func oneOrMore(value any) []any {
	if items, isList := value.([]any); isList {
		return items
	}
	return []any{value}
}
