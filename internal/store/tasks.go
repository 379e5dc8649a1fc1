package store

import "time"

// Task is the id under which an A2A client follows a proposal. Its decision is in an [IdempotencyRecord] of its grant.
type Task struct {
	ID, Grant, Context string
	At                 time.Time
}

// AddTask stores a task, unless one with its id exists.
func (tx *WriteTx) AddTask(t Task) {
	tx.exec(`INSERT INTO tasks (id, grant_id, context, made_at) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING`, t.ID, t.Grant, t.Context, micros(t.At))
}

// Task returns the task with this id, or nil. It may belong to any grant.
func (tx *ReadTx) Task(id string) (*Task, error) { return first(tx.tasks(`id = $1`, id)) }

// Tasks returns a grant's tasks in one context, newest first. An empty context means all of them.
func (tx *ReadTx) Tasks(grant, context string, limit int) ([]*Task, error) {
	if context != "" {
		return tx.tasks(`grant_id = $1 AND context = $3 ORDER BY made_at DESC LIMIT $2`, grant, limit, context)
	}
	return tx.tasks(`grant_id = $1 ORDER BY made_at DESC LIMIT $2`, grant, limit)
}

func (tx *ReadTx) tasks(where string, args ...any) (all []*Task, err error) {
	var t Task
	var at int64
	err = tx.query(`SELECT id, grant_id, context, made_at FROM tasks WHERE `+where, args, []any{&t.ID, &t.Grant, &t.Context, &at}, func() {
		t.At = time.UnixMicro(at).UTC()
		all = append(all, new(t))
	})
	return all, err
}
