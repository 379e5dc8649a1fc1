package command

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/doorsill/doorsill/internal/base/yamlfile"
)

// The excluded files hold credentials, or the policy that governs the agent, so a program sees them only if the
// settings include them.
var (
	excludedByDefault = []string{".env", ".env.*", "doorsill.yaml"}
	includedByDefault = []string{".env.example", ".env.sample", ".env.template"}
)

// readExclude returns the patterns to exclude, and the patterns that start with "!", which override a default
// exclusion.
func readExclude(n *yamlfile.Node) (exclude, include []string) {
	for _, item := range n.OmitEmpty().Set() {
		pattern, negated := strings.CutPrefix(item.Text(), "!")
		if _, err := path.Match(pattern, ""); err != nil || strings.Contains(pattern, "**") {
			item.Errorf("must be a name or a path, in which * matches within one name, as in *.pyc or /build")
		}
		if !negated {
			exclude = append(exclude, path.Clean(pattern))
			continue
		}
		if !matchesAny(excludedByDefault, pattern) {
			item.Errorf("a pattern with ! can only include a file that is excluded by default: %s", strings.Join(excludedByDefault, ", "))
		}
		include = append(include, path.Clean(pattern))
	}
	return exclude, include
}

// excluded reports whether a path is hidden from programs. Our own data always is, and so is .git, whose hooks and
// config would run outside the sandbox.
func (w workspace) excluded(name string) bool {
	base := strings.ToLower(path.Base(name))
	if base == ".git" || strings.HasPrefix(base, ".doorsill") || matchesAny(w.exclude, name) {
		return true
	}
	return matchesAny(excludedByDefault, base) && !matchesAny(includedByDefault, base) && !matchesAny(w.include, name)
}

// matchesAny reports whether a path matches any pattern. A pattern with a slash is matched against the whole path, and
// any other against its last element.
func matchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		subject := path.Base(name)
		if strings.Contains(pattern, "/") {
			pattern, subject = strings.TrimPrefix(pattern, "/"), name
		}
		matches, _ := path.Match(pattern, subject)
		return matches
	})
}

// checkNoDataFolder rejects a tree that contains a server's data folder, which has its admin token and signing key.
func (t *tree) checkNoDataFolder() error {
	for _, name := range t.names {
		dir := path.Dir(name)
		if path.Base(name) == "admin.token" && t.entries[path.Join(dir, "server.lock")].isFile() {
			return fmt.Errorf("%q is a Doorsill data folder; move it out of the workspace, or list it under exclude", dir)
		}
	}
	return nil
}
