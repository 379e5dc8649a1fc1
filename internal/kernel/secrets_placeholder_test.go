package kernel_test

import (
	"testing"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release/contract"
)

// Version 0.1.0 stored no salt, and stored the redaction mark in an intent's facts in place of a secret.
func TestReadbackOfRedactedFactsIsIgnored(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	for salt, want := range map[string]api.State{"": api.Unknown, "salt": api.Queued} {
		i := &kernel.Intent{
			ID: "int_1", State: api.Unknown, Since: now, Poll: kernel.ReadbackSchedule{WaitingSince: now},
			Origin: kernel.Origin{GrantExpires: now.Add(time.Hour)},
			Terms: kernel.Terms{
				Recovery: contract.Recovery{Readback: true, Settles: true, Attempts: 3, EscalateAfter: time.Hour},
			},
			Binding: kernel.Binding{
				Salt: salt, State: contract.State{Facts: canon.Object{"account": canon.Object{"id": "[redacted]"}}},
			},
			Attempts: []kernel.Attempt{{Class: contract.InDoubt, Deadline: now.Add(-time.Minute)}},
		}
		absent := kernel.Observation{ReadbackResult: contract.ReadbackResult{Finding: contract.Absent}, Began: now, Attempts: 1}
		if got := kernel.Judge(i, absent, kernel.FollowUps{}, now).Intent.State; got != want {
			t.Errorf("with the salt %q it is %s, want %s", salt, got, want)
		}
	}
}
