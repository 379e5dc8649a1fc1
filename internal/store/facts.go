package store

import (
	"cmp"
	"slices"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/kernel"
)

// Facts loads the facts that the kernel asks for. In a write it also locks them, so a decision that rests on them is
// still right at the commit. Outside a write they may serve only to choose what to read from a target or to show to a
// person, and they lack the meters' usage, the failed intent and the losses.
func (tx *ReadTx) Facts(q kernel.FactQuery) (f kernel.Facts, err error) {
	f = kernel.Facts{Key: tx.dataKey(), Roles: map[string][]string{}, FenceVersions: map[string]int64{}, MeterUsage: map[string]int64{}}
	// The steps are in the order of their locks.
	for _, load := range []func(kernel.FactQuery, *kernel.Facts) error{
		tx.loadRunFacts, tx.lockAndLoadCase, tx.loadCommonFacts, tx.loadUsage, tx.loadApproverRoles,
		tx.loadRelatedIntents, tx.loadSequenceFacts, tx.loadHistory, tx.loadLastRead,
	} {
		if err := load(q, &f); err != nil {
			return kernel.Facts{}, err
		}
	}
	return f, nil
}

// lockAndLoadCase locks the intent's consequence, fences and links, and then locks and loads its case.
func (tx *ReadTx) lockAndLoadCase(q kernel.FactQuery, f *kernel.Facts) (err error) {
	if q.Consequence != "" {
		tx.lock(append([]string{q.Consequence, q.Undoes, sequenceLock(q.Sequence)}, q.Fences...)...)
	}
	if q.Case == "" {
		return nil
	}
	f.Case, err = tx.Case(q.Case)
	if err == nil && q.Claims {
		f.Claims, err = tx.claims(q.Case)
	}
	return err
}

// loadCommonFacts loads the facts that nearly every change needs. They are queued, so that they share a round trip.
func (tx *ReadTx) loadCommonFacts(q kernel.FactQuery, f *kernel.Facts) (err error) {
	tx.shareAuthority(append([]string{q.Grant}, q.People...)...)
	tx.queueNow()
	if tx.inWrite {
		tx.queueRolloutVersion() // the caller checks it next
	}
	for _, fence := range q.Fences {
		var version int64
		f.FenceVersions[fence] = 0
		tx.queueRivals(fence, q.Intent, &f.Rivals)
		tx.queueQuery(`SELECT effects FROM fences WHERE name = $1`, []any{tx.fenceKey(fence)}, []any{&version}, func() {
			f.FenceVersions[fence] = version
		})
	}
	for _, id := range q.People {
		tx.queueRoles(id, f.Roles)
	}
	if q.Halts {
		tx.queueHalts(&f.Halts)
	}
	if q.FormerConsequence != "" {
		tx.queueEarlier(q.FormerConsequence, q.Intent, f)
	}
	if q.Consequence != "" { // a match replaces that of the former consequence
		tx.queueEarlier(q.Consequence, q.Intent, f)
	}
	if q.Consequence != "" && q.Intent == "" && tx.inWrite {
		queueRecords(tx, func(i *kernel.Intent) { f.Failed = i },
			`SELECT body FROM intents WHERE consequence IN ($1, $2) AND phase = 0 AND state = 'failed' ORDER BY seq DESC LIMIT 1`,
			q.Consequence, tx.dataKey().Digest(q.Consequence))
		queueSetting(tx, lossesSetting, func(l *Losses) { f.Losses = l.Found })
	}
	f.Grants, err = tx.grantChain(q.Grant)
	if err != nil {
		return err
	}
	f.Now = tx.Now()
	if err := tx.flush(); err != nil {
		return err
	}
	for n, loss := range f.Losses {
		f.Losses[n] = loss.Adjusted(tx.clock.Clock)
	}
	if q.PreApprovalKey != "" { // this shares the round trip of the meters
		tx.queuePreApprovals(q.PreApprovalKey, &f.PreApprovals)
	}
	return nil
}

func (tx *ReadTx) queueEarlier(consequence, except string, f *kernel.Facts) {
	queueRecords(tx, func(i *kernel.Intent) { f.Earlier = &kernel.Earlier{Intent: i} },
		`SELECT body FROM intents WHERE consequence IN ($1, $3) AND phase > 0 AND id <> $2 ORDER BY phase DESC, seq DESC LIMIT 1`,
		consequence, except, tx.dataKey().Digest(consequence))
}

func (tx *ReadTx) queueRoles(id string, roles map[string][]string) {
	queueRecords(tx, func(p *api.Person) { roles[id] = p.Roles }, `SELECT body FROM people WHERE id = $1`, id)
}

func (tx *ReadTx) loadUsage(q kernel.FactQuery, f *kernel.Facts) (err error) {
	if tx.inWrite {
		for _, charge := range q.AllCharges(f.Grants) {
			f.MeterUsage[charge.Meter], err = tx.MeterUsage(charge)
			if err != nil {
				return err
			}
		}
	}
	return tx.flush()
}

// loadApproverRoles loads the roles of the people who gave the pre-approvals.
func (tx *ReadTx) loadApproverRoles(_ kernel.FactQuery, f *kernel.Facts) error {
	for _, a := range f.PreApprovals {
		tx.shareAuthority(a.By)
		tx.queueRoles(a.By, f.Roles)
	}
	return tx.flush()
}

func (tx *ReadTx) loadRelatedIntents(q kernel.FactQuery, f *kernel.Facts) (err error) {
	if f.Earlier != nil {
		earlier := *f.Earlier.Intent
		if earlier.IsErased() { // its resources are erased, but the same consequence has the same ones
			earlier.Normal.Resources = q.Fences
		}
		f.Earlier.FollowUps, err = tx.FollowUps(&earlier)
		if err != nil {
			return err
		}
		if earlier.HoldsFence {
			tx.queueQuery(`SELECT a.seq < b.seq FROM intents a, intents b WHERE a.id = $1 AND b.id = $2`,
				[]any{earlier.ID, q.Intent}, []any{&f.Earlier.ProposedFirst}, nil)
		}
	}
	if q.RepeatOf != "" {
		queueRecords(tx, func(i *kernel.Intent) { f.Repeated = i }, intentByIDSQL, q.RepeatOf)
		queueRecords(tx, func(i *kernel.Intent) { f.Successor = cmp.Or(f.Successor, i) },
			`SELECT body FROM intents WHERE repeat_of = $1 AND phase > 0`, q.RepeatOf)
	}
	if q.Undoes != "" {
		tx.queueQuery(`SELECT state FROM intents WHERE id = $1`, []any{q.Undoes}, []any{&f.Original}, nil)
		queueRecords(tx, func(i *kernel.Intent) { f.Compensation = cmp.Or(f.Compensation, i) },
			`SELECT body FROM intents WHERE undoes = $1 AND phase > 0`, q.Undoes)
	}
	return tx.flush()
}

// loadHistory loads the latest intents on the same fences, and the state that the agent says it has seen.
func (tx *ReadTx) loadHistory(q kernel.FactQuery, f *kernel.Facts) (err error) {
	if q.History {
		var all []seqRow[kernel.Intent]
		for _, fence := range q.Fences {
			rows, err := queryRows[kernel.Intent](tx, `SELECT i.seq, i.body FROM places p JOIN intents i ON i.seq = p.intent
			WHERE p.fence = `+fenceSeqSQL+` AND i.id <> $2 ORDER BY p.intent DESC LIMIT $3`, tx.fenceKey(fence), q.Intent, kernel.MaxHistory)
			if err != nil {
				return err
			}
			all = append(all, rows...)
		}
		slices.SortFunc(all, newestFirst)
		all = slices.CompactFunc(all, func(a, b seqRow[kernel.Intent]) bool { return a.seq == b.seq })
		f.History, _ = cutPage(all, kernel.MaxHistory)
	}
	if q.StateHash != "" {
		f.RecordedState, err = queryRecord[kernel.RecordedState](tx, `SELECT e.content FROM marks m JOIN stories s ON s.seq = m.story JOIN events e ON e.subject = s.id
			WHERE m.mark = $1 AND e.content IS NOT NULL ORDER BY m.story DESC LIMIT 1`, hashName(kernel.ByStateHash, q.StateHash))
	}
	return err
}
