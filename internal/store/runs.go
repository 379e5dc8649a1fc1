package store

import (
	"cmp"
	"math"
	"slices"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/kernel"
)

// Run is the run with this id, or nil. In a write, nobody else can change it or add to it.
func (tx *txn) Run(id string) *kernel.Run {
	tx.lock(id)
	return first(queryRecords[kernel.Run](tx, `SELECT body FROM runs WHERE id = $1`, id))
}

// PutRun keeps a run.
func (tx *txn) PutRun(r *kernel.Run) {
	tx.exec(`INSERT INTO runs (id, requestor, body) VALUES ($1, $2, $3) ON CONFLICT (id) DO UPDATE SET body = $3`, r.ID, r.Requestor, canon.Encode(r))
}

// Runs is one page of a requestor's runs, or of everyone's, newest first.
func (tx *txn) Runs(requestor string, cursor int64, limit int) ([]*kernel.Run, int64) {
	query := `SELECT seq, body FROM runs WHERE $3 = '' AND seq < $1 ORDER BY seq DESC LIMIT $2`
	if requestor != "" {
		query = `SELECT seq, body FROM runs WHERE requestor = $3 AND seq < $1 ORDER BY seq DESC LIMIT $2`
	}
	return cutPage(queryRows[kernel.Run](tx, query, cmp.Or(cursor, math.MaxInt64), limit+1, requestor), limit)
}

// RunOwner is the grant that began a run, with its first candidate or else its first turn.
func (tx *txn) RunOwner(r *kernel.Run) *kernel.Grant {
	step := first(queryRecords[kernel.Step](tx, `SELECT body FROM steps WHERE run = $1 AND number = 1`, r.ID))
	if step != nil && step.At.Equal(r.BeganAt) {
		return tx.Grant(step.Grant)
	}
	return tx.Grant(first(queryColumn[string](tx, `SELECT grant_id FROM turns WHERE run = $1 AND number = 1`, r.ID)))
}

// IsRunParticipant reports whether a grant has opened a turn or proposed in a run.
func (tx *txn) IsRunParticipant(run, grant string) bool {
	turns := queryColumn[int64](tx, `SELECT number FROM turns WHERE run = $1 AND grant_id = $2 LIMIT 1`, run, grant)
	return len(turns) > 0 || slices.ContainsFunc(tx.Steps(run), func(s *kernel.Step) bool { return s.Grant == grant })
}

// AddTurn keeps a run's new turn.
func (tx *txn) AddTurn(run string, t *kernel.Turn) {
	tx.exec(`INSERT INTO catalogues (digest, body) VALUES ($1, $2) ON CONFLICT DO NOTHING`, t.Digest, canon.Encode(t.Offered))
	tx.exec(`INSERT INTO turns (run, grant_id, number, body) VALUES ($1, $2, $3, $4)`, run, t.Grant, t.Number, canon.Encode(t))
}

// AddStep keeps a run's latest step.
func (tx *txn) AddStep(r *kernel.Run, s *kernel.Step) {
	tx.PutRun(r)
	s = tx.hashStep(s)
	tx.exec(`INSERT INTO steps (run, number, key, action, intent, returned, body) VALUES ($1, $2, $3, $4, $5, 0, $6)`,
		r.ID, r.Steps, s.Key, s.Action, nullable(s.Intent), canon.Encode(s))
}

// MarkStepReturned notes that a step was a read which gave its data.
func (tx *txn) MarkStepReturned(r *kernel.Run) {
	tx.exec(`UPDATE steps SET returned = 1 WHERE run = $1 AND number = $2`, r.ID, r.Steps)
}

// Steps is all those of a run, oldest first.
func (tx *txn) Steps(run string) (all []*kernel.Step) {
	var returned int64
	var body []byte
	tx.query(`SELECT returned, body FROM steps WHERE run = $1 ORDER BY number`, []any{run}, []any{&returned, &body}, func() {
		s := decode[kernel.Step](tx, body)
		s.Returned, all = returned != 0, append(all, s)
	})
	return all
}

func (tx *txn) runFacts(w *kernel.RunQuery) (f kernel.RunFacts) {
	f.Run = tx.Run(w.ID)
	if f.Run == nil {
		return f
	}
	if w.Done {
		f.Done = queryColumn[string](tx, `SELECT DISTINCT s.action FROM steps s WHERE s.run = $1
			AND (s.returned = 1 OR (SELECT phase FROM intents WHERE id = s.intent) = $2) ORDER BY 1`, w.ID, phaseDone)
	}
	if w.Key == "" {
		return f
	}
	f.Turn = first(queryRecords[kernel.Turn](tx, `SELECT body FROM turns WHERE run = $1 AND grant_id = $2 AND number >= $3 AND number <= $4 ORDER BY number DESC LIMIT 1`,
		w.ID, w.Grant, w.Turn, cmp.Or(w.Turn, math.MaxInt64)))
	if f.Turn != nil {
		f.Turn.Offered = *cmp.Or(first(queryRecords[map[string]string](tx, `SELECT body FROM catalogues WHERE digest = $1`, f.Turn.Digest)), new(map[string]string))
	}
	keyed := tx.dataKey().Digest(w.Key)
	f.Prior = first(queryRecords[kernel.Step](tx, `SELECT body FROM steps WHERE run = $1 AND number = coalesce(
		(SELECT max(number) FROM steps WHERE run = $1 AND key = $2), (SELECT max(number) FROM steps WHERE run = $1 AND action = $3), $4)`, w.ID, keyed, w.Action, f.Run.Steps))
	if f.Prior != nil && f.Prior.Key == keyed {
		f.Prior.Key, f.Owner = w.Key, tx.RunOwner(f.Run)
	}
	if p := f.Prior; p != nil && p.Key != w.Key && p.Action == w.Action {
		f.PriorArgs = tx.StepArgs(p.Step)
	} else if p != nil && p.Key == w.Key && p.Intent != "" {
		f.Rejected = slices.ContainsFunc(tx.PeekIntent(p.Intent).Reasons, func(r api.Reason) bool { return r.Code == api.ApprovalRejected })
	}
	return f
}

// StepArgs is the arguments of a step as they came, unless they have been erased. A duplicate has those of its intent.
func (tx *txn) StepArgs(s api.Step) string {
	var content struct {
		Args string `json:"args"`
	}
	if events, _ := tx.Timeline(cmp.Or(s.Intent, s.Candidate), 0, 1); len(events) > 0 {
		_ = canon.Decode(events[0].Content, &content)
	}
	return content.Args
}
