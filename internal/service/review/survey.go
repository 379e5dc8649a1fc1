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
	err = d.store.Read(ctx, func(tx *store.ReadTx) (err error) {
		o.Budgets, err = d.budgetUsage(tx)
		if err != nil {
			return err
		}
		o.Rollout, err = tx.Rollout()
		if err != nil {
			return err
		}
		o.Open = map[api.State]int64{}
		for _, state := range slices.DeleteFunc(api.States(), func(s api.State) bool { return !s.Open() }) {
			o.Open[state], _, err = tx.StateStats(state)
			if err != nil {
				return err
			}
		}
		start := tx.Now().Truncate(each).Add(-time.Duration(bars-1) * each)
		for n := range bars {
			o.Bars = append(o.Bars, Bar{start.Add(time.Duration(n) * each), map[api.Verdict]int64{}})
		}
		counts, err := tx.DecisionCounts(start)
		if err != nil {
			return err
		}
		for key, count := range counts {
			o.Bars[min(int(key.From.Sub(start)/each), bars-1)].Counts[key.Verdict] += count
		}
		return nil
	})
	return o, err
}

func (d *Service) budgetUsage(tx *store.ReadTx) (all []BudgetUsage, err error) {
	current, seen := d.releases.Active(), map[string]bool{}
	for _, name := range canon.Keys(current.Actions) {
		for _, budget := range current.Actions[name].Policy.Budgets {
			if seen[budget.Name] {
				continue
			}
			seen[budget.Name] = true
			meters, err := tx.Meters(budget, maxMetersPerBudget)
			if err != nil {
				return nil, err
			}
			if meters == nil {
				meters = []store.Meter{{}}
			}
			for _, m := range meters {
				charge := budget.Allowance(m.Name, m.Currency)
				charge.Holder, err = meterHolder(tx, current, m)
				if err != nil {
					return nil, err
				}
				used, err := tx.MeterUsage(charge)
				if err != nil {
					return nil, err
				}
				all = append(all, BudgetUsage{charge, used})
			}
		}
	}
	return all, nil
}

// meterHolder asks the last intent that was charged, since a meter's name is a digest.
func meterHolder(tx *store.ReadTx, current *release.Release, m store.Meter) (string, error) {
	i, err := tx.Intent(m.Holder)
	if err != nil || i == nil {
		return "", err
	}
	for _, charge := range i.BudgetCharges(current.Actions[i.Terms.Action]) {
		if tx.MeterName(charge.Meter) == m.Name {
			return charge.Holder, nil
		}
	}
	return "", nil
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
	err = d.store.Read(ctx, func(tx *store.ReadTx) (err error) {
		var grants []*kernel.Grant
		grants, next, err = tx.Grants(liveOnly, cursor, 4*PageSize)
		if err != nil {
			return err
		}
		branches := map[string]*GrantNode{}
		var grow func(*kernel.Grant) error
		grow = func(g *kernel.Grant) error {
			if branches[g.ID] != nil {
				return nil
			}
			b := &GrantNode{Grant: g.Grant, Live: g.CheckActive(tx.Now()) == nil}
			branches[g.ID], b.Revocable = b, b.Live && kernel.Can(p, kernel.PermRevokeGrant, kernel.OwnedBy(g.Requestor))
			siblings := &roots
			if len(g.Ancestors) > 0 {
				parent, err := tx.Grant(g.Ancestors[0].Grant)
				if err != nil {
					return err
				}
				if err := grow(parent); err != nil {
					return err
				}
				siblings = &branches[parent.ID].Children
			}
			*siblings = append(*siblings, b)
			return nil
		}
		for _, g := range grants {
			if kernel.Can(p, kernel.PermReadGrant, kernel.OwnedBy(g.Requestor)) {
				if err := grow(g); err != nil {
					return err
				}
			}
		}
		return nil
	})
	return roots, next, err
}
