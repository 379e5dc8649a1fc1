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

// maxMetersPerBudget limits how many of a budget's meters the overview shows.
const maxMetersPerBudget = 8

// Overview summarizes the whole deployment.
type Overview struct {
	// Open counts the intents in each open state.
	Open map[api.State]int64
	// Bars counts the decisions in equal intervals, oldest first. The last interval includes the present.
	Bars    []Bar
	Budgets []BudgetUsage
	Rollout api.Rollout
}

// Bar counts the decisions in one interval.
type Bar struct {
	From   time.Time
	Counts map[api.Verdict]int64
}

// Overview returns the overview with the given number of bars, each covering interval, which must be a multiple of
// five minutes. The person must have permission to read everything.
func (s *Service) Overview(ctx context.Context, p api.Person, bars int, interval time.Duration) (o Overview, err error) {
	if err := kernel.Authorize(p, kernel.PermReadAll, kernel.Resource{}); err != nil {
		return o, err
	}
	err = s.store.Read(ctx, func(tx *store.ReadTx) (err error) {
		o.Budgets, err = s.budgetUsage(tx)
		if err != nil {
			return err
		}
		o.Rollout, err = tx.Rollout()
		if err != nil {
			return err
		}
		o.Open = map[api.State]int64{}
		for _, state := range slices.DeleteFunc(api.States(), func(state api.State) bool { return !state.Open() }) {
			o.Open[state], _, err = tx.StateStats(state)
			if err != nil {
				return err
			}
		}
		start := tx.Now().Truncate(interval).Add(-time.Duration(bars-1) * interval)
		for n := range bars {
			o.Bars = append(o.Bars, Bar{start.Add(time.Duration(n) * interval), map[api.Verdict]int64{}})
		}
		counts, err := tx.DecisionCounts(start)
		if err != nil {
			return err
		}
		for key, count := range counts {
			o.Bars[min(int(key.From.Sub(start)/interval), bars-1)].Counts[key.Verdict] += count
		}
		return nil
	})
	return o, err
}

func (s *Service) budgetUsage(tx *store.ReadTx) (all []BudgetUsage, err error) {
	current, seen := s.releases.Active(), map[string]bool{}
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

// meterHolder returns whose spending a meter counts. A meter's name is a digest, so it looks at the last intent that
// was charged.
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

// ConnectorStatus is a connector with its health.
type ConnectorStatus struct {
	*release.Connector
	// Calls has this replica's latest calls.
	Calls engine.Calls
}

// Connectors returns the status of every connector. The person must have permission to read everything.
func (s *Service) Connectors(p api.Person) (all []ConnectorStatus, err error) {
	if err := kernel.Authorize(p, kernel.PermReadAll, kernel.Resource{}); err != nil {
		return nil, err
	}
	connectors := s.releases.Snapshot().Connectors()
	for _, name := range canon.Keys(connectors) {
		all = append(all, ConnectorStatus{Connector: connectors[name], Calls: s.engine.RecentCalls(name)})
	}
	return all, nil
}
