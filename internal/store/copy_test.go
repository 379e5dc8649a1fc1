package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/testkit/pgtest"
)

// schema asks the database itself for "table column kind", so that a test cannot miss what a migration adds.
func (r testStore) schema() []string {
	query := `SELECT t.name || ' ' || c.name || ' ' || lower(c.type) FROM sqlite_schema t, pragma_table_info(t.name) c WHERE t.type = 'table'`
	if r.IsShared() {
		query = `SELECT table_name || ' ' || column_name || ' ' || replace(replace(data_type, 'bigint', 'integer'), 'bytea', 'blob')
			FROM information_schema.columns WHERE table_schema = 'public'`
	}
	all := slices.DeleteFunc(r.queryStrings(query), func(c string) bool { return strings.HasPrefix(c, "migrations ") || strings.HasPrefix(c, "sqlite_") })
	slices.Sort(all)
	return all
}

// fillRows is more than one batch of a copy.
const fillRows = 60

// fill puts distinct values in every column of every table.
func (r testStore) fill() {
	columns, kinds := map[string][]string{}, map[string][]string{}
	for _, c := range r.schema() {
		words := strings.Fields(c)
		columns[words[0]], kinds[words[0]] = append(columns[words[0]], words[1]), append(kinds[words[0]], words[2])
	}
	r.write(func(tx *WriteTx) {
		for table, names := range columns {
			var values []any
			for n := range fillRows * len(names) {
				values = append(values, map[string]any{"integer": int64(n + 1), "text": fmt.Sprint("é", n), "blob": []byte{0, 0xff, byte(n)}}[kinds[table][n%len(names)]])
			}
			tx.insert(table, strings.Join(names, ", "), values)
		}
	})
	r.putIntents(newIntent("with nulls", api.Failed))
}

// dump returns every value that a copy must have, by column. Worker reads and sessions are not copied.
func (r testStore) dump() map[string][]string {
	all := map[string][]string{}
	for _, c := range r.schema() {
		if words := strings.Fields(c); words[0] != "errands" && words[0] != "passes" {
			for _, value := range read(r, func(tx *ReadTx) ([]any, error) { return queryColumn[any](tx, `SELECT `+words[1]+` FROM `+words[0]) }) {
				all[c] = append(all[c], fmt.Sprintf("%#v", value))
			}
			slices.Sort(all[c])
		}
	}
	return all
}

func (r testStore) checkCopy(want map[string][]string) {
	r.t.Helper()
	got := r.dump()
	for c := range want {
		if !slices.Equal(got[c], want[c]) {
			r.t.Errorf("%s was not copied: got %.3q…, want %.3q…", c, got[c], want[c])
		}
	}
	checkString(r.t, "sessions", r.queryStrings(`SELECT hash FROM passes`), "[]")
	must(r.t, r.Write(r.t.Context(), addIntent("next", succeed)))
	checkString(r.t, "new rows come last", r.queryStrings(`SELECT i.id FROM intents i WHERE seq = (SELECT max(seq) FROM stories)`), "[next]")
	checkString(r.t, "new events too", r.queryStrings(`SELECT subject FROM events ORDER BY seq DESC LIMIT 1`), "[next]")
}

func TestSQLiteAndPostgresSchemasMatch(t *testing.T) {
	t.Parallel()
	equal(t, "columns", openTestStore(t, pgtest.Database(t)).schema(), openTestStore(t, "").schema())
}

func TestBackupCopiesEveryColumn(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, live testStore) {
		live.fill()
		file, restored := openTestStore(t, ""), openTestStore(t, "")
		if live.IsShared() {
			restored = openTestStore(t, pgtest.Database(t))
		}
		events, err := live.Backup(t.Context(), file.Store)
		must(t, err)
		equal(t, "events", events, fillRows)
		file.write(func(tx *WriteTx) { equal(t, "marked", mustRead(tx.BackupMark()) != "", true); tx.MarkBackup(farFuture) })
		_, err = file.Backup(t.Context(), restored.Store)
		must(t, err)
		restored.write(func(tx *WriteTx) {
			equal(t, "a copy of a backup is as old", mustRead(tx.BackupMark()), "2200-01-01T00:00:00Z")
		})
		restored.write((*WriteTx).DeleteBackupMark)
		restored.checkCopy(live.dump())
		_, err = live.Backup(t.Context(), file.Store)
		equal(t, "a record is not overwritten", errors.Is(err, ErrNotEmpty), true)
	})
}

func TestMoveCopiesEveryColumnAndRetiresTheFile(t *testing.T) {
	t.Parallel()
	from, to := openTestStore(t, ""), openTestStore(t, pgtest.Database(t))
	from.fill()
	running, want := openTestStore(t, from.where), from.dump()
	events, err := from.Move(t.Context(), to.Store)
	must(t, err)
	equal(t, "events", events, fillRows)
	to.checkCopy(want)
	equal(t, "the installation keeps its name", openTestStore(t, to.where).origin, from.origin)
	_, reopened := Open(t.Context(), from.where)
	for _, err := range []error{reopened, running.Write(t.Context(), addIntent("late", succeed))} {
		equal(t, fmt.Sprint(err), strings.Contains(fmt.Sprint(err), "moved to PostgreSQL"), true)
	}
}

func TestFailedMoveLeavesSourceUsable(t *testing.T) {
	t.Parallel()
	for name, sabotage := range map[string]func(*WriteTx) error{
		"the copy fails":              func(tx *WriteTx) error { tx.exec(`DROP TABLE charges`); return nil },
		"a server starts on it first": addIntent("theirs", succeed),
	} {
		t.Run(name, func(t *testing.T) {
			from, to := openTestStore(t, ""), openTestStore(t, pgtest.Database(t))
			from.fill()
			sabotageOnce := sync.OnceFunc(func() { must(t, to.Write(t.Context(), sabotage)) })
			_, err := from.Move(t.Context(), to.WithInterceptor(func(_ context.Context, write bool, run func() error) error {
				if write {
					sabotageOnce()
				}
				return run()
			}))
			equal(t, "refused", err != nil, true)
			must(t, openTestStore(t, from.where).Write(t.Context(), addIntent("next", succeed)))
		})
	}
}
