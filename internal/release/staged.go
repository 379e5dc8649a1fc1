package release

import (
	"maps"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/connector"
)

// WithFakeConnectors is the release with a stand-in for each connector, so that nothing it does can
// reach a live system. Two that are staged in different places have different destinations.
func (r *Release) WithFakeConnectors(place string, standIn func(*Connector) connector.Connector) *Release {
	staged := *r
	staged.Actions, staged.Connectors, staged.Notify, staged.Passkeys = map[string]*Action{}, map[string]*Connector{}, nil, maps.Clone(r.Passkeys)
	for name, c := range r.Connectors {
		staged.Connectors[name] = &Connector{
			Name: name, Kind: c.Kind, Timeout: c.Timeout, Destination: canon.Digest("destination", []any{place, name}), Address: place,
			Limits: Limits{Concurrency: c.Limits.Concurrency, Queue: c.Limits.Queue}, Transport: standIn(c),
		}
	}
	for _, action := range r.Actions {
		staged.add(action.Contract, action.Policy)
	}
	return &staged
}
