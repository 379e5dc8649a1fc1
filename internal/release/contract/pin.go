package contract

import (
	"fmt"
	"slices"
	"strings"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/connector"
)

// Pin ties a call to the definition that its target gave of it when it was reviewed.
// The Digest may also be one of [input.Defaults], which the tool must declare because the contract leaves it to the tool.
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

// Definitions has, for each connector that was asked, the digests that match each name that its target defines.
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
			r.err = fmt.Errorf("the connector %s cannot say what its target offers: %s", r.call.Connector, outcome.Message())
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

// PinMismatch says which pin no longer holds, as far as the definitions tell, or nothing.
func (c *Contract) PinMismatch(known Definitions) string {
	var ownDefault string
	for _, pin := range c.Pins {
		switch digests := known[pin.Connector]; {
		case digests == nil || slices.Contains(canon.List(digests[pin.Name]), any(pin.Digest)):
		case digests[pin.Name] == nil:
			return fmt.Sprintf("%s no longer offers the tool %s", pin.Connector, pin.Name)
		case slices.Contains(c.Input.ToolDefaults, pin.Digest):
			ownDefault = fmt.Sprintf("the tool %s does not declare the %.200s; list that argument under required in the input of %s to have it filled in, or remove the default", pin.Name, pin.Digest, c.Name)
		default:
			return fmt.Sprintf("%s has changed its tool %s since that was reviewed; a person must accept the change with `doorsill import mcp --name %[1]s`", pin.Connector, pin.Name)
		}
	}
	return ownDefault
}
