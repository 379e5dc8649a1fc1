package store

import (
	"slices"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release/contract"
)

// Sequel is what came after an intent.
func (tx *txn) Sequel(i *kernel.Intent) (s kernel.FollowUps) {
	if i.Terms.Effect != contract.Reversible {
		return s
	}
	s.Undo = first(queryColumn[api.State](tx, `SELECT state FROM intents WHERE undoes = $1 AND phase > 0`, i.ID))
	s.Later = tx.laterOnResources(i)
	return s
}

// laterOnResources is the states of the next intents on the same resources that are not void.
func (tx *txn) laterOnResources(i *kernel.Intent) (all []api.State) {
	const others = `SELECT i.state FROM places p JOIN intents i ON i.seq = p.intent WHERE p.fence = ` + fenceSeqSQL + ` AND i.id <> $2 AND i.phase > $3 AND `
	for _, resource := range i.Normal.Resources {
		// An intent that waited for approval takes effect after some that were admitted
		// later. So once this one has been sent, what has finished is ordered by time.
		var later []api.State
		least := phaseVoid
		if n := len(i.Attempts); n > 0 {
			later, least = queryColumn[api.State](tx, others+`p.since > $4 ORDER BY p.since LIMIT 16`, tx.fenceKey(resource), i.ID, phaseVoid, micros(i.Attempts[n-1].GatedAt)), phaseDone
		}
		if later == nil {
			later = queryColumn[api.State](tx, others+`p.intent > (SELECT seq FROM intents WHERE id = $2) ORDER BY p.intent LIMIT 16`, tx.fenceKey(resource), i.ID, least)
		}
		all = append(all, later...)
	}
	return all
}

// maxEarlierProposals is how many of a requestor's earlier proposals are searched for one that was sent later.
const maxEarlierProposals = 1000

// LaterChanges says what has been sent since a finished intent was.
func (tx *txn) LaterChanges(i *kernel.Intent) kernel.LaterChanges {
	const (
		own  = `(SELECT seq FROM intents WHERE id = $2)`
		sent = `i.phase > 0 AND i.state NOT IN ('awaiting_approval', 'queued') AND (i.phase > 1 OR i.since > $3)`
	)
	last := i.Attempts[len(i.Attempts)-1]
	gated := micros(last.GatedAt.Add(-last.Back)) // a change since the clock was set back has an earlier time
	later := queryColumn[string](tx, `SELECT i.id FROM stories s JOIN intents i ON i.seq = s.seq
		WHERE s.requestor = $1 AND s.seq > `+own+` AND `+sent+` LIMIT 1`, i.Origin.Requestor, i.ID, gated)
	if later == nil {
		later = queryColumn[string](tx, `SELECT i.id FROM (SELECT seq FROM stories WHERE requestor = $1 AND seq < `+own+` ORDER BY seq DESC LIMIT $4) s
			JOIN intents i ON i.seq = s.seq WHERE (i.since > $3 OR i.state = 'sending') AND `+sent+` LIMIT 1`, i.Origin.Requestor, i.ID, gated, maxEarlierProposals)
	}
	return kernel.LaterChanges{OnResource: slices.ContainsFunc(tx.laterOnResources(i), kernel.WasSent), ByRequestor: later != nil}
}
