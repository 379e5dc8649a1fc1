package store

import (
	"cmp"
	"math"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/kernel"
)

// Case is the latest version of a case, or nil. In a write, nobody else can change it or its claims until the transaction ends.
func (tx *txn) Case(id string) *api.Case {
	tx.lock(kernel.CaseSubject(id))
	return tx.CaseAt(id, tx.CaseVersion(id))
}

// CaseVersion is the number of a case's latest version, even if that has been erased.
func (tx *txn) CaseVersion(id string) int64 {
	return first(queryColumn[int64](tx, `SELECT version FROM cases WHERE subject = $1`, kernel.CaseSubject(id)))
}

// CaseAt is one version of a case, or nil.
func (tx *txn) CaseAt(id string, version int64) *api.Case {
	return first(queryRecords[api.Case](tx, `SELECT body FROM case_versions WHERE subject = $1 AND version = $2`, kernel.CaseSubject(id), version))
}

// PutCase keeps a case's next version.
func (tx *txn) PutCase(c *api.Case) {
	subject := kernel.CaseSubject(c.ID)
	tx.exec(`INSERT INTO cases (subject, version) VALUES ($1, $2) ON CONFLICT (subject) DO UPDATE SET version = $2`, subject, c.Version)
	tx.exec(`INSERT INTO case_versions (subject, version, body) VALUES ($1, $2, $3)`, subject, c.Version, canon.Encode(c))
}

// Cases is one page of cases, newest first.
func (tx *txn) Cases(cursor int64, limit int) ([]*api.Case, int64) {
	return cutPage(queryRows[api.Case](tx, `SELECT c.seq, v.body FROM cases c JOIN case_versions v ON v.subject = c.subject AND v.version = c.version
		WHERE c.seq < $1 ORDER BY c.seq DESC LIMIT $2`, cmp.Or(cursor, math.MaxInt64), limit+1), limit)
}

// CaseHistory is one page of a case's versions, newest first.
func (tx *txn) CaseHistory(id string, cursor int64, limit int) ([]*api.Case, int64) {
	return cutPage(queryRows[api.Case](tx, `SELECT version, body FROM case_versions WHERE subject = $1 AND version < $2 ORDER BY version DESC LIMIT $3`,
		kernel.CaseSubject(id), cmp.Or(cursor, math.MaxInt64), limit+1), limit)
}

func (tx *txn) claims(id string) []*api.CaseClaim {
	return queryRecords[api.CaseClaim](tx, `SELECT body FROM claims WHERE subject = $1 ORDER BY seq`, kernel.CaseSubject(id))
}

// PutClaim keeps a case's new claim, or that one has been superseded.
func (tx *txn) PutClaim(caseID string, c *api.CaseClaim) {
	tx.exec(`INSERT INTO claims (subject, id, body) VALUES ($1, $2, $3) ON CONFLICT (subject, id) DO UPDATE SET body = $3`, kernel.CaseSubject(caseID), c.ID, canon.Encode(c))
}

// CaseIntents is all the open intents of a case, and then so many of those that are done. Each lot is newest first.
func (tx *txn) CaseIntents(id string, mostDone int) []*kernel.Intent {
	const query = `SELECT i.body FROM marks m JOIN intents i ON i.seq = m.story
		WHERE m.mark IN ($1, $5) AND i.phase >= $2 AND i.phase <= $3 ORDER BY m.story DESC LIMIT $4`
	mark := hashName(kernel.ByCase, id)
	erased := tx.dataKey().Digest(mark)
	all := queryRecords[kernel.Intent](tx, query, mark, phaseOpen, phaseOpenShared, math.MaxInt32, erased)
	return append(all, queryRecords[kernel.Intent](tx, query, mark, phaseDone, phaseDone, mostDone, erased)...)
}

// CaseOutputs names the latest outputs that agents have offered for a case.
func (tx *txn) CaseOutputs(id string, limit int) []string {
	return queryColumn[string](tx, `SELECT s.id FROM marks m JOIN stories s ON s.seq = m.story WHERE m.mark = $1 AND s.erased = 0 ORDER BY m.story DESC LIMIT $2`,
		hashName(kernel.ByOutput, id), limit)
}

// EraseCase forgets a case and its claims, but for the number of its last version. It says how many events had content.
func (tx *txn) EraseCase(id string) (events int) {
	subject := kernel.CaseSubject(id)
	tx.exec(`DELETE FROM case_versions WHERE subject = $1`, subject)
	tx.exec(`DELETE FROM claims WHERE subject = $1`, subject)
	return tx.Erase(subject, nil)
}
