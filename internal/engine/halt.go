package engine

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
func (e *Engine) Halts(ctx context.Context) (api.Halts, error) {
	halts, err := store.Get(ctx, e.store, (*store.ReadTx).Halts)
	return api.Halts{Halts: halts}, err
}

// Halt stops sending through one connector, or through all. After it returns, nothing that it covers
// passes the gate on any replica.
func (e *Engine) Halt(ctx context.Context, by api.Person, r api.HaltRequest) (api.Halts, error) {
	return e.changeHalts(ctx, by, kernel.PermHalt, func(tx *store.WriteTx) error {
		name := cmp.Or(r.Connector, api.Everything)
		connectors := e.releases.Snapshot().Connectors()
		if name != api.Everything && connectors[name] == nil {
			return kernel.Invalidf("there is no connector %.60q; %s", name, yamlfile.Suggest(name, canon.Keys(connectors)))
		}
		RecordHalt(tx, api.Halt{Connector: name, By: by.ID, At: tx.Now(), Note: r.Note})
		return nil
	})
}

// RecordHalt stores a halt and its event. The transaction must be exclusive.
func RecordHalt(tx *store.WriteTx, h api.Halt) {
	tx.PutHalt(h)
	tx.Record(haltEvent(evidence.SendingHalted, h.Connector, h.By, h.Note))
}

func haltEvent(kind evidence.Type, connector, by, note string) kernel.Event {
	return kernel.Event{Type: kind, Subject: connector, Data: canon.Object{"by": by}, Content: canon.Object{"note": note}}
}

// Resume lifts one halt. Lifting the halt on everything leaves those on single connectors in force.
func (e *Engine) Resume(ctx context.Context, by api.Person, r api.HaltRequest) (api.Halts, error) {
	return e.changeHalts(ctx, by, kernel.PermResume, func(tx *store.WriteTx) error {
		name := cmp.Or(r.Connector, api.Everything)
		halts, err := tx.Halts()
		if err != nil {
			return err
		}
		n := slices.IndexFunc(halts, func(h api.Halt) bool { return h.Connector == name })
		switch {
		case n < 0 && name == api.Everything:
			return nil
		case n < 0:
			return kernel.Conflictf("there is no halt on the connector %.60q alone", name)
		case !r.At.IsZero() && !halts[n].At.Equal(r.At):
			return kernel.Conflictf("sending has been halted again since you looked; read why before you resume")
		}
		tx.DeleteHalt(name)
		if name == api.Everything {
			tx.CloseLoss() // the halt may be the one that follows lost history
		}
		tx.RequeueAll()
		tx.Record(haltEvent(evidence.SendingResumed, name, by.ID, r.Note))
		return nil
	})
}

// changeHalts checks the person's permission, commits the change, and returns the halts in force.
func (e *Engine) changeHalts(
	ctx context.Context, by api.Person, permission kernel.Permission, change func(*store.WriteTx) error,
) (all api.Halts, err error) {
	if err := e.store.RequirePermission(ctx, by, permission); err != nil {
		return all, err
	}
	err = e.store.WriteExclusive(ctx, func(tx *store.WriteTx) (err error) {
		if err := change(tx); err != nil {
			return err
		}
		all.Halts, err = tx.Halts()
		return err
	})
	return all, err
}
