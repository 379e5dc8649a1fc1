// Package packs holds contracts for well-known systems, as data.
package packs

import "embed"

// MCP has a file for each MCP server that doorsill import mcp recognises. Its format is in docs/packs.md.
//
//go:embed mcp/*.yaml
var MCP embed.FS
