package engine

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/engine/active"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/store"
)

// withholdDownFor is how long after its last failure a connector that is down has its actions withheld. Only a call can show that it is back.
const withholdDownFor = 30 * time.Second

// OpenTurn gives what a grant is offered in a run's next turn, once that is on record.
func (a Engine) OpenTurn(ctx context.Context, grant *kernel.Grant, name string, asked api.NewTurn) (t api.Turn, err error) {
	err = a.WithSnapshot(ctx, func(g *active.Snapshot) error {
		r := g.ForRequestor(grant.Requestor)
		whole := a.checkedCatalogue(ctx, r, grant)
		o := kernel.TurnRequest{NewTurn: asked, Release: r, Grant: grant, Name: name, Unpinned: map[string]api.Reason{}}
		for _, w := range whole.Withheld {
			o.Unpinned[w.Name], whole.Actions = w.Reason, append(whole.Actions, w.Action)
		}
		o.Down = slices.DeleteFunc(canon.Keys(r.Connectors), func(name string) bool {
			calls := a.Health.Recent(name)
			return !calls.IsDown() || time.Since(calls[len(calls)-1].At) > withholdDownFor
		})
		wants := o.FactQuery()
		return a.writeWithSlot(ctx, func(tx *store.Tx) error {
			run, turn, event, withheld, err := o.Open(tx.Facts(wants))
			if err = cmp.Or(g.CheckCurrent(tx), err); err != nil {
				return err
			}
			tx.PutRun(run)
			tx.AddTurn(run.ID, turn)
			tx.Record(event)
			t = api.Turn{Run: run.ID, Number: turn.Number, Digest: turn.Digest, Catalogue: withholdActions(whole, withheld)}
			return nil
		})
	})
	return t, err
}

func withholdActions(whole api.Catalogue, withheld map[string]api.Reason) api.Catalogue {
	c := whole
	c.Actions, c.Withheld = []api.Action{}, nil
	for _, action := range whole.Actions {
		if why, is := withheld[action.Name]; is {
			c.Withheld = append(c.Withheld, api.Withheld{Action: action, Reason: why})
		} else {
			c.Actions = append(c.Actions, action)
		}
	}
	return c
}
