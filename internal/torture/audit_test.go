package torture

import (
	"slices"
	"testing"

	"github.com/doorsill/doorsill/api"
)

// audit holds the final record, and all that the clients were ever told, against the ledger.
func audit(t *testing.T, record map[string]api.Intent, c *clients) {
	c.bank.mu.Lock()
	defer c.bank.mu.Unlock()
	payer, spent, previous := map[string]string{}, map[string]int{}, map[string]entry{}
	for _, e := range c.bank.ledger {
		if first, paid := payer[e.Invoice]; paid {
			t.Errorf("duplicate effect: %s was paid by %s, and again by %s: %+v", e.Invoice, first, e.Intent, record[e.Intent].Attempts)
		}
		if i, kept := record[e.Intent]; !kept {
			t.Errorf("lost intent: the ledger has %s and the record does not", e.Intent)
		} else if !i.State.Done() && i.State != api.Escalated {
			t.Errorf("false state: %s is in the ledger, and %s: %+v", i.ID, i.State, i.Attempts)
		}
		if spent[e.Team] += e.Pence; spent[e.Team] > teamBudget*100 {
			t.Errorf("budget exceeded: %s brought %s to %d pence", e.Intent, e.Team, spent[e.Team])
		}
		if e.Pence > approvalAbove*100 && !c.approved[e.Intent] {
			t.Errorf("no approval: %s paid %d pence", e.Intent, e.Pence)
		}
		if p := previous[e.Account]; p.committed.After(e.arrived) {
			t.Errorf("broken fence: %s and %s were at the bank together for %s", p.Intent, e.Intent, e.Account)
		}
		payer[e.Invoice], previous[e.Account] = e.Intent, e
	}
	for id, i := range record {
		if i.State.Done() && !c.bank.paid[id] {
			t.Errorf("false state: %s is %s, and not in the ledger", id, i.State)
		}
	}
	for id, states := range c.told {
		i, kept := record[id]
		switch {
		case !kept:
			t.Errorf("lost intent: replies called %s %v, and the record does not have it", id, states)
		case c.bank.paid[id] && slices.ContainsFunc(states, api.State.Void):
			t.Errorf("false state: replies called %s %v, and it is in the ledger", id, states)
		case slices.ContainsFunc(states, func(s api.State) bool { return !s.Open() && s != i.State }):
			t.Errorf("lost outcome: replies called %s %v, and it is now %s", id, states, i.State)
		}
	}
}

// tally counts the final states, the attempts, and those whose sender never reported.
func tally(record map[string]api.Intent) (states map[api.State]int, attempts, orphans int) {
	states = map[api.State]int{}
	for _, i := range record {
		states[i.State]++
		for _, a := range i.Attempts {
			if attempts++; a.Detail == "no report came by the deadline" {
				orphans++
			}
		}
	}
	return states, attempts, orphans
}
