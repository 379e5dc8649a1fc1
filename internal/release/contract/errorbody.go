package contract

import (
	"maps"
	"slices"
	"strings"

	"github.com/doorsill/doorsill/internal/base/canon"
)

// reportsError reports whether the body of a successful answer, such as an HTTP 200, says that the call failed. A field
// that only echoes the request is ignored.
func (c *Contract) reportsError(body any, request canon.Object) bool {
	fields, _ := body.(canon.Object)
	for _, name := range []string{"ok", "success", "error", "errors", "status"} {
		if c.isErrorField(name, fields) && !hasField(request, name, canon.Text(fields[name])) {
			return true
		}
	}
	return false
}

// isErrorField reports whether one well-known field of a body indicates a failure.
func (c *Contract) isErrorField(name string, fields canon.Object) bool {
	text := strings.ToLower(canon.Text(fields[name]))
	switch {
	case name == "ok", name == "success":
		return text == "false"
	case c.readback != nil && fields["id"] != nil: // The body is a resource, and the readback checks its state.
		return false
	case name == "status":
		return slices.Contains([]string{"error", "fail", "failed", "failure"}, text)
	}
	return !slices.Contains([]string{"null", "false", "0", "", "[]", "{}", "ok", "none"}, text)
}

// hasField reports whether value has a field with this name and text, at any depth.
func hasField(value any, name, text string) bool {
	inner, _ := value.([]any)
	if object, is := value.(canon.Object); is {
		if object[name] != nil && canon.Text(object[name]) == text {
			return true
		}
		inner = slices.Collect(maps.Values(object))
	}
	return slices.ContainsFunc(inner, func(item any) bool { return hasField(item, name, text) })
}
