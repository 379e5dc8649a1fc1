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

// readTarget checks a path with its query, and spells it for the wire.
func readTarget(value any) (string, error) {
	target, _ := value.(string)
	if !strings.HasPrefix(target, "/") {
		return "", errNoSlash
	}
	if strings.Contains(target, "#") || strings.ContainsFunc(target, unicode.IsControl) {
		return "", errors.New("may not hold # or a control character; percent-encode it")
	}
	path, query, _ := strings.Cut(target, "?")
	decoded, pathErr := url.PathUnescape(path)
	if _, queryErr := url.QueryUnescape(query); pathErr != nil || queryErr != nil {
		return "", errors.New("has a % that starts no escape; write %25")
	}
	if strings.Contains(path, "//") || hasDotSegment(decoded) {
		return "", errSegment
	}
	return escapeLiteral(target), nil
}

// hasDotSegment reads a decoded path as the laxest of servers would: they split
// at an escaped slash and at a backslash, and drop what follows a semicolon.
func hasDotSegment(path string) bool {
	segments := strings.FieldsFunc(path, func(r rune) bool { return r == '/' || r == '\\' })
	return slices.ContainsFunc(segments, func(segment string) bool {
		name, _, _ := strings.Cut(segment, ";")
		return name == "." || name == ".."
	})
}

// urlBytes are those that a path or a query can hold as they are.
const urlBytes = "abcdefghijklmnopqrstuvwxyz/0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ-_.~!$&'()*+,;=:@?%[]"

// escapeLiteral escapes only what a URL cannot hold. Left to net/url, one space
// would have the whole path encoded afresh, and a value's %2F become a slash.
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
