package review

import (
	"context"
	"slices"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/engine/health"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/store"
)

// metersShown is how many of a budget's meters an overview has.
const metersShown = 8

// Overview is the state of the whole.
type Overview struct {
	// Open counts the intents in each open state.
	Open map[api.State]int64
	// Bars count the decisions in equal spans of time, oldest first. The last is under way.
	Bars    []Bar
	Budgets []Allowance
	Rollout api.Rollout
}

// Bar is the decisions of one span.
type Bar struct {
	From   time.Time
	Counts map[api.Verdict]int64
}

// Overview gives it to one who may read everything. Each must be a multiple of five minutes.
func (d Desk) Overview(ctx context.Context, p api.Person, bars int, each time.Duration) (o Overview, err error) {
	if err := kernel.Audits(p); err != nil {
		return o, err
	}
	err = d.Store.View(ctx, func(tx *store.Tx) error {
		o.Open, o.Budgets, o.Rollout = map[api.State]int64{}, d.budgets(tx), tx.Rollout()
		for _, state := range slices.DeleteFunc(api.States(), func(s api.State) bool { return !s.Open() }) {
			o.Open[state], _ = tx.Standing(state)
		}
		start := tx.Now().Truncate(each).Add(-time.Duration(bars-1) * each)
		for n := range bars {
			o.Bars = append(o.Bars, Bar{start.Add(time.Duration(n) * each), map[api.Verdict]int64{}})
		}
		for key, count := range tx.Tallies(start) {
			o.Bars[min(int(key.From.Sub(start)/each), bars-1)].Counts[key.Verdict] += count
		}
		return nil
	})
	return o, err
}

func (d Desk) budgets(tx *store.Tx) (all []Allowance) {
	current, seen := d.Current(), map[string]bool{}
	for _, name := range canon.Keys(current.Actions) {
		for _, budget := range current.Actions[name].Policy.Budgets {
			if seen[budget.Name] {
				continue
			}
			seen[budget.Name] = true
			meters := tx.Meters(budget, metersShown)
			if meters == nil {
				meters = []store.Meter{{}}
			}
			for _, m := range meters {
				charge := budget.Allowance(m.Name, m.Currency)
				charge.Holder = holder(tx, current, m)
				all = append(all, Allowance{charge, tx.Used(charge)})
			}
		}
	}
	return all
}

// holder asks the last intent that was charged, since a meter's name is a digest.
func holder(tx *store.Tx, current *release.Release, m store.Meter) string {
	if i := tx.Intent(m.Holder); i != nil {
		for _, charge := range i.Allowances(current.Actions[i.Terms.Action]) {
			if tx.MeterName(charge.Meter) == m.Name {
				return charge.Holder
			}
		}
	}
	return ""
}

// Connector is how one connector fares.
type Connector struct {
	*release.Connector
	// Calls are this replica's latest.
	Calls health.Calls
	Halt  *api.Halt
}

// Connectors gives them all, to one who may read everything.
func (d Desk) Connectors(ctx context.Context, p api.Person) (all []Connector, err error) {
	if err := kernel.Audits(p); err != nil {
		return nil, err
	}
	halts, err := d.Halts(ctx)
	connectors := d.Governing().Connectors()
	for _, name := range canon.Keys(connectors) {
		c := Connector{Connector: connectors[name], Calls: d.Health.Of(name)}
		if n := slices.IndexFunc(halts.Halts, func(h api.Halt) bool { return h.Connector == name }); n >= 0 {
			c.Halt = &halts.Halts[n]
		}
		all = append(all, c)
	}
	return all, err
}

// Branch is a grant with those that narrow it.
type Branch struct {
	api.Grant
	Children []*Branch
	// Live says that it is neither revoked nor expired, and Revocable that this person may end it.
	Live, Revocable bool
}

// Grants is one page of the grants that a person may read, as trees, and the cursor of the next.
// Each grant comes with its ancestors. The newest trees are first.
func (d Desk) Grants(ctx context.Context, p api.Person, liveOnly bool, cursor int64) (roots []*Branch, next int64, err error) {
	err = d.Store.View(ctx, func(tx *store.Tx) error {
		var grants []*kernel.Grant
		grants, next = tx.Grants(liveOnly, cursor, 4*Page)
		branches := map[string]*Branch{}
		var grow func(*kernel.Grant) *Branch
		grow = func(g *kernel.Grant) *Branch {
			if branches[g.ID] != nil {
				return branches[g.ID]
			}
			b := &Branch{Grant: g.Grant, Live: g.Lapsed(tx.Now()) == nil}
			branches[g.ID], b.Revocable = b, b.Live && g.Revocable(p) == nil
			siblings := &roots
			if len(g.Ancestors) > 0 {
				siblings = &grow(tx.Grant(g.Ancestors[0].Grant)).Children
			}
			*siblings = append(*siblings, b)
			return b
		}
		for _, g := range grants {
			if g.Requestor == p.ID || kernel.Audits(p) == nil {
				grow(g)
			}
		}
		return nil
	})
	return roots, next, err
}
