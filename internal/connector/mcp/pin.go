package mcp

import (
	"maps"

	"github.com/doorsill/doorsill/internal/base/canon"
)

// Schemas has the JSON Schema functions that pins depend on. They belong to the package release/schema, which a
// connector may not import, so [New] is given them. Both are required.
type Schemas struct {
	// SortSets returns a copy of a schema in which the lists whose order has no meaning are sorted.
	SortSets func(schema canon.Object) canon.Object
	// Defaults describes each default value that a tool's schema declares for an optional field.
	Defaults func(schema any) []string
}

// Tool is a tool as a server defines it.
type Tool struct {
	// Definition has every field that is shown to a model or a reviewer.
	Definition canon.Object `json:"definition"`
	// Pin is the digest of the definition with its unordered lists sorted, since some servers reorder those at each
	// start.
	Pin string `json:"pin"`
	// ListedPin is the digest of the definition without sorting. Version 0.1.0 wrote this pin into users' files.
	ListedPin string `json:"listed_pin,omitempty"`
}

// Matches reports whether pin identifies this definition.
func (t Tool) Matches(pin string) bool { return pin != "" && (pin == t.Pin || pin == t.ListedPin) }

// digests lists everything that a contract may be pinned to: the definition, and each default that the tool applies
// itself.
func (t Tool) digests(schemas Schemas) []any {
	all := []any{t.Pin, t.ListedPin}
	for _, declared := range schemas.Defaults(t.Definition["inputSchema"]) {
		all = append(all, declared)
	}
	return canon.Set(all)
}

// parseTool builds a definition from a fixed list of fields, and drops empty values and default hints. That keeps a pin
// valid when a server changes only how it writes the same definition.
func parseTool(listed canon.Object, schemas Schemas) Tool {
	definition := pick(listed, "name", "title", "description", "inputSchema", "outputSchema")
	hints := pick(asObject(listed["annotations"]), "title", "readOnlyHint", "idempotentHint", "destructiveHint", "openWorldHint")
	defaults := map[string]bool{"readOnlyHint": false, "idempotentHint": false, "destructiveHint": true, "openWorldHint": true}
	for hint, byDefault := range defaults {
		if hints[hint] == byDefault {
			delete(hints, hint)
		}
	}
	if len(hints) > 0 {
		definition["annotations"] = hints
	}
	sorted := maps.Clone(definition)
	for _, field := range []string{"inputSchema", "outputSchema"} {
		if schema, is := definition[field].(canon.Object); is {
			sorted[field] = schemas.SortSets(schema)
		}
	}
	return Tool{definition, canon.Digest("mcp-tool", sorted), canon.Digest("mcp-tool", definition)}
}
