package store

import (
	"slices"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release/contract"
)

// FollowUps returns the states of a reversible intent's undo and of the next intents on its resources. For any other intent
// it returns the zero value.
func (tx *ReadTx) FollowUps(i *kernel.Intent) (f kernel.FollowUps, err error) {
	if i.Terms.Effect != contract.Reversible {
		return f, nil
	}
	f.Undo, err = queryValue[api.State](tx, `SELECT state FROM intents WHERE undoes = $1 AND phase > 0`, i.ID)
	if err != nil {
		return f, err
	}
	f.Later, err = tx.laterOnResources(i)
	return f, err
}

// laterOnResources returns the states of the next intents on the same resources, except those that closed without effect.
func (tx *ReadTx) laterOnResources(i *kernel.Intent) (all []api.State, err error) {
	const others = `SELECT i.state FROM places p JOIN intents i ON i.seq = p.intent WHERE p.fence = ` + fenceSeqSQL + ` AND i.id <> $2 AND i.phase > $3 AND `
	for _, resource := range i.Normal.Resources {
		// An intent that waited for approval takes effect after some that were admitted later. So once this one has
		// been sent, finished intents are ordered by time, and only open ones by admission.
		var later []api.State
		abovePhase := phaseVoid
		if n := len(i.Attempts); n > 0 {
			abovePhase = phaseDone
			later, err = queryColumn[api.State](tx, others+`p.since > $4 ORDER BY p.since LIMIT 16`,
				tx.fenceKey(resource), i.ID, phaseVoid, micros(i.Attempts[n-1].GatedAt))
		}
		if err == nil && later == nil {
			later, err = queryColumn[api.State](tx, others+`p.intent > (SELECT seq FROM intents WHERE id = $2) ORDER BY p.intent LIMIT 16`,
				tx.fenceKey(resource), i.ID, abovePhase)
		}
		if err != nil {
			return nil, err
		}
		all = append(all, later...)
	}
	return all, nil
}

// maxEarlierProposals is how many of a requestor's earlier proposals are searched for one that was sent later.
const maxEarlierProposals = 1000

// LaterChanges reports whether anything has been sent since a finished intent was, to its resources or by its
// requestor. The intent must have at least one attempt.
func (tx *ReadTx) LaterChanges(i *kernel.Intent) (kernel.LaterChanges, error) {
	const (
		own  = `(SELECT seq FROM intents WHERE id = $2)`
		sent = `i.phase > 0 AND i.state NOT IN ('awaiting_approval', 'queued') AND (i.phase > 1 OR i.since > $3)`
	)
	last := i.Attempts[len(i.Attempts)-1]
	gatedAt := micros(last.GatedAt.Add(-last.Back)) // a change since the clock was set back has an earlier time
	laterID, err := queryValue[string](tx, `SELECT i.id FROM stories s JOIN intents i ON i.seq = s.seq
		WHERE s.requestor = $1 AND s.seq > `+own+` AND `+sent+` LIMIT 1`, i.Origin.Requestor, i.ID, gatedAt)
	if err == nil && laterID == "" {
		laterID, err = queryValue[string](tx, `SELECT i.id FROM (SELECT seq FROM stories WHERE requestor = $1 AND seq < `+own+` ORDER BY seq DESC LIMIT $4) s
			JOIN intents i ON i.seq = s.seq WHERE (i.since > $3 OR i.state = 'sending') AND `+sent+` LIMIT 1`, i.Origin.Requestor, i.ID, gatedAt, maxEarlierProposals)
	}
	if err != nil {
		return kernel.LaterChanges{}, err
	}
	states, err := tx.laterOnResources(i)
	return kernel.LaterChanges{OnResource: slices.ContainsFunc(states, kernel.WasSent), ByRequestor: laterID != ""}, err
}
