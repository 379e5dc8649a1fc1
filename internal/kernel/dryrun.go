package kernel

import (
	"time"

	"github.com/doorsill/doorsill/api"
)

// DryRunKey replaces the idempotency key of an intent that will never be stored or sent.
const DryRunKey = "00000000-0000-4000-8000-000000000000"

// DryRunFacts returns the facts of a database that contains only one grant, the roles of its
// requestor, and a case, which may be nil. Pass them to [DryRun].
func DryRunFacts(now time.Time, grant *Grant, roles []string, file *api.CaseFile) Facts {
	facts := Facts{Now: now, Grants: []*Grant{grant}, Roles: map[string][]string{grant.Requestor: roles}}
	if file != nil {
		facts.Case = &file.Case
		for _, claim := range file.Claims {
			facts.Claims = append(facts.Claims, &claim)
		}
	}
	return facts
}

// DryRun is [Decide] as if no budget and no grant had been used yet. It never passes the gate.
func DryRun(c *Candidate, facts Facts, reading *Reading, params DecideParams) *Ruling {
	facts.Used = map[string]int64{c.grant.ID: 0}
	for _, charge := range c.FactQuery(reading).Charges {
		facts.Used[charge.Meter] = 0
	}
	params.SendNow = false
	return Decide(c, facts, reading, params)
}
