package store

import (
	"context"
	"errors"
	"fmt"
	"strings"
)

// copiedTables lists the tables and columns that a backup or a move copies. Add every new table and column here. Worker
// reads are left out because they are short-lived, and sessions so that a copy signs nobody in.
var copiedTables = [][2]string{
	{"settings", "name, value"},
	{"releases", "digest, source"},
	{"manifests", "seq, id, body, source"},
	{"findings", "kind, count, body"},
	{"keyings", "action, digest"},
	{"signing_keys", "public_key, added_at"},
	{"data_keys", "public_key, encrypted"},
	{"halts", "connector, body"},
	{"people", "id, token_hash, body"},
	{"workers", "id, token_hash, body"},
	{"runtimes", "id, body"},
	{"grants", "seq, id, token_hash, root, agent, ends_at, body"},
	{"intents", "seq, id, action, grant_id, requestor, repeat_of, undoes, consequence, state, since, phase, connector, ready_at, due_at, body"},
	{"fences", "seq, name, effects"},
	{"places", "fence, intent, standing, since"},
	{"meters", "name, since, total, budget, currency"},
	{"charges", "meter, charged_at, holder, amount, held"},
	{"request_keys", "grant_id, key, subject, body"},
	{"last_reads", "grant_id, resources, read_at, body"},
	{"advances", "seq, id, key, usable_until, body"},
	{"outbox", "intent, outlet, id, state, made_at, due_at, attempts"},
	{"outlets", "name, body"},
	{"cases", "seq, subject, version"},
	{"case_versions", "subject, version, body"},
	{"claims", "seq, subject, id, body"},
	{"stories", "seq, id, action, requestor, agent, standing, at, erased"},
	{"tasks", "id, grant_id, context, made_at"},
	{"runs", "seq, id, requestor, body"},
	{"catalogues", "digest, body"},
	{"turns", "run, grant_id, number, body"},
	{"steps", "run, number, key, action, intent, returned, body"},
	{"tallies", "at, verdict, count"},
	{"marks", "mark, story"},
	{"sign_ins", "person, newest, barred"},
	{"proofs", "id, ends_at"},
	{"gaps", "event"},
	{"log", "position, event, hashes"},
	{"events", "seq, subject, body, salt, content"},
}

// ErrNotEmpty refuses a copy into a database that already has events.
var ErrNotEmpty = errors.New("it already holds a record; give an empty one")

// Backup copies one snapshot of s into an empty store, marks that as a backup, and returns the number of events. A
// server may be running on s.
func (s *Store) Backup(ctx context.Context, to *Store) (events int64, err error) {
	return s.copy(ctx, to, func(from *ReadTx, into *WriteTx) error {
		mark, err := from.BackupMark()
		if mark == "" { // a copy of a backup keeps that backup's time
			into.MarkBackup(from.Now())
		}
		return err
	})
}

// movedSetting marks a SQLite database that has been retired by [Store.Move].
const movedSetting = "moved"

// Move copies the SQLite database s into an empty store, and retires s. A server that still runs on s can record
// nothing from then on, so it sends nothing. If the copy is known to have failed, s is usable again.
func (s *Store) Move(ctx context.Context, to *Store) (events int64, err error) {
	if err := to.Read(ctx, (*ReadTx).checkEmpty); err != nil {
		return 0, err
	}
	err = s.WriteExclusive(ctx, func(tx *WriteTx) error {
		tx.putSetting(movedSetting, "true")
		tx.exec(`CREATE TRIGGER moved BEFORE INSERT ON events BEGIN SELECT raise(ABORT, 'this database has moved to PostgreSQL'); END`)
		return nil
	})
	if err != nil {
		return 0, err
	}
	events, err = s.copy(ctx, to, func(_ *ReadTx, into *WriteTx) error {
		into.deleteSetting(movedSetting)
		return nil
	})
	if err == nil {
		return events, nil
	}

	// Only one of the two may be live, so s is restored only if the copy is known not to have committed.
	ctx = context.WithoutCancel(ctx)
	if !errors.Is(err, ErrNotEmpty) {
		if checkErr := to.WriteExclusive(ctx, func(tx *WriteTx) error { return tx.checkEmpty() }); checkErr != nil {
			return events, err
		}
	}
	return events, errors.Join(err, s.WriteExclusive(ctx, func(tx *WriteTx) error {
		tx.exec(`DROP TRIGGER moved`)
		tx.deleteSetting(movedSetting)
		return nil
	}))
}

func (tx *ReadTx) checkEmpty() error {
	events, err := queryColumn[int64](tx, `SELECT seq FROM events LIMIT 1`)
	if len(events) > 0 {
		return ErrNotEmpty
	}
	return err
}

func (s *Store) copy(ctx context.Context, to *Store, finish func(from *ReadTx, into *WriteTx) error) (events int64, err error) {
	err = s.Read(ctx, func(from *ReadTx) error {
		from.allowSlow(timeouts.maintenance)
		from.Now() // fixes the time at the start of the snapshot
		return to.WriteExclusive(ctx, func(into *WriteTx) (err error) {
			if err := into.checkEmpty(); err != nil {
				return err
			}
			into.allowSlow(timeouts.maintenance)
			into.exec(`DELETE FROM settings`)
			for _, table := range copiedTables {
				events, err = copyTable(ctx, from, into, table[0], table[1]) // the last table is events
				if err != nil {
					return err
				}
			}
			return finish(from, into)
		})
	})
	return events, err
}

func copyTable(ctx context.Context, from *ReadTx, into *WriteTx, table, columns string) (rows int64, err error) {
	const batch = 64
	width := strings.Count(columns, ",") + 1
	values, dest := make([]any, width), make([]any, width)
	for n := range values {
		dest[n] = &values[n]
	}
	var pending []any
	flush := func() {
		into.fail(ctx.Err())
		into.insert(table, columns, pending)
		_ = into.flush() // any error is returned below
		pending = nil
	}
	err = from.query(fmt.Sprintf(`SELECT %s FROM %s`, columns, table), nil, dest, func() {
		pending = append(pending, values...)
		rows++
		if rows%batch == 0 {
			flush()
		}
	})
	if err != nil {
		return 0, err
	}
	flush()
	if into.store.shared && strings.HasPrefix(columns, "seq") && table != "intents" { // an intent has its search entry's number
		into.exec(fmt.Sprintf(`SELECT setval(pg_get_serial_sequence('%s', 'seq'), max(seq)) FROM %[1]s`, table))
	}
	return rows, into.err
}
