package active

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/engine/outbound"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/release/contract"
)

// RunReadback makes the reads of an intent's readback, which begins no earlier than now. After settles_within,
// the kernel takes absent as proof that the effect cannot come. If a connector knows better, the finding is unavailable.
func (d *Releases) RunReadback(ctx context.Context, i *kernel.Intent, under *release.Action, answer canon.Object, now time.Time) contract.ReadbackResult {
	call := d.Caller(ctx, under, i.Terms.Destinations)
	unconfirmed := d.confirmAbsence(i, under, call, now) // first, or the effect could arrive between the two
	sighting := outbound.Run(under.ReadBack(i.Vars(under.Contract, now), answer), call).Result()
	if unconfirmed != nil && sighting.Finding == contract.Absent {
		sighting.Finding, sighting.Detail = contract.Unavailable, "nothing was found, but "+unconfirmed.Error()
	}
	return sighting
}

// confirmAbsence asks the connector that made the send, and each that reads it back.
func (d *Releases) confirmAbsence(i *kernel.Intent, under *release.Action, call outbound.Caller, now time.Time) error {
	settled, known := i.SettleTime()
	if !known || settled.IsZero() || now.Before(settled) {
		return nil
	}
	for _, name := range canon.Distinct([]string{i.Connector()}, under.ReadbackConnectors()) {
		c := d.FindConnector(under, name, i.Terms.Destinations[name])
		if c == nil {
			return errors.New("the connector " + name + " no longer reaches the system that this intent was made for")
		}
		if name == i.Connector() && now.Before(settled.Add(c.MinSettle-i.Terms.Recovery.SettlesWithin)) {
			return fmt.Errorf("a call of the connector %s can arrive for %s after its deadline", name, c.MinSettle)
		}
		if c.ConfirmAbsence == nil {
			continue
		}
		err := c.ConfirmAbsence(i.ID, func(request canon.Object) connector.Outcome { return call(name, request) })
		if err != nil {
			return fmt.Errorf("at the connector %s, %w", name, err)
		}
	}
	return nil
}
