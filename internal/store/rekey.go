package store

import (
	"slices"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/datakey"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release/policy"
)

// rekeyBatchSize is how many rows are held in memory while a table is rewritten.
const rekeyBatchSize = 500

// adoptDataKey rewrites the rows for a new data key. That is either the first, in which case the plain digests that
// release 0.1.0 stored become keyed ones, or the replacement of a lost one.
func (tx *WriteTx) adoptDataKey(key datakey.Key, replaces bool) error {
	tx.newKey = key
	tx.allowSlow(timeouts.maintenance)
	if replaces {
		return tx.rebuildKeyedTables()
	}
	for _, table := range []struct {
		query string
		rekey func(string) error
	}{
		{`SELECT name FROM meters WHERE name > $1 ORDER BY name LIMIT $2`, tx.rekeyMeter},
		{`SELECT name FROM fences WHERE name > $1 ORDER BY name LIMIT $2`, tx.rekeyFence},
		{`SELECT DISTINCT grant_id FROM last_reads WHERE grant_id > $1 ORDER BY grant_id LIMIT $2`, tx.rekeyLastReads},
		{`SELECT id FROM runs WHERE id > $1 ORDER BY id LIMIT $2`, tx.rekeySteps},
		{`SELECT id FROM stories WHERE erased = 1 AND id > $1 ORDER BY id LIMIT $2`, tx.rekeyErased},
	} {
		if err := tx.eachValue(table.query, table.rekey); err != nil {
			return err
		}
	}
	return nil
}

// rebuildKeyedTables recreates the fences and the budgets' meters from the intents. Their names were hashed with the
// lost key, so they could no longer be found.
func (tx *WriteTx) rebuildKeyedTables() error {
	for _, table := range []string{"data_keys", "errands", "last_reads", "places", "fences"} {
		tx.exec(`DELETE FROM ` + table)
	}
	tx.exec(`DELETE FROM charges WHERE meter LIKE 'hmac-%'`)
	tx.exec(`DELETE FROM meters WHERE name LIKE 'hmac-%'`)
	return tx.eachValue(`SELECT id FROM intents WHERE id > $1 ORDER BY id LIMIT $2`, func(id string) error {
		i, err := tx.PeekIntent(id)
		if err != nil {
			return err
		}
		tx.updateFences(&kernel.Change{Intent: i})
		i.Charges = slices.DeleteFunc(i.Charges, func(c policy.Charge) bool { return tx.MeterName(c.Meter) == c.Meter })
		tx.updateCharges(nil, i)
		return nil
	})
}

// eachValue visits a text column in batches. The query must return, in order, up to $2 of the values after $1.
func (tx *ReadTx) eachValue(query string, visit func(string) error) error {
	for after := ""; ; {
		values, err := queryColumn[string](tx, query, after, rekeyBatchSize)
		if err != nil || len(values) == 0 {
			return err
		}
		for _, after = range values {
			if err := visit(after); err != nil {
				return err
			}
		}
	}
}

func (tx *WriteTx) rekeyMeter(name string) error {
	tx.exec(`UPDATE meters SET name = $2 WHERE name = $1`, name, tx.MeterName(name))
	tx.exec(`UPDATE charges SET meter = $2 WHERE meter = $1`, name, tx.MeterName(name))
	return tx.err
}

func (tx *WriteTx) rekeyFence(name string) error {
	tx.exec(`UPDATE fences SET name = $2 WHERE name = $1`, name, tx.dataKey().Digest(name))
	return tx.err
}

func (tx *WriteTx) rekeyLastReads(grant string) error {
	key := tx.dataKey()
	digests, err := queryColumn[string](tx.ReadTx, `SELECT resources FROM last_reads WHERE grant_id = $1`, grant)
	if err != nil {
		return err
	}
	for _, resources := range digests {
		read, err := queryRecord[kernel.LastRead](tx.ReadTx, `SELECT body FROM last_reads WHERE grant_id = $1 AND resources = $2`, grant, resources)
		if err != nil {
			return err
		}
		for name, digest := range read.Facts {
			read.Facts[name] = key.Digest(digest)
		}
		tx.exec(`UPDATE last_reads SET resources = $3, body = $4 WHERE grant_id = $1 AND resources = $2`,
			grant, resources, key.Digest(resources), canon.Encode(read))
	}
	return nil
}

func (tx *WriteTx) rekeySteps(run string) error {
	rows, err := queryRows[kernel.Step](tx.ReadTx, `SELECT number, body FROM steps WHERE run = $1`, run)
	for _, row := range rows {
		s := tx.hashStep(row.record)
		tx.exec(`UPDATE steps SET key = $3, body = $4 WHERE run = $1 AND number = $2`, run, row.seq, s.Key, canon.Encode(s))
	}
	return err
}

func (tx *WriteTx) rekeyErased(id string) error {
	i, err := tx.PeekIntent(id)
	if err != nil {
		return err
	}
	return tx.rekeyDigests(id, i)
}
