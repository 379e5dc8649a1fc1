// Package toolname gives tools names that every model provider takes. It does
// not know what the tools are.
package toolname

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/doorsill/doorsill/internal/base/canon"
)

const (
	// Longest is the length of the longest name.
	Longest = 64
	// Ours starts the names of the built-in tools, and no others.
	Ours = "doorsill_"
	// stem is how much of a name is kept before a suffix. It leaves room for a client's own prefix.
	stem = 33
)

var (
	shape   = regexp.MustCompile(`^[A-Za-z][\w-]*$`)
	foreign = regexp.MustCompile(`[^\w-]+`)
)

// Valid reports whether a name can be offered as it is.
func Valid(name string) bool {
	return shape.MatchString(name) && len(name) <= Longest && !strings.HasPrefix(name, Ours)
}

// Assign gives each key a distinct name, none of them taken. A key gets the
// valid name that it alone wants, or else that name cleaned. Failing that, it gets
// a suffix made of the key, so that the name does not depend on the others' order.
func Assign(wanted map[string]string, taken ...string) map[string]string {
	names := map[string]string{}
	for _, spell := range []func(string) string{func(name string) string { return name }, clean} {
		rivals := map[string][]string{}
		for key, name := range wanted {
			if names[key] == "" {
				rivals[spell(name)] = append(rivals[spell(name)], key)
			}
		}
		for name, keys := range rivals {
			if len(keys) == 1 && Valid(name) && !slices.Contains(taken, name) {
				names[keys[0]], taken = name, append(slices.Clip(taken), name)
			}
		}
	}
	for _, key := range canon.Keys(wanted) {
		for digest := key; names[key] == ""; {
			digest = canon.Digest("tool-name", digest)
			if name := fmt.Sprintf("%.*s_%s", stem, clean(wanted[key]), digest[len(digest)-6:]); !slices.Contains(taken, name) {
				names[key], taken = name, append(slices.Clip(taken), name)
			}
		}
	}
	return names
}

func clean(name string) string {
	name = foreign.ReplaceAllString(name, "_")
	if !shape.MatchString(name) || strings.HasPrefix(name+"_", Ours) {
		return "tool_" + name
	}
	return name
}
