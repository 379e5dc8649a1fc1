package store

import (
	"cmp"
	"slices"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/kernel"
)

// Facts gathers what the kernel wants. Meters are among them only in a write,
// since only a write can rely on them.
func (tx *txn) Facts(w kernel.FactQuery) kernel.Facts {
	f := kernel.Facts{Key: tx.dataKey(), Roles: map[string][]string{}, FenceVersions: map[string]int64{}, Used: map[string]int64{}}
	if w.Run != nil {
		f.Run = tx.runFacts(w.Run)
	}
	if w.Consequence != "" {
		tx.lock(append([]string{w.Consequence, w.Undoes, sequenceLock(w.Sequence)}, w.Fences...)...)
	}
	if w.Case != "" {
		f.Case = tx.Case(w.Case)
		if w.Claims {
			f.Claims = tx.claims(w.Case)
		}
	}
	tx.ShareAuthority(append([]string{w.Grant}, w.People...)...)
	tx.queueCommonFacts(w, &f)
	f.Grants = tx.grantChain(w.Grant)
	tx.flush()
	f.Now = tx.Now()
	if w.PreApprovalKey != "" {
		tx.queuePreApprovals(w.PreApprovalKey, &f.PreApprovals)
	}
	for _, grant := range f.Grants {
		if grant.Uses != nil {
			w.Charges = append(slices.Clip(w.Charges), grant.UseCharge())
		}
	}
	for _, charge := range w.Charges {
		if tx.writes {
			f.Used[charge.Meter] = tx.MeterUsage(charge)
		}
	}
	tx.flush()
	for _, a := range f.PreApprovals {
		tx.ShareAuthority(a.By)
		tx.queueRoles(a.By, f.Roles)
	}
	tx.flush()
	for n, loss := range f.Losses {
		f.Losses[n] = loss.Adjusted(tx.clock.Clock)
	}
	tx.loadRelatedIntents(w, &f)
	if w.Sequence != nil {
		tx.sequenceFacts(w.Sequence, w.Intent, &f)
	}
	if w.History {
		f.History = tx.history(w)
	}
	if w.StateHash != "" {
		f.Seen = first(queryRecords[kernel.RecordedState](tx, `SELECT e.content FROM marks m JOIN stories s ON s.seq = m.story JOIN events e ON e.subject = s.id
			WHERE m.mark = $1 AND e.content IS NOT NULL ORDER BY m.story DESC LIMIT 1`, hashName(kernel.ByStateHash, w.StateHash)))
	}
	if w.LastRead != nil {
		f.LastRead = tx.lastRead(w.Grant, w.LastRead)
	}
	return f
}

// queueCommonFacts asks for the facts that nearly every change needs, so that they share a round trip.
func (tx *txn) queueCommonFacts(w kernel.FactQuery, f *kernel.Facts) {
	tx.queueNow()
	if tx.writes {
		tx.queueRolloutVersion()
	}
	for _, fence := range w.Fences {
		var effects int64
		f.FenceVersions[fence] = 0
		tx.queueRivals(fence, w.Intent, &f.Rivals)
		tx.queueQuery(`SELECT effects FROM fences WHERE name = $1`, []any{tx.fenceKey(fence)}, []any{&effects}, func() { f.FenceVersions[fence] = effects })
	}
	for _, id := range w.People {
		tx.queueRoles(id, f.Roles)
	}
	if w.Halts {
		tx.queueHalts(&f.Halts)
	}
	if w.FormerConsequence != "" {
		tx.queueEarlier(w.FormerConsequence, w.Intent, f)
	}
	if w.Consequence != "" { // what this finds replaces the former one's
		tx.queueEarlier(w.Consequence, w.Intent, f)
	}
	if w.Consequence != "" && w.Intent == "" && tx.writes {
		queueRecords(tx, func(i *kernel.Intent) { f.Failed = i },
			`SELECT body FROM intents WHERE consequence IN ($1, $2) AND phase = 0 AND state = 'failed' ORDER BY seq DESC LIMIT 1`,
			w.Consequence, tx.dataKey().Digest(w.Consequence))
		queueSetting(tx, lossesSetting, func(l *Losses) { f.Losses = l.Found })
	}
}

func (tx *txn) queueEarlier(consequence, except string, f *kernel.Facts) {
	queueRecords(tx, func(i *kernel.Intent) { f.Earlier = &kernel.Earlier{Intent: i} },
		`SELECT body FROM intents WHERE consequence IN ($1, $3) AND phase > 0 AND id <> $2 ORDER BY phase DESC, seq DESC LIMIT 1`,
		consequence, except, tx.dataKey().Digest(consequence))
}

func (tx *txn) queueRoles(id string, roles map[string][]string) {
	queueRecords(tx, func(p *api.Person) { roles[id] = p.Roles }, `SELECT body FROM people WHERE id = $1`, id)
}

func (tx *txn) loadRelatedIntents(w kernel.FactQuery, f *kernel.Facts) {
	if f.Earlier != nil {
		named := *f.Earlier.Intent
		if named.IsErased() { // it has forgotten its resources, which are those of its consequence
			named.Normal.Resources = w.Fences
		}
		f.Earlier.FollowUps = tx.Sequel(&named)
		if named.Fencing {
			f.Earlier.ProposedFirst = first(queryColumn[bool](tx, `SELECT a.seq < b.seq FROM intents a, intents b WHERE a.id = $1 AND b.id = $2`, named.ID, w.Intent))
		}
	}
	if w.RepeatOf != "" {
		f.Repeated = tx.PeekIntent(w.RepeatOf)
		f.Successor = first(queryRecords[kernel.Intent](tx, `SELECT body FROM intents WHERE repeat_of = $1 AND phase > 0`, w.RepeatOf))
	}
	if w.Undoes != "" {
		f.Original = first(queryColumn[api.State](tx, `SELECT state FROM intents WHERE id = $1`, w.Undoes))
		f.Compensation = first(queryRecords[kernel.Intent](tx, `SELECT body FROM intents WHERE undoes = $1 AND phase > 0`, w.Undoes))
	}
}

func (tx *txn) history(w kernel.FactQuery) []*kernel.Intent {
	var rows []seqRow[kernel.Intent]
	for _, fence := range w.Fences {
		rows = append(rows, queryRows[kernel.Intent](tx, `SELECT i.seq, i.body FROM places p JOIN intents i ON i.seq = p.intent
			WHERE p.fence = `+fenceSeqSQL+` AND i.id <> $2 ORDER BY p.intent DESC LIMIT $3`, tx.fenceKey(fence), w.Intent, kernel.MaxHistory)...)
	}
	slices.SortFunc(rows, func(a, b seqRow[kernel.Intent]) int { return cmp.Compare(b.seq, a.seq) })
	history, _ := cutPage(slices.CompactFunc(rows, func(a, b seqRow[kernel.Intent]) bool { return a.seq == b.seq }), kernel.MaxHistory)
	return history
}
