package engine_test

import (
	"testing"

	"github.com/doorsill/doorsill/internal/engine"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

// manualExecutor keeps the scheduler's jobs for the test to run.
type manualExecutor struct {
	jobs        []*engine.Job
	hasCapacity bool
}

func (x *manualExecutor) Go(job *engine.Job) { x.jobs = append(x.jobs, job) }
func (x *manualExecutor) HasCapacity() bool  { return x.hasCapacity }

func TestSteppedSchedulerSendsOnceOnEitherPath(t *testing.T) {
	for name, test := range map[string]struct {
		hasCapacity   bool
		afterDecision string // the intent's state, and the number of jobs
	}{
		"the gate is passed with the decision": {true, "sending 1"},
		"the intent is queued for the gate":    {false, "queued 0"},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				r.engine.Stop(r.Context())
				executor := &manualExecutor{hasCapacity: test.hasCapacity}
				r.config.Executor = executor
				r.engine = engine.New(r.config)

				id := r.admit("pay", "A")
				Want(r, test.afterDecision, r.state(id), len(executor.jobs))
				Must(r.engine.Step(r.Context()))(r)
				Must(r.engine.Step(r.Context()))(r) // an intent that has a job gets no second one
				Want(r, "1 []", len(executor.jobs), r.paid())

				Check(r, executor.jobs[0].Run(r.Context()))
				Want(r, "verified [A]", r.state(id), r.paid())
				Want(r, "true 1", Must(r.engine.Step(r.Context()))(r) == engine.Never, len(executor.jobs))
			})
		})
	}
}
