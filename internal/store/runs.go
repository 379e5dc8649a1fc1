package store

import (
	"cmp"
	"math"
	"slices"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/kernel"
)

// Run returns the run with this id, or nil. It locks the run with its turns and steps.
func (tx *ReadTx) Run(id string) (*kernel.Run, error) {
	tx.lock(id)
	return queryRecord[kernel.Run](tx, `SELECT body FROM runs WHERE id = $1`, id)
}

// PutRun stores a run. Lock it first, with [ReadTx.Run] or [ReadTx.Facts].
func (tx *WriteTx) PutRun(r *kernel.Run) {
	tx.exec(`INSERT INTO runs (id, requestor, body) VALUES ($1, $2, $3) ON CONFLICT (id) DO UPDATE SET body = $3`, r.ID, r.Requestor, canon.Encode(r))
}

// Runs returns one page of a requestor's runs, newest first. An empty requestor means everyone.
func (tx *ReadTx) Runs(requestor string, cursor int64, limit int) ([]*kernel.Run, int64, error) {
	query := `SELECT seq, body FROM runs WHERE $3 = '' AND seq < $1 ORDER BY seq DESC LIMIT $2`
	if requestor != "" {
		query = `SELECT seq, body FROM runs WHERE requestor = $3 AND seq < $1 ORDER BY seq DESC LIMIT $2`
	}
	return queryPage[kernel.Run](tx, limit, query, upperBound(cursor), limit+1, requestor)
}

// RunOwner returns the grant that began a run, by making its first proposal or opening its first turn. It may be nil.
func (tx *ReadTx) RunOwner(r *kernel.Run) (*kernel.Grant, error) {
	step, err := queryRecord[kernel.Step](tx, `SELECT body FROM steps WHERE run = $1 AND number = 1`, r.ID)
	if err != nil {
		return nil, err
	}
	if step != nil && step.At.Equal(r.BeganAt) {
		return tx.Grant(step.Grant)
	}
	id, err := queryValue[string](tx, `SELECT grant_id FROM turns WHERE run = $1 AND number = 1`, r.ID)
	if err != nil {
		return nil, err
	}
	return tx.Grant(id)
}

// IsRunParticipant reports whether a grant has opened a turn or made a proposal in a run.
func (tx *ReadTx) IsRunParticipant(run, grant string) (bool, error) {
	turns, err := queryColumn[int64](tx, `SELECT number FROM turns WHERE run = $1 AND grant_id = $2 LIMIT 1`, run, grant)
	if err != nil || len(turns) > 0 {
		return len(turns) > 0, err
	}
	steps, err := tx.Steps(run)
	return slices.ContainsFunc(steps, func(s *kernel.Step) bool { return s.Grant == grant }), err
}

// AddTurn stores a run's new turn, with the catalogue that it offered. The caller must also store the run.
func (tx *WriteTx) AddTurn(run string, t *kernel.Turn) {
	tx.exec(`INSERT INTO catalogues (digest, body) VALUES ($1, $2) ON CONFLICT DO NOTHING`, t.Digest, canon.Encode(t.Offered))
	tx.exec(`INSERT INTO turns (run, grant_id, number, body) VALUES ($1, $2, $3, $4)`, run, t.Grant, t.Number, canon.Encode(t))
}

// AddStep stores a run and its latest step, whose number is r.Steps.
func (tx *WriteTx) AddStep(r *kernel.Run, s *kernel.Step) {
	tx.PutRun(r)
	s = tx.hashStep(s)
	tx.exec(`INSERT INTO steps (run, number, key, action, intent, returned, body) VALUES ($1, $2, $3, $4, $5, 0, $6)`,
		r.ID, r.Steps, s.Key, s.Action, nullable(s.Intent), canon.Encode(s))
}

// MarkStepReturned stores that step number r.Steps was a read that returned its data.
func (tx *WriteTx) MarkStepReturned(r *kernel.Run) {
	tx.exec(`UPDATE steps SET returned = 1 WHERE run = $1 AND number = $2`, r.ID, r.Steps)
}

// Steps returns all of a run's steps, oldest first. Their Key and Basis are hashed with the data key.
func (tx *ReadTx) Steps(run string) (all []*kernel.Step, err error) {
	rows, err := queryRows[kernel.Step](tx, `SELECT returned, body FROM steps WHERE run = $1 ORDER BY number`, run)
	for _, r := range rows {
		r.record.Returned = r.seq != 0
		all = append(all, r.record)
	}
	return all, err
}

func (tx *ReadTx) loadRunFacts(query kernel.FactQuery, facts *kernel.Facts) (err error) {
	q, f := query.Run, &facts.Run
	if q == nil {
		return nil
	}
	f.Run, err = tx.Run(q.ID)
	if err != nil || f.Run == nil {
		return err
	}
	if q.Done {
		f.Done, err = queryColumn[string](tx, `SELECT DISTINCT s.action FROM steps s WHERE s.run = $1
			AND (s.returned = 1 OR (SELECT phase FROM intents WHERE id = s.intent) = $2) ORDER BY 1`, q.ID, phaseDone)
	}
	if err != nil || q.Key == "" {
		return err
	}
	f.Turn, err = queryRecord[kernel.Turn](tx, `SELECT body FROM turns WHERE run = $1 AND grant_id = $2 AND number >= $3 AND number <= $4 ORDER BY number DESC LIMIT 1`,
		q.ID, q.Grant, q.Turn, cmp.Or(q.Turn, math.MaxInt64))
	if err != nil {
		return err
	}
	if f.Turn != nil {
		queueRecords(tx, func(offered *map[string]string) { f.Turn.Offered = *offered }, `SELECT body FROM catalogues WHERE digest = $1`, f.Turn.Digest)
	}
	return tx.loadPriorStep(q, f)
}

// loadPriorStep loads the latest step with the same key, or else with the same action, or else the run's last step.
func (tx *ReadTx) loadPriorStep(q *kernel.RunQuery, f *kernel.RunFacts) (err error) {
	hashedKey := tx.dataKey().Digest(q.Key)
	f.Prior, err = queryRecord[kernel.Step](tx, `SELECT body FROM steps WHERE run = $1 AND number = coalesce(
		(SELECT max(number) FROM steps WHERE run = $1 AND key = $2), (SELECT max(number) FROM steps WHERE run = $1 AND action = $3), $4)`,
		q.ID, hashedKey, q.Action, f.Run.Steps)
	if err != nil || f.Prior == nil {
		return err
	}
	prior := f.Prior
	if prior.Key == hashedKey {
		prior.Key = q.Key
		f.Owner, err = tx.RunOwner(f.Run)
		if err != nil {
			return err
		}
	}
	switch {
	case prior.Key != q.Key && prior.Action == q.Action:
		f.PriorArgs, err = tx.stepArgs(prior.Step)
	case prior.Key == q.Key && prior.Intent != "":
		i, err := tx.PeekIntent(prior.Intent)
		if err != nil {
			return err
		}
		f.Rejected = i != nil && slices.ContainsFunc(i.Reasons, func(r api.Reason) bool { return r.Code == api.ApprovalRejected })
	}
	return err
}

// stepArgs returns a step's arguments as they were received, or "" if they have been erased. For a duplicate it returns
// those of the intent that it joined.
func (tx *ReadTx) stepArgs(s api.Step) (string, error) {
	events, _, err := tx.Timeline(cmp.Or(s.Intent, s.Candidate), 0, 1)
	if err != nil || len(events) == 0 {
		return "", err
	}
	var content struct {
		Args string `json:"args"`
	}
	_ = canon.Decode(events[0].Content, &content) // fails if the content has been erased
	return content.Args, nil
}
