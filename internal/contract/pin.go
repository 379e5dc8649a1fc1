package contract

import (
	"fmt"
	"slices"
	"strings"

	"github.com/doorsill/doorsill/internal/canon"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/source"
)

// Pin ties a call to the definition that its target gave of it when it was reviewed.
type Pin struct{ Connector, Name, Digest string }

func (c compiler) compilePin(n *source.Node, of call) {
	if of.kind.Pin == nil {
		return
	}
	pin := Pin{Connector: of.connector}
	if pin.Name, pin.Digest = of.kind.Pin(n); pin.Digest != "" && !slices.Contains(c.Pins, pin) {
		c.Pins = append(c.Pins, pin)
		slices.SortFunc(c.Pins, func(a, b Pin) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
	}
}

// Definitions has, for each connector that was asked, the digest of each name that its target defines.
type Definitions map[string]canon.Object

// Define asks the connectors of some pins, each once. Unless it asks for fresh ones, a recent answer will do.
func Define(pins []Pin, fresh bool, call Caller) (Definitions, error) {
	names, known := map[string][]any{}, Definitions{}
	for _, pin := range pins {
		names[pin.Connector] = append(names[pin.Connector], pin.Name)
	}
	for _, name := range canon.Keys(names) {
		outcome := call(name, connector.Define(names[name], fresh))
		digests, is := outcome.Result["body"].(canon.Object)
		if !is || outcome.Result["ok"] != true {
			return known, fmt.Errorf("the connector %s cannot say what its target offers: %s", name, outcome.Words())
		}
		known[name] = digests
	}
	return known, nil
}

// Unpinned says which pin no longer holds, as far as the definitions tell, or nothing.
func (c *Contract) Unpinned(known Definitions) string {
	for _, pin := range c.Pins {
		switch digests := known[pin.Connector]; {
		case digests == nil || digests[pin.Name] == pin.Digest:
		case digests[pin.Name] == nil:
			return fmt.Sprintf("%s no longer offers the tool %s", pin.Connector, pin.Name)
		default:
			return fmt.Sprintf("%s has changed its tool %s since that was reviewed; a person must accept the change with `doorsill import mcp --name %[1]s`", pin.Connector, pin.Name)
		}
	}
	return ""
}
