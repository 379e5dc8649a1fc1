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
func (r rig) schema() []string {
	query := `SELECT t.name || ' ' || c.name || ' ' || lower(c.type) FROM sqlite_schema t, pragma_table_info(t.name) c WHERE t.type = 'table'`
	if r.Shared() {
		query = `SELECT table_name || ' ' || column_name || ' ' || replace(replace(data_type, 'bigint', 'integer'), 'bytea', 'blob')
			FROM information_schema.columns WHERE table_schema = 'public'`
	}
	all := slices.DeleteFunc(r.texts(query), func(c string) bool { return strings.HasPrefix(c, "migrations ") || strings.HasPrefix(c, "sqlite_") })
	slices.Sort(all)
	return all
}

// filled is more than one batch of a copy.
const filled = 60

// fill gives every column of every table values of its own.
func (r rig) fill() {
	columns, kinds := map[string][]string{}, map[string][]string{}
	for _, c := range r.schema() {
		words := strings.Fields(c)
		columns[words[0]], kinds[words[0]] = append(columns[words[0]], words[1]), append(kinds[words[0]], words[2])
	}
	r.write(func(tx *Tx) {
		for table, names := range columns {
			var values []any
			for n := range filled * len(names) {
				values = append(values, map[string]any{"integer": int64(n + 1), "text": fmt.Sprint("é", n), "blob": []byte{0, 0xff, byte(n)}}[kinds[table][n%len(names)]])
			}
			tx.insert(table, strings.Join(names, ", "), values)
		}
	})
	r.keep(intent("with nulls", api.Failed))
}

// dump has every value that is worth keeping, by column. Errands die with their askers, and passes stay behind.
func (r rig) dump() map[string][]string {
	all := map[string][]string{}
	for _, c := range r.schema() {
		if words := strings.Fields(c); words[0] != "errands" && words[0] != "passes" {
			for _, value := range read(r, func(tx *Tx) []any { return column[any](tx, `SELECT `+words[1]+` FROM `+words[0]) }) {
				all[c] = append(all[c], fmt.Sprintf("%#v", value))
			}
			slices.Sort(all[c])
		}
	}
	return all
}

func (r rig) isCopyOf(want map[string][]string) {
	r.t.Helper()
	got := r.dump()
	for c := range want {
		if !slices.Equal(got[c], want[c]) {
			r.t.Errorf("%s was not copied: got %.3q…, want %.3q…", c, got[c], want[c])
		}
	}
	prints(r.t, "passes", r.texts(`SELECT hash FROM passes`), "[]")
	must(r.t, r.Write(r.t.Context(), add("next", well)))
	prints(r.t, "new rows come last", r.texts(`SELECT i.id FROM intents i WHERE seq = (SELECT max(seq) FROM stories)`), "[next]")
	prints(r.t, "new events too", r.texts(`SELECT subject FROM events ORDER BY seq DESC LIMIT 1`), "[next]")
}

func TestBothDatabasesHaveOneSchema(t *testing.T) {
	equal(t, "columns", openRig(t, pgtest.Database(t)).schema(), openRig(t, "").schema())
}

func TestBackupCopiesEveryColumn(t *testing.T) {
	onBoth(t, func(t *testing.T, live rig) {
		live.fill()
		file, restored := openRig(t, ""), openRig(t, "")
		if live.Shared() {
			restored = openRig(t, pgtest.Database(t))
		}
		events, err := live.Backup(t.Context(), file.Store)
		must(t, err)
		equal(t, "events", events, filled)
		file.write(func(tx *Tx) { equal(t, "marked", tx.BackupMark() != "", true); tx.MarkBackup(far) })
		_, err = file.Backup(t.Context(), restored.Store)
		must(t, err)
		restored.write(func(tx *Tx) { equal(t, "a copy of a backup is as old", tx.BackupMark(), "2200-01-01T00:00:00Z") })
		restored.write((*Tx).DeleteBackupMark)
		restored.isCopyOf(live.dump())
		_, err = live.Backup(t.Context(), file.Store)
		equal(t, "a record is not overwritten", errors.Is(err, ErrNotEmpty), true)
	})
}

func TestMoveCopiesEveryColumnAndRetiresTheFile(t *testing.T) {
	from, to := openRig(t, ""), openRig(t, pgtest.Database(t))
	from.fill()
	running, want := openRig(t, from.where), from.dump()
	events, err := from.Move(t.Context(), to.Store)
	must(t, err)
	equal(t, "events", events, filled)
	to.isCopyOf(want)
	equal(t, "the installation keeps its name", openRig(t, to.where).source, from.source)
	_, reopened := Open(t.Context(), from.where)
	for _, err := range []error{reopened, running.Write(t.Context(), add("late", well))} {
		equal(t, fmt.Sprint(err), strings.Contains(fmt.Sprint(err), "moved to PostgreSQL"), true)
	}
}

func TestAFailedMoveLeavesTheFileLive(t *testing.T) {
	for name, spoil := range map[string]func(*Tx) error{
		"the copy fails":              func(tx *Tx) error { tx.exec(`DROP TABLE charges`); return nil },
		"a server starts on it first": add("theirs", well),
	} {
		t.Run(name, func(t *testing.T) {
			from, to := openRig(t, ""), openRig(t, pgtest.Database(t))
			from.fill()
			spoiled := sync.OnceFunc(func() { must(t, to.Write(t.Context(), spoil)) })
			_, err := from.Move(t.Context(), to.Through(func(_ context.Context, write bool, run func() error) func() error {
				if write {
					spoiled()
				}
				return run
			}))
			equal(t, "refused", err != nil, true)
			must(t, openRig(t, from.where).Write(t.Context(), add("next", well)))
		})
	}
}
