// Package packs embeds ready-made contracts for well-known systems. [All] lists the packs that a release can use, and
// [MCP] holds those that are applied when an MCP server is imported.
package packs

import (
	"embed"
	"io/fs"
	"path"
	"strings"
)

// MCP has a file for each MCP server that doorsill import mcp recognises. Its format is in docs/packs/mcp.md.
//
//go:embed mcp/*.yaml
var MCP embed.FS

//go:embed */v*.yaml
var versions embed.FS

// Pack is one version of a system's contracts, which a release can use. Once released, it keeps its
// actions, their arguments, identities and resources. Safety fixes are made in place; see [Fixed].
type Pack struct {
	// ID is the name and the version, as in gitea@1.
	ID   string `json:"pack"`
	Name string `json:"-"`
	// About is the comment on the file's first line.
	About string `json:"about"`
	// Text is a release with no policy. Its one connector has the pack's name, which is also the prefix of each
	// action's name.
	Text []byte `json:"-"`
}

// All returns every pack, sorted by name and then by version.
func All() (all []Pack) {
	files, _ := fs.Glob(versions, "*/v*.yaml")
	for _, file := range files {
		text, _ := versions.ReadFile(file)
		about, _, _ := strings.Cut(string(text), "\n")
		name := path.Dir(file)
		all = append(all, Pack{name + "@" + strings.TrimSuffix(path.Base(file)[1:], ".yaml"), name, strings.TrimSpace(strings.TrimPrefix(about, "#")), text})
	}
	return all
}
