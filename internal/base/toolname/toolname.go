// Package toolname turns arbitrary names into tool names that every model provider accepts. Start with [Assign].
package toolname

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/doorsill/doorsill/internal/base/canon"
)

const (
	// MaxLength is the maximum length of a tool name.
	MaxLength = 64
	// BuiltinPrefix is the prefix that is reserved for the built-in tools.
	BuiltinPrefix = "doorsill_"
	// stemLength is how much of a name is kept before a hash suffix. It leaves room for a client's own prefix.
	stemLength = 33
)

var (
	validName    = regexp.MustCompile(`^[A-Za-z][\w-]*$`)
	invalidChars = regexp.MustCompile(`[^\w-]+`)
)

// Valid reports whether a name can be offered as it is.
func Valid(name string) bool {
	return validName.MatchString(name) && len(name) <= MaxLength && !strings.HasPrefix(name, BuiltinPrefix)
}

// Assign maps each key of wanted to a unique, valid name that is not in taken. A key gets the name that it wants if
// that is valid and no other key wants it, and otherwise the sanitized name on the same terms. Failing both, the name
// gets a suffix that is a hash of the key, so that it does not depend on the order of the other keys.
func Assign(wanted map[string]string, taken ...string) map[string]string {
	names := map[string]string{}
	taken = slices.Clone(taken)
	for _, convert := range []func(string) string{func(name string) string { return name }, sanitize} {
		keysByName := map[string][]string{}
		for key, name := range wanted {
			if names[key] == "" {
				keysByName[convert(name)] = append(keysByName[convert(name)], key)
			}
		}
		for name, keys := range keysByName {
			if len(keys) == 1 && Valid(name) && !slices.Contains(taken, name) {
				names[keys[0]] = name
				taken = append(taken, name)
			}
		}
	}
	for _, key := range canon.Keys(wanted) {
		for digest := key; names[key] == ""; {
			digest = canon.Digest("tool-name", digest)
			name := fmt.Sprintf("%.*s_%s", stemLength, sanitize(wanted[key]), digest[len(digest)-6:])
			if !slices.Contains(taken, name) {
				names[key] = name
				taken = append(taken, name)
			}
		}
	}
	return names
}

func sanitize(name string) string {
	name = invalidChars.ReplaceAllString(name, "_")
	if !validName.MatchString(name) || strings.HasPrefix(name+"_", BuiltinPrefix) {
		return "tool_" + name
	}
	return name
}
