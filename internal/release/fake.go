package release

import (
	"maps"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/connector"
)

// WithFakeConnectors returns a copy of the release whose connectors are replaced by fakes, so that it cannot reach a
// real system. Copies with different addresses have different destinations.
func (r *Release) WithFakeConnectors(address string, newFake func(*Connector) connector.Connector) *Release {
	copied := *r
	copied.Actions, copied.Connectors = map[string]*Action{}, map[string]*Connector{}
	copied.Notify = nil
	copied.Passkeys = maps.Clone(r.Passkeys)
	for name, c := range r.Connectors {
		copied.Connectors[name] = &Connector{
			Name: name, Kind: c.Kind, Timeout: c.Timeout,
			Destination: canon.Digest("destination", []any{address, name}), Address: address,
			Limits: Limits{Concurrency: c.Limits.Concurrency, Queue: c.Limits.Queue}, Transport: newFake(c),
		}
	}
	for _, action := range r.Actions {
		copied.add(action.Contract, action.Policy)
	}
	return &copied
}
