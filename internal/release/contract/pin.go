package contract

import (
	"fmt"
	"slices"
	"strings"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/connector"
)

// Pin ties a call to the definition that its tool had when the contract was reviewed.
//
// Digest is usually the digest of that definition. It may also be an entry of [schema.Defaults]: a default that the
// contract leaves to the tool, and that the tool must therefore still declare.
type Pin struct{ Connector, Name, Digest string }

func (c compiler) compilePin(n *yamlfile.Node, of call) {
	if of.kind.Pin == nil {
		return
	}
	name, digest := of.kind.Pin(n)
	if digest == "" {
		return
	}
	c.Pins = append(c.Pins, Pin{of.connector, name, digest})
	if n.Key == "execute" {
		for _, left := range c.Input.ToolDefaults {
			c.Pins = append(c.Pins, Pin{of.connector, name, left})
		}
	}
	slices.SortFunc(c.Pins, func(a, b Pin) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
	c.Pins = slices.Compact(c.Pins)
}

// Definitions maps the name of a connector to its target's tools, and each tool to the digests that match it.
type Definitions map[string]canon.Object

// DefinitionsReader is the [Reader] for the current definitions of pinned tools.
type DefinitionsReader struct {
	todo  []*Call
	call  *Call
	known Definitions
	err   error
}

// ReadDefinitions returns the reader that asks each connector of these pins once. Unless fresh is
// set, a connector may answer from its cache.
func ReadDefinitions(pins []Pin, fresh bool) *DefinitionsReader {
	names := map[string][]any{}
	for _, pin := range pins {
		names[pin.Connector] = append(names[pin.Connector], pin.Name)
	}
	r := &DefinitionsReader{known: Definitions{}}
	for _, name := range canon.Keys(names) {
		r.todo = append(r.todo, &Call{Connector: name, Request: connector.DefinitionsRequest(names[name], fresh)})
	}
	return r
}

// Next implements [Reader].
func (r *DefinitionsReader) Next() *Call {
	if r.call != nil {
		outcome := r.call.Outcome
		digests, isObject := outcome.Result["body"].(canon.Object)
		if !isObject || outcome.Result["ok"] != true {
			r.err = fmt.Errorf("the connector %s cannot list its target's tools: %s", r.call.Connector, outcome.Message())
			return nil
		}
		r.known[r.call.Connector] = digests
	}
	if len(r.todo) == 0 {
		return nil
	}
	r.call, r.todo = r.todo[0], r.todo[1:]
	return r.call
}

// Result returns the definitions. With an error, it has those that were read before the failure.
func (r *DefinitionsReader) Result() (Definitions, error) { return r.known, r.err }

// PinMismatch describes a pin that no longer matches its tool, or returns "". Connectors that are missing from known
// are not checked.
func (c *Contract) PinMismatch(known Definitions) string {
	var defaultMismatch string
	for _, pin := range c.Pins {
		switch digests := known[pin.Connector]; {
		case digests == nil || slices.Contains(canon.List(digests[pin.Name]), any(pin.Digest)):
		case digests[pin.Name] == nil:
			return fmt.Sprintf("%s no longer offers the tool %s", pin.Connector, pin.Name)
		case slices.Contains(c.Input.ToolDefaults, pin.Digest):
			defaultMismatch = fmt.Sprintf("the tool %s does not declare the %.200s; list that argument under required "+
				"in the input of %s to have it filled in, or remove the default", pin.Name, pin.Digest, c.Name)
		default:
			return fmt.Sprintf("%s has changed its tool %s since that was reviewed; "+
				"a person must accept the change with `doorsill import mcp --name %[1]s`", pin.Connector, pin.Name)
		}
	}
	return defaultMismatch
}
