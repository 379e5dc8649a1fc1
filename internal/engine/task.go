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

// Task is a proposal that can be asked after, whether or not it became an intent.
type Task struct {
	ID, Context string
	// Decision has its intent as that stands now.
	api.Decision
	Since time.Time
}

func taskKey(id string) string { return "task\n" + id } // which no header can spell

// BeginTask decides the proposal of one message. The same message of the same grant gets the same task.
func (a Engine) BeginTask(ctx context.Context, r Request, message, conversation string, p api.Proposal) (Task, error) {
	digest := canon.Digest("task", []string{r.Grant.ID, message})
	name := digest[len(digest)-32:]
	r.task = store.Task{ID: "task_" + name, Grant: r.Grant.ID, Context: cmp.Or(conversation, "ctx_"+name)}
	r.Key = taskKey(r.task.ID)
	d, err := a.Propose(ctx, r, p)
	if denial, is := errors.AsType[*kernel.Denial](err); is && denial.Kind == kernel.Mismatch {
		return Task{}, kernel.Mismatchf("this messageId was sent before with other content; use a new one")
	} else if err != nil {
		return Task{}, err
	}
	t, err := a.Task(ctx, r.Grant, r.task.ID)
	if denial, is := errors.AsType[*kernel.Denial](err); is && denial.Kind == kernel.Unauthenticated { // a lapsed grant hears its decision, and can ask no more
		return Task{ID: r.task.ID, Context: r.task.Context, Decision: d}, nil
	}
	return t, err
}

// Task shows a task to the grant that began it, or to one that may act on its intent.
func (a Engine) Task(ctx context.Context, grant *kernel.Grant, id string) (t Task, err error) {
	var i *kernel.Intent
	err = a.viewWithSlot(ctx, func(tx *store.Tx) error {
		if why := tx.Grant(grant.ID).CheckActive(tx.Now()); why != nil {
			return kernel.Unauthenticatedf("%s", why[0].Message)
		}
		kept := tx.Task(id)
		if kept != nil {
			t, i = loadTask(tx, grant, kept)
		}
		if kept == nil || kept.Grant != grant.ID && (i == nil || kernel.VisibilityTo(grant, i) != kernel.AgentVisible) {
			return kernel.NotFoundf("there is no task %.60q", id)
		}
		return nil
	})
	if err != nil || i == nil {
		return t, err
	}
	return t, a.markOutcomeDelivered(ctx, i, grant.Requestor)
}

func loadTask(tx *store.Tx, grant *kernel.Grant, kept *store.Task) (t Task, i *kernel.Intent) {
	keyed := tx.IdempotencyRecord(kept.Grant, taskKey(kept.ID))
	t = (Task{kept.ID, kept.Context, keyed.Decision, kept.At})
	if keyed.Intent != "" {
		i = tx.Intent(keyed.Intent)
		t.Intent, t.Since = kernel.View(i, kernel.VisibilityTo(grant, i)), i.Since
	}
	return t, i
}

// ListTasks gives the newest tasks that a grant has begun, in one context or in all.
func (a Engine) ListTasks(ctx context.Context, grant *kernel.Grant, conversation string) (all []Task, err error) {
	err = a.viewWithSlot(ctx, func(tx *store.Tx) error {
		for _, kept := range tx.Tasks(grant.ID, conversation, MaxListedTasks) {
			t, _ := loadTask(tx, grant, kept)
			all = append(all, t)
		}
		return nil
	})
	return all, err
}

// WaitForTask is [Engine.Task] once the task's intent has left the state that it was seen in, or the wait is over.
func (a Engine) WaitForTask(ctx context.Context, grant *kernel.Grant, seen Task, wait time.Duration) (Task, error) {
	if _, err := a.awaitIntent(ctx, a.WithDBSlot, grant, seen.Intent.ID, wait, nil, func(i *kernel.Intent) bool { return i.State != seen.Intent.State }); err != nil {
		return Task{}, err
	}
	return a.Task(ctx, grant, seen.ID)
}
