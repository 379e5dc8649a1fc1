package review

import (
	"context"
	"slices"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/engine"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/store"
)

// maxMetersPerBudget is how many of a budget's meters an overview has.
const maxMetersPerBudget = 8

// Overview is the state of the whole.
type Overview struct {
	// Open counts the intents in each open state.
	Open map[api.State]int64
	// Bars count the decisions in equal spans of time, oldest first. The last is under way.
	Bars    []Bar
	Budgets []BudgetUsage
	Rollout api.Rollout
}

// Bar is the decisions of one span.
type Bar struct {
	From   time.Time
	Counts map[api.Verdict]int64
}

// Overview gives it to one who may read everything. Each must be a multiple of five minutes.
func (d *Service) Overview(ctx context.Context, p api.Person, bars int, each time.Duration) (o Overview, err error) {
	if err := kernel.Authorize(p, kernel.PermReadAll, kernel.Resource{}); err != nil {
		return o, err
	}
	err = d.store.Read(ctx, func(tx *store.Tx) error {
		o.Open, o.Budgets, o.Rollout = map[api.State]int64{}, d.budgetUsage(tx), tx.Rollout()
		for _, state := range slices.DeleteFunc(api.States(), func(s api.State) bool { return !s.Open() }) {
			o.Open[state], _ = tx.StateStats(state)
		}
		start := tx.Now().Truncate(each).Add(-time.Duration(bars-1) * each)
		for n := range bars {
			o.Bars = append(o.Bars, Bar{start.Add(time.Duration(n) * each), map[api.Verdict]int64{}})
		}
		for key, count := range tx.DecisionCounts(start) {
			o.Bars[min(int(key.From.Sub(start)/each), bars-1)].Counts[key.Verdict] += count
		}
		return nil
	})
	return o, err
}

func (d *Service) budgetUsage(tx *store.Tx) (all []BudgetUsage) {
	current, seen := d.releases.Active(), map[string]bool{}
	for _, name := range canon.Keys(current.Actions) {
		for _, budget := range current.Actions[name].Policy.Budgets {
			if seen[budget.Name] {
				continue
			}
			seen[budget.Name] = true
			meters := tx.Meters(budget, maxMetersPerBudget)
			if meters == nil {
				meters = []store.Meter{{}}
			}
			for _, m := range meters {
				charge := budget.Allowance(m.Name, m.Currency)
				charge.Holder = meterHolder(tx, current, m)
				all = append(all, BudgetUsage{charge, tx.MeterUsage(charge)})
			}
		}
	}
	return all
}

// meterHolder asks the last intent that was charged, since a meter's name is a digest.
func meterHolder(tx *store.Tx, current *release.Release, m store.Meter) string {
	if i := tx.Intent(m.Holder); i != nil {
		for _, charge := range i.BudgetCharges(current.Actions[i.Terms.Action]) {
			if tx.MeterName(charge.Meter) == m.Name {
				return charge.Holder
			}
		}
	}
	return ""
}

// ConnectorStatus is how one connector fares.
type ConnectorStatus struct {
	*release.Connector
	// Calls are this replica's latest.
	Calls engine.Calls
	Halt  *api.Halt
}

// Connectors gives them all, to one who may read everything.
func (d *Service) Connectors(ctx context.Context, p api.Person) (all []ConnectorStatus, err error) {
	if err := kernel.Authorize(p, kernel.PermReadAll, kernel.Resource{}); err != nil {
		return nil, err
	}
	halts, err := d.engine.Halts(ctx)
	connectors := d.releases.Snapshot().Connectors()
	for _, name := range canon.Keys(connectors) {
		c := ConnectorStatus{Connector: connectors[name], Calls: d.engine.RecentCalls(name)}
		if n := slices.IndexFunc(halts.Halts, func(h api.Halt) bool { return h.Connector == name }); n >= 0 {
			c.Halt = &halts.Halts[n]
		}
		all = append(all, c)
	}
	return all, err
}

// GrantNode is a grant with those that narrow it.
type GrantNode struct {
	api.Grant
	Children []*GrantNode
	// Live says that it is neither revoked nor expired, and Revocable that this person may end it.
	Live, Revocable bool
}

// Grants is one page of the grants that a person may read, as trees, and the cursor of the next.
// Each grant comes with its ancestors. The newest trees are first.
func (d *Service) Grants(ctx context.Context, p api.Person, liveOnly bool, cursor int64) (roots []*GrantNode, next int64, err error) {
	err = d.store.Read(ctx, func(tx *store.Tx) error {
		var grants []*kernel.Grant
		grants, next = tx.Grants(liveOnly, cursor, 4*PageSize)
		branches := map[string]*GrantNode{}
		var grow func(*kernel.Grant) *GrantNode
		grow = func(g *kernel.Grant) *GrantNode {
			if branches[g.ID] != nil {
				return branches[g.ID]
			}
			b := &GrantNode{Grant: g.Grant, Live: g.CheckActive(tx.Now()) == nil}
			branches[g.ID], b.Revocable = b, b.Live && kernel.Can(p, kernel.PermRevokeGrant, kernel.OwnedBy(g.Requestor))
			siblings := &roots
			if len(g.Ancestors) > 0 {
				siblings = &grow(tx.Grant(g.Ancestors[0].Grant)).Children
			}
			*siblings = append(*siblings, b)
			return b
		}
		for _, g := range grants {
			if kernel.Can(p, kernel.PermReadGrant, kernel.OwnedBy(g.Requestor)) {
				grow(g)
			}
		}
		return nil
	})
	return roots, next, err
}
