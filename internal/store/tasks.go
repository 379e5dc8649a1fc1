package store

import "time"

// Task is the name under which an A2A client follows a proposal. Its decision is kept under its grant's key.
type Task struct {
	ID, Grant, Context string
	At                 time.Time
}

// AddTask keeps a task, unless it is kept already.
func (tx *txn) AddTask(t Task) {
	tx.exec(`INSERT INTO tasks (id, grant_id, context, made_at) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING`, t.ID, t.Grant, t.Context, micros(t.At))
}

// Task is the task with this id, or nil.
func (tx *txn) Task(id string) *Task { return first(tx.tasks(`id = $1`, id)) }

// Tasks is a grant's newest tasks, in one context or in all.
func (tx *txn) Tasks(grant, context string, limit int) []*Task {
	if context != "" {
		return tx.tasks(`grant_id = $1 AND context = $3 ORDER BY made_at DESC LIMIT $2`, grant, limit, context)
	}
	return tx.tasks(`grant_id = $1 ORDER BY made_at DESC LIMIT $2`, grant, limit)
}

func (tx *txn) tasks(where string, args ...any) (all []*Task) {
	var t Task
	var at int64
	tx.query(`SELECT id, grant_id, context, made_at FROM tasks WHERE `+where, args, []any{&t.ID, &t.Grant, &t.Context, &at}, func() {
		t.At = time.UnixMicro(at).UTC()
		all = append(all, new(t))
	})
	return all
}
