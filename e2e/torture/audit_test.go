package torture

import (
	"bytes"
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/evidence"
)

// audit checks the final record, and every reply that the clients received, against the bank's ledger.
func audit(t *testing.T, record map[string]api.Intent, c *clients, lost losses) {
	c.bank.mu.Lock()
	defer c.bank.mu.Unlock()
	payer, spent, previous := map[string]string{}, map[string]int{}, map[string]entry{}
	for _, e := range c.bank.ledger {
		if first, paid := payer[e.Invoice]; paid {
			t.Errorf("duplicate effect: %s was paid by %s, and again by %s: %+v", e.Invoice, first, e.Intent, record[e.Intent].Attempts)
		}
		if i, kept := record[e.Intent]; !kept && !lost.covers(e) {
			t.Errorf("lost intent: the ledger has %s and the record does not", e.Intent)
		} else if kept && !i.State.Done() && i.State != api.Escalated {
			t.Errorf("false state: %s is in the ledger, and %s: %+v", i.ID, i.State, i.Attempts)
		}
		if _, kept := record[e.Intent]; kept { // a budget cannot count what is forgotten
			spent[e.Team] += e.Pence
		}
		if spent[e.Team] > teamBudget*100 {
			t.Errorf("budget exceeded: %s brought %s to %d pence", e.Intent, e.Team, spent[e.Team])
		}
		if e.Pence > approvalAbove*100 && !slices.ContainsFunc(c.approved[e.Intent], lost.lastBefore(e).Before) {
			t.Errorf("no approval, or none since history was lost: %s paid %d pence", e.Intent, e.Pence)
		}
		if p := previous[e.Account]; p.committed.After(e.arrived) {
			t.Errorf("broken fence: %s and %s were at the bank together for %s", p.Intent, e.Intent, e.Account)
		}
		payer[e.Invoice], previous[e.Account] = e.Intent, e
	}
	for id, i := range record {
		if i.State.Done() && !c.bank.paid[id] && !c.isResolved(i) {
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
			attempts++
			if a.Detail == "no report came by the deadline" {
				orphans++
			}
		}
	}
	return states, attempts, orphans
}

// exportsAttempts reports whether an export has the right number of attempts. It may omit attempts that represent a
// send from lost history, because their requests are not known.
func exportsAttempts(exported int, i api.Intent) bool {
	recorded := slices.DeleteFunc(slices.Clone(i.Attempts), func(a api.Attempt) bool { return strings.Contains(a.Detail, "lost history") })
	return len(recorded) <= exported && exported <= len(i.Attempts)
}

// auditExport verifies the export, and checks what it alone says against the ledger. It returns the number of events.
func auditExport(ctx context.Context, o client.Operator, kept string, record map[string]api.Intent, c *clients, lost losses) int64 {
	t, entries := c.t, map[string][]evidence.Entry{}
	keys, err := o.VerifierKeys(ctx)
	must(t, err)
	key, err := evidence.ParseKey(keys.Keys[0])
	must(t, err)
	export, err := o.Export(ctx)
	must(t, err)
	defer export.Close()
	report, err := evidence.Verifier{Keys: []evidence.Key{key}, Kept: kept, Visit: func(entry evidence.Entry) error {
		e, err := evidence.ParseEvent(entry.Event)
		entries[e.Subject] = append(entries[e.Subject], entry)
		return err
	}}.Verify(export)
	if err != nil || !report.Complete {
		t.Fatalf("the export does not verify, or is not complete: %+v: %v", report, err)
	}
	c.bank.mu.Lock()
	defer c.bank.mu.Unlock()
	told := map[string]*evidence.Envelope{}
	for id, i := range record {
		told[id], err = evidence.NewEnvelope(id, entries[id])
		must(t, err)
		// An escalated intent is still polled, so its state may have changed.
		if e := told[id]; !exportsAttempts(len(e.Evidence.Attempts), i) || e.State.State != i.State && i.State != api.Escalated || e.State.State.Done() && !c.bank.paid[id] && !c.isResolved(i) {
			t.Errorf("false evidence: %s is %s after %d attempts, and the export says %s after %d", id, i.State, len(i.Attempts), e.State.State, len(e.Evidence.Attempts))
		}
	}
	for _, paid := range c.bank.ledger {
		if lost.covers(paid) {
			continue
		}
		if e := told[paid.Intent]; e == nil || len(e.Evidence.Attempts) == 0 || !bytes.Contains(e.Evidence.Attempts[0].Request, []byte(`"`+paid.Invoice+`"`)) {
			t.Errorf("missing evidence: the export does not show %s being sent for %s", paid.Intent, paid.Invoice)
		}
	}
	return report.Events
}
