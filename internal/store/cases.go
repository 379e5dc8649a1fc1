package store

import (
	"math"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/kernel"
)

// Case returns the latest version of a case, or nil. It locks the case and its claims.
func (tx *ReadTx) Case(id string) (*api.Case, error) {
	tx.lock(kernel.CaseSubject(id))
	version, err := tx.CaseVersion(id)
	if err != nil {
		return nil, err
	}
	return tx.CaseAt(id, version)
}

// CaseVersion returns the number of a case's latest version, even if that has been erased. Zero means that the case
// has never existed.
func (tx *ReadTx) CaseVersion(id string) (int64, error) {
	return queryValue[int64](tx, `SELECT version FROM cases WHERE subject = $1`, kernel.CaseSubject(id))
}

// CaseAt returns one version of a case, or nil if it does not exist or has been erased.
func (tx *ReadTx) CaseAt(id string, version int64) (*api.Case, error) {
	return queryRecord[api.Case](tx, `SELECT body FROM case_versions WHERE subject = $1 AND version = $2`, kernel.CaseSubject(id), version)
}

// PutCase stores a case's next version. Lock the case first, with [ReadTx.Case].
func (tx *WriteTx) PutCase(c *api.Case) {
	subject := kernel.CaseSubject(c.ID)
	tx.exec(`INSERT INTO cases (subject, version) VALUES ($1, $2) ON CONFLICT (subject) DO UPDATE SET version = $2`, subject, c.Version)
	tx.exec(`INSERT INTO case_versions (subject, version, body) VALUES ($1, $2, $3)`, subject, c.Version, canon.Encode(c))
}

// Cases returns one page of everyone's cases, newest first.
func (tx *ReadTx) Cases(cursor int64, limit int) ([]*api.Case, int64, error) {
	return queryPage[api.Case](tx, limit, `SELECT c.seq, v.body FROM cases c JOIN case_versions v ON v.subject = c.subject AND v.version = c.version
		WHERE c.seq < $1 ORDER BY c.seq DESC LIMIT $2`, upperBound(cursor), limit+1)
}

// CaseHistory returns one page of a case's versions, newest first.
func (tx *ReadTx) CaseHistory(id string, cursor int64, limit int) ([]*api.Case, int64, error) {
	return queryPage[api.Case](tx, limit, `SELECT version, body FROM case_versions WHERE subject = $1 AND version < $2 ORDER BY version DESC LIMIT $3`,
		kernel.CaseSubject(id), upperBound(cursor), limit+1)
}

func (tx *ReadTx) claims(caseID string) ([]*api.CaseClaim, error) {
	return queryRecords[api.CaseClaim](tx, `SELECT body FROM claims WHERE subject = $1 ORDER BY seq`, kernel.CaseSubject(caseID))
}

// PutClaim stores a new claim, or updates one that has been superseded. Lock the case first.
func (tx *WriteTx) PutClaim(caseID string, c *api.CaseClaim) {
	tx.exec(`INSERT INTO claims (subject, id, body) VALUES ($1, $2, $3) ON CONFLICT (subject, id) DO UPDATE SET body = $3`,
		kernel.CaseSubject(caseID), c.ID, canon.Encode(c))
}

// CaseIntents returns all of a case's open intents, followed by up to maxDone that are done. Each group is newest first.
func (tx *ReadTx) CaseIntents(id string, maxDone int) (all []*kernel.Intent, err error) {
	const query = `SELECT i.body FROM marks m JOIN intents i ON i.seq = m.story
		WHERE m.mark IN ($1, $5) AND i.phase >= $2 AND i.phase <= $3 ORDER BY m.story DESC LIMIT $4`
	tag := hashName(kernel.ByCase, id)
	erasedTag := tx.dataKey().Digest(tag)
	keep := func(i *kernel.Intent) { all = append(all, i) }
	queueRecords(tx, keep, query, tag, phaseOpen, phaseOpenShared, math.MaxInt32, erasedTag)
	queueRecords(tx, keep, query, tag, phaseDone, phaseDone, maxDone, erasedTag)
	err = tx.flush()
	return all, err
}

// CaseOutputs returns the ids of the outputs that agents have offered for a case, newest first, without erased ones.
func (tx *ReadTx) CaseOutputs(id string, limit int) ([]string, error) {
	return queryColumn[string](tx, `SELECT s.id FROM marks m JOIN stories s ON s.seq = m.story WHERE m.mark = $1 AND s.erased = 0 ORDER BY m.story DESC LIMIT $2`,
		hashName(kernel.ByOutput, id), limit)
}

// EraseCase is [WriteTx.Erase] for a case. It also deletes the case's versions and claims, and keeps only the number of
// its last version.
func (tx *WriteTx) EraseCase(id string) (events int, err error) {
	subject := kernel.CaseSubject(id)
	tx.exec(`DELETE FROM case_versions WHERE subject = $1`, subject)
	tx.exec(`DELETE FROM claims WHERE subject = $1`, subject)
	return tx.Erase(subject, nil)
}
