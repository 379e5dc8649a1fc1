package active

import (
	"cmp"
	"context"
	"slices"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/store"
)

// Halts lists the halts in force.
func (d *Releases) Halts(ctx context.Context) (all api.Halts, err error) {
	err = d.Store.Read(ctx, func(tx *store.Tx) error { all.Halts = tx.Halts(); return nil })
	return all, err
}

// Halt stops sending. Once it has returned, nothing more passes the gate on any replica.
func (d *Releases) Halt(ctx context.Context, by api.Person, r api.HaltRequest) (api.Halts, error) {
	return d.changeHalts(ctx, by, kernel.PermHalt, func(tx *store.Tx) error {
		name, connectors := cmp.Or(r.Connector, api.Everything), d.Snapshot().Connectors()
		if name != api.Everything && connectors[name] == nil {
			return kernel.Invalidf("there is no connector %.60q; %s", name, yamlfile.Suggest(name, canon.Keys(connectors)))
		}
		RecordHalt(tx, api.Halt{Connector: name, By: by.ID, At: tx.Now(), Note: r.Note})
		return nil
	})
}

// RecordHalt puts a halt in force, in an exclusive transaction.
func RecordHalt(tx *store.Tx, h api.Halt) {
	tx.PutHalt(h)
	tx.Record(kernel.Event{Type: evidence.SendingHalted, Subject: h.Connector, Data: canon.Object{"by": h.By}, Content: canon.Object{"note": h.Note}})
}

// Resume lifts one halt. Lifting the one on everything leaves those on single connectors.
func (d *Releases) Resume(ctx context.Context, by api.Person, r api.HaltRequest) (api.Halts, error) {
	return d.changeHalts(ctx, by, kernel.PermResume, func(tx *store.Tx) error {
		name := cmp.Or(r.Connector, api.Everything)
		if !slices.ContainsFunc(tx.Halts(), func(h api.Halt) bool { return h.Connector == name }) {
			if name == api.Everything {
				return nil
			}
			return kernel.Conflictf("there is no halt on the connector %.60q alone", name)
		}
		if !r.At.IsZero() && !slices.ContainsFunc(tx.Halts(), func(h api.Halt) bool { return h.Connector == name && h.At.Equal(r.At) }) {
			return kernel.Conflictf("sending has been halted again since you looked; read why before you resume")
		}
		tx.DeleteHalt(name)
		if name == api.Everything {
			tx.CloseLoss()
		}
		tx.RequeueAll()
		tx.Record(kernel.Event{Type: evidence.SendingResumed, Subject: name, Data: canon.Object{"by": by.ID}, Content: canon.Object{"note": r.Note}})
		return nil
	})
}

func (d *Releases) changeHalts(ctx context.Context, by api.Person, permission kernel.Permission, change func(*store.Tx) error) (all api.Halts, err error) {
	if err := d.Store.RequirePermission(ctx, by, permission); err != nil {
		return all, err
	}
	err = d.Store.WriteExclusive(ctx, func(tx *store.Tx) error {
		err := change(tx)
		all.Halts = tx.Halts()
		return err
	})
	return all, err
}
