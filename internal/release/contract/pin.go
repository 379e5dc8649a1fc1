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

// Define asks the connectors of some pins, each once. Unless it asks for fresh ones, a recent answer will do.
func Define(pins []Pin, fresh bool, call Caller) (Definitions, error) {
	names, known := map[string][]any{}, Definitions{}
	for _, pin := range pins {
		names[pin.Connector] = append(names[pin.Connector], pin.Name)
	}
	for _, name := range canon.Keys(names) {
		outcome := call(name, connector.DefinitionsRequest(names[name], fresh))
		digests, is := outcome.Result["body"].(canon.Object)
		if !is || outcome.Result["ok"] != true {
			return known, fmt.Errorf("the connector %s cannot say what its target offers: %s", name, outcome.Message())
		}
		known[name] = digests
	}
	return known, nil
}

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
