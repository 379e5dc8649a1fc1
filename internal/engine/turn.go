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

// retryAfter is how long after its last failure a connector that is down has its actions withheld. Only a call can show that it is back.
const retryAfter = 30 * time.Second

// OpenTurn gives what a grant is offered in a run's next turn, once that is on record.
func (a Admitter) OpenTurn(ctx context.Context, grant *kernel.Grant, name string, asked api.NewTurn) (t api.Turn, err error) {
	err = a.Holding(ctx, func(g *active.Governing) error {
		r := g.For(grant.Requestor)
		whole := a.catalogue(ctx, r, grant)
		o := kernel.Opening{NewTurn: asked, Release: r, Grant: grant, Name: name, Unfit: map[string]api.Reason{}}
		for _, w := range whole.Withheld {
			o.Unfit[w.Name], whole.Actions = w.Reason, append(whole.Actions, w.Action)
		}
		o.Down = slices.DeleteFunc(canon.Keys(r.Connectors), func(name string) bool {
			calls := a.Health.Of(name)
			return !calls.Down() || time.Since(calls[len(calls)-1].At) > retryAfter
		})
		wants := o.Wants()
		return a.writeInTurn(ctx, func(tx *store.Tx) error {
			run, turn, event, withheld, err := o.Open(tx.Facts(wants))
			if err = cmp.Or(g.Holds(tx), err); err != nil {
				return err
			}
			tx.PutRun(run)
			tx.AddTurn(run.ID, turn)
			tx.Record(event)
			t = api.Turn{Run: run.ID, Number: turn.Number, Digest: turn.Digest, Catalogue: narrowed(whole, withheld)}
			return nil
		})
	})
	return t, err
}

func narrowed(whole api.Catalogue, withheld map[string]api.Reason) api.Catalogue {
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
