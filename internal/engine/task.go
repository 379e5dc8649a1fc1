package engine

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/store"
)

// MaxListedTasks is how many of a grant's newest tasks can be listed.
const MaxListedTasks = 1000

// Task is a proposal that the agent can look up later, whether or not it became an intent. The A2A
// door uses it.
type Task struct {
	ID, Context string
	// Decision has the intent in its current state.
	api.Decision
	Since time.Time
}

// taskKey returns the idempotency key of a task. No HTTP header can contain a newline, so it cannot
// collide with a caller's key.
func taskKey(id string) string { return "task\n" + id }

// BeginTask decides the proposal in one message. The same message from the same grant gets the same task.
func (e *Engine) BeginTask(ctx context.Context, r Request, messageID, contextID string, p api.Proposal) (Task, error) {
	digest := canon.Digest("task", []string{r.Grant.ID, messageID})
	suffix := digest[len(digest)-32:]
	r.task = store.Task{ID: "task_" + suffix, Grant: r.Grant.ID, Context: cmp.Or(contextID, "ctx_"+suffix)}
	r.Key = taskKey(r.task.ID)
	d, err := e.Propose(ctx, r, p)
	if isDenial(err, kernel.Mismatch) {
		return Task{}, kernel.Mismatchf("this messageId was sent before with other content; use a new one")
	}
	if err != nil {
		return Task{}, err
	}
	t, err := e.Task(ctx, r.Grant, r.task.ID)
	// A grant that is no longer valid gets its decision, but cannot look the task up.
	if isDenial(err, kernel.Unauthenticated) {
		return Task{ID: r.task.ID, Context: r.task.Context, Decision: d}, nil
	}
	return t, err
}

func isDenial(err error, kind kernel.DenialKind) bool {
	denial, ok := errors.AsType[*kernel.Denial](err)
	return ok && denial.Kind == kind
}

// Task returns a task to the grant that began it, or to one that may act on its intent.
func (e *Engine) Task(ctx context.Context, grant *kernel.Grant, id string) (t Task, err error) {
	var i *kernel.Intent
	err = e.readWithSlot(ctx, func(tx *store.ReadTx) error {
		current, err := tx.Grant(grant.ID)
		if err != nil {
			return err
		}
		if reasons := current.CheckActive(tx.Now()); reasons != nil {
			return kernel.Unauthenticatedf("%s", reasons[0].Message)
		}
		stored, err := tx.Task(id)
		if err != nil {
			return err
		}
		if stored == nil {
			return taskNotFound(id)
		}
		t, i, err = loadTask(tx, grant, stored)
		if err != nil {
			return err
		}
		if stored.Grant != grant.ID && (i == nil || kernel.VisibilityTo(grant, i) != kernel.AgentVisible) {
			return taskNotFound(id)
		}
		return nil
	})
	if err != nil || i == nil {
		return t, err
	}
	return t, e.markTold(ctx, i, grant.Requestor)
}

func taskNotFound(id string) error { return kernel.NotFoundf("there is no task %.60q", id) }

// loadTask returns the grant's view of a stored task, and the task's intent if it has one. A task
// that was erased under a data key that has since been lost is not found.
func loadTask(tx *store.ReadTx, grant *kernel.Grant, stored *store.Task) (Task, *kernel.Intent, error) {
	result, err := tx.IdempotencyRecord(stored.Grant, taskKey(stored.ID))
	if err != nil {
		return Task{}, nil, err
	}
	if result == nil {
		return Task{}, nil, taskNotFound(stored.ID)
	}
	t := Task{ID: stored.ID, Context: stored.Context, Decision: result.Decision, Since: stored.At}
	if result.Intent == "" {
		return t, nil, nil
	}
	i, err := requireIntent(tx.Intent(result.Intent))
	if err != nil {
		return Task{}, nil, err
	}
	t.Intent = kernel.View(i, kernel.VisibilityTo(grant, i))
	t.Since = i.Since
	return t, i, nil
}

// ListTasks returns the newest tasks that a grant has begun. An empty contextID matches every context.
func (e *Engine) ListTasks(ctx context.Context, grant *kernel.Grant, contextID string) (tasks []Task, err error) {
	err = e.readWithSlot(ctx, func(tx *store.ReadTx) error {
		all, err := tx.Tasks(grant.ID, contextID, MaxListedTasks)
		if err != nil {
			return err
		}
		for _, stored := range all {
			t, _, err := loadTask(tx, grant, stored)
			if isDenial(err, kernel.NotFound) {
				continue
			}
			if err != nil {
				return err
			}
			tasks = append(tasks, t)
		}
		return nil
	})
	return tasks, err
}

// WaitForTask returns a task when its intent has left the state that it has in seen, or the wait is over.
func (e *Engine) WaitForTask(ctx context.Context, grant *kernel.Grant, seen Task, wait time.Duration) (Task, error) {
	hasChanged := func(i *kernel.Intent) bool { return i.State != seen.Intent.State }
	if _, err := e.awaitIntent(ctx, Request{Grant: grant, Wait: wait}, seen.Intent.ID, nil, hasChanged); err != nil {
		return Task{}, err
	}
	return e.Task(ctx, grant, seen.ID)
}
