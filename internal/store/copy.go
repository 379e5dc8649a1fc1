package store

import (
	"context"
	"errors"
	"fmt"
	"strings"
)

// copiedTables has the columns of all that is worth keeping. Errands are not, and a copy must let nobody in by a pass.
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

// ErrNotEmpty refuses a copy that would overwrite a record.
var ErrNotEmpty = errors.New("it already holds a record; give an empty one")

// Backup copies one snapshot of s into an empty store, marked as a backup, and
// says how many events it holds. The server may be running.
func (s *Store) Backup(ctx context.Context, to *Store) (events int64, err error) {
	return s.copy(ctx, to, func(from, into *txn) {
		if from.setting(backupSetting) == "" { // a copy of a backup is as old as that
			into.MarkBackup(from.Now())
		}
	})
}

// Move copies the SQLite database s into an empty store, and retires s. A
// server that still runs on s can record nothing from then on, so it sends nothing.
func (s *Store) Move(ctx context.Context, to *Store) (events int64, err error) {
	if err := to.txRead(ctx, (*txn).checkEmpty); err != nil {
		return 0, err
	}
	err = s.txWriteExclusive(ctx, func(tx *txn) error {
		tx.putSetting(movedSetting, "true")
		tx.exec(`CREATE TRIGGER moved BEFORE INSERT ON events BEGIN SELECT raise(ABORT, 'this database has moved to PostgreSQL'); END`)
		return nil
	})
	if err != nil {
		return 0, err
	}
	events, err = s.copy(ctx, to, func(_, into *txn) { into.exec(`DELETE FROM settings WHERE name = $1`, movedSetting) })
	// Only one of the two may be live, so s comes back only if the copy is known not to have committed.
	if ctx := context.WithoutCancel(ctx); errors.Is(err, ErrNotEmpty) || err != nil && to.txWriteExclusive(ctx, (*txn).checkEmpty) == nil {
		err = errors.Join(err, s.txWriteExclusive(ctx, func(tx *txn) error {
			tx.exec(`DROP TRIGGER moved`)
			tx.exec(`DELETE FROM settings WHERE name = $1`, movedSetting)
			return nil
		}))
	}
	return events, err
}

func (tx *txn) checkEmpty() error {
	if len(queryColumn[int64](tx, `SELECT seq FROM events LIMIT 1`)) > 0 {
		return ErrNotEmpty
	}
	return nil
}

func (s *Store) copy(ctx context.Context, to *Store, finish func(from, into *txn)) (events int64, err error) {
	err = s.txRead(ctx, func(from *txn) error {
		from.allowSlow(timeouts.maintenance)
		from.Now()
		return to.txWriteExclusive(ctx, func(into *txn) error {
			if err := into.checkEmpty(); err != nil {
				return err
			}
			into.allowSlow(timeouts.maintenance)
			into.exec(`DELETE FROM settings`)
			for _, table := range copiedTables {
				events = copyTable(ctx, from, into, table[0], table[1]) // the last is events
			}
			finish(from, into)
			return errors.Join(from.err, ctx.Err())
		})
	})
	return events, err
}

func copyTable(ctx context.Context, from, into *txn, table, columns string) (rows int64) {
	const batch = 64
	width := strings.Count(columns, ",") + 1
	values, places := make([]any, width), make([]any, width)
	for n := range values {
		places[n] = &values[n]
	}
	var pending []any
	flush := func() {
		if ctx.Err() == nil {
			into.insert(table, columns, pending)
			into.flush()
		}
		pending = nil
	}
	from.query(fmt.Sprintf(`SELECT %s FROM %s`, columns, table), nil, places, func() {
		pending, rows = append(pending, values...), rows+1
		if rows%batch == 0 {
			flush()
		}
	})
	flush()
	if into.store.shared && strings.HasPrefix(columns, "seq") && table != "intents" {
		into.exec(fmt.Sprintf(`SELECT setval(pg_get_serial_sequence('%s', 'seq'), max(seq)) FROM %[1]s`, table))
	}
	return rows
}
