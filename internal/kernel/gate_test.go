package kernel_test

import (
	"testing"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/kernel"
)

func TestGateRefusesOnlyAnEarlierEffectThatTheDecisionDidNotSee(t *testing.T) {
	rel := parseDelegationRelease()
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	terms := api.Terms{Requestor: "person:clerk", Agent: "agent:a", Actions: []string{"*"}}
	grant := &kernel.Grant{Grant: api.Grant{ID: "grant_1", Terms: terms, ExpiresAt: now.Add(time.Hour)}}
	c := kernel.Prepare(rel, grant, api.Proposal{Action: "aa", Args: []byte(`{"to": "x", "n": 1, "amount": "5 GBP"}`)})
	reading := &kernel.Reading{Complete: true}

	// The same value was set before, and then changed. The clock has since been set back.
	finished := func(id string) *kernel.Earlier {
		i := &kernel.Intent{ID: id, State: api.Reported, Since: now.Add(time.Minute), Normal: c.Normal}
		return &kernel.Earlier{Intent: i, FollowUps: kernel.FollowUps{Later: []api.State{api.Reported}}}
	}
	facts := kernel.DryRunFacts(now, grant, nil, nil)
	facts.Earlier = finished("int_known")
	i := kernel.DryRun(c, facts, reading, kernel.DecideParams{Intent: "int_new"}).Change.Intent
	facts.MeterUsage = map[string]int64{i.Charges[0].Meter: 1}

	for id, want := range map[string]api.State{"int_known": api.Sending, "int_unseen": api.Stopped} {
		facts.Earlier = finished(id)
		got := kernel.Gate(i, c.Action, facts, reading, kernel.LocalSender).Intent
		if got.State != want {
			t.Errorf("after %s it is %s (%v), want %s", id, got.State, got.Reasons, want)
		}
	}
}
