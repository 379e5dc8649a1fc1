package store

import (
	"slices"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/datakey"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release/policy"
)

// upgradeBatch is how many rows are held in memory while a table is rewritten.
const upgradeBatch = 500

// adoptDataKey brings the rows into line with a new data key: the first, or one that replaces a lost one.
func (tx *txn) adoptDataKey(key datakey.Key, replaces bool) {
	tx.newKey = key
	tx.allowSlow(timeouts.maintenance)
	if replaces {
		tx.rebuildKeyedTables()
		return
	}
	tx.eachValue(`SELECT name FROM meters WHERE name > $1 ORDER BY name LIMIT $2`, func(name string) {
		tx.exec(`UPDATE meters SET name = $2 WHERE name = $1`, name, tx.MeterName(name))
		tx.exec(`UPDATE charges SET meter = $2 WHERE meter = $1`, name, tx.MeterName(name))
	})
	tx.eachValue(`SELECT name FROM fences WHERE name > $1 ORDER BY name LIMIT $2`, func(name string) {
		tx.exec(`UPDATE fences SET name = $2 WHERE name = $1`, name, key.Digest(name))
	})
	tx.eachValue(`SELECT DISTINCT grant_id FROM last_reads WHERE grant_id > $1 ORDER BY grant_id LIMIT $2`, tx.rekeyLastReads)
	tx.eachValue(`SELECT id FROM runs WHERE id > $1 ORDER BY id LIMIT $2`, tx.rekeySteps)
	tx.eachValue(`SELECT id FROM stories WHERE erased = 1 AND id > $1 ORDER BY id LIMIT $2`, func(story string) { tx.rekeyDigests(story, tx.PeekIntent(story)) })
}

// rebuildKeyedTables makes the fences and the budgets' meters again from the intents, since their keyed names can no longer be found.
func (tx *txn) rebuildKeyedTables() {
	for _, table := range []string{"data_keys", "errands", "last_reads", "places", "fences"} {
		tx.exec(`DELETE FROM ` + table)
	}
	tx.exec(`DELETE FROM charges WHERE meter LIKE 'hmac-%'`)
	tx.exec(`DELETE FROM meters WHERE name LIKE 'hmac-%'`)
	tx.eachValue(`SELECT id FROM intents WHERE id > $1 ORDER BY id LIMIT $2`, func(id string) {
		i := tx.PeekIntent(id)
		tx.updateFences(nil, i)
		i.Charges = slices.DeleteFunc(i.Charges, func(c policy.Charge) bool { return tx.MeterName(c.Meter) == c.Meter })
		tx.updateCharges(nil, i)
	})
}

// eachValue visits the texts of a query that gives, in order, up to $2 of those after $1.
func (tx *txn) eachValue(query string, visit func(string)) {
	for after := ""; ; {
		values := queryColumn[string](tx, query, after, upgradeBatch)
		if len(values) == 0 {
			return
		}
		for _, after = range values {
			visit(after)
		}
	}
}

func (tx *txn) rekeyLastReads(grant string) {
	key := tx.dataKey()
	for _, resources := range queryColumn[string](tx, `SELECT resources FROM last_reads WHERE grant_id = $1`, grant) {
		for _, read := range queryRecords[kernel.LastRead](tx, `SELECT body FROM last_reads WHERE grant_id = $1 AND resources = $2`, grant, resources) {
			for name, digest := range read.Facts {
				read.Facts[name] = key.Digest(digest)
			}
			tx.exec(`UPDATE last_reads SET resources = $3, body = $4 WHERE grant_id = $1 AND resources = $2`, grant, resources, key.Digest(resources), canon.Encode(read))
		}
	}
}

func (tx *txn) rekeySteps(run string) {
	for _, row := range queryRows[kernel.Step](tx, `SELECT number, body FROM steps WHERE run = $1`, run) {
		s := tx.hashStep(row.record)
		tx.exec(`UPDATE steps SET key = $3, body = $4 WHERE run = $1 AND number = $2`, run, row.seq, s.Key, canon.Encode(s))
	}
}
