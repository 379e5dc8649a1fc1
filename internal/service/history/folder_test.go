package history_test

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/server"
	"github.com/doorsill/doorsill/internal/service/history"
	"github.com/doorsill/doorsill/internal/store"
	"github.com/doorsill/doorsill/internal/testkit/pgtest"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

func TestMain(m *testing.M) { pgtest.MainParallel(m) }

// haltNote returns the start of the note of the halt in force, or "sending".
func haltNote(t *testing.T, s *Site) string {
	t.Helper()
	halts := Must(s.Admin.Halts(t.Context()))(t).Halts
	if len(halts) == 0 {
		return "sending"
	}
	return strings.FieldsFunc(halts[0].Note, func(r rune) bool { return r == ',' || r == '2' })[0]
}

// readyz returns the status of a door's readiness check, and whether its reply mentions lost history.
func readyz(t *testing.T, door string) (status int, lost bool) {
	t.Helper()
	reply, err := http.Get(door + "/readyz")
	Check(t, err)
	defer reply.Body.Close()
	return reply.StatusCode, strings.Contains(string(Must(io.ReadAll(reply.Body))(t)), "lost history")
}

func stop(t *testing.T, s *Site) { t.Helper(); Check(t, s.Stop(t.Context())) }

func startError(t *testing.T, s *Site) string {
	t.Helper()
	started, err := server.Start(t.Context(), s.Config)
	if err == nil {
		Check(t, started.Stop(t.Context()))
		return "it started"
	}
	return err.Error()
}

func TestRestartOrRenameDoesNotHalt(t *testing.T) {
	t.Parallel()
	pgtest.Each(t, func(t *testing.T, database string) {
		s := Start(t, server.Config{Database: database})
		Want(t, "200 verified", Outcome(s.Propose(Pay("a", "a", 1), Patience)))
		stop(t, s)
		renamed := filepath.Join(t.TempDir(), "renamed")
		Check(t, os.Rename(s.Config.Data, renamed))
		s = s.From(renamed)
		Want(t, "sending 200 verified [a b]", haltNote(t, s), Outcome(s.Propose(Pay("b", "b", 1), Patience)), s.Target.Effects())
	})
}

func TestCopiedDataFolderHaltsUntilResume(t *testing.T) {
	t.Parallel()
	s := Start(t, server.Config{})
	stop(t, s)
	copied := t.TempDir()
	Check(t, os.CopyFS(copied, os.DirFS(s.Config.Data)))
	s = s.From(copied)
	Want(t, "the database is a copy 409 halted []", haltNote(t, s), Outcome(s.Propose(Pay("a", "a", 1), Patience)), s.Target.Effects())
	status, lost := readyz(t, s.URLs.Agent)
	Want(t, "503 true", status, lost)
	status, _ = readyz(t, s.URLs.Operator)
	Want(t, "200", status)

	Must(s.Admin.Resume(t.Context(), api.HaltRequest{}))(t)
	status, _ = readyz(t, s.URLs.Agent)
	stop(t, s)
	s = s.From(copied)
	Want(t, "200 sending 200 reported [x]", status, haltNote(t, s), Outcome(s.Propose(Do("note", "x"), Patience)), s.Target.Effects())
}

func TestMissingWALIsRejectedWithoutWriting(t *testing.T) {
	t.Parallel()
	s := Start(t, server.Config{})
	Want(t, "200 verified", Outcome(s.Propose(Pay("a", "a", 1), Patience)))
	// An open connection keeps the write-ahead log from being checkpointed at the stop, as a crash does.
	other := s.SQL()
	Must(other.Exec(`SELECT count(*) FROM events`))(t)
	stop(t, s)
	crashed := t.TempDir()
	Check(t, os.CopyFS(crashed, os.DirFS(s.Config.Data)))
	wal := filepath.Join(crashed, server.DatabaseFile+"-wal")
	Check(t, os.Rename(wal, wal+".kept"))

	s.Config.Data = crashed
	Want(t, "true", strings.Contains(startError(t, s), wal+" is missing"))
	Check(t, os.Rename(wal+".kept", wal))
	s = s.From(crashed)
	Want(t, "true [a]", s.Propose(Pay("a", "a", 1), Patience).Duplicate, s.Target.Effects())
}

func TestOlderDatabaseFileRequiresRestore(t *testing.T) {
	t.Parallel()
	s := Start(t, server.Config{})
	stop(t, s)
	file := filepath.Join(s.Config.Data, server.DatabaseFile)
	older := Must(os.ReadFile(file))(t)
	s = s.From(s.Config.Data)
	Want(t, "200 verified", Outcome(s.Propose(Pay("a", "a", 1), Patience)))
	stop(t, s)
	Check(t, os.WriteFile(file, older, 0o600))
	Want(t, "true", strings.Contains(startError(t, s), "restore --in-place"))

	db := Must(store.Open(t.Context(), file))(t)
	Check(t, db.WriteExclusive(t.Context(), func(tx *store.WriteTx) error { tx.MarkBackup(Must(tx.LastEventTime())(t)); return nil }))
	Check(t, db.Close())
	Want(t, "the database was restored from a backup of ", haltNote(t, s.From(s.Config.Data)))
}

func TestEmptyReplacementDatabaseIsRejected(t *testing.T) {
	t.Parallel()
	pgtest.Each(t, func(t *testing.T, database string) {
		s := Start(t, server.Config{Database: database})
		stop(t, s)
		if database == "" {
			Check(t, os.Remove(filepath.Join(s.Config.Data, server.DatabaseFile)))
		} else {
			Must(s.SQL().Exec(`DROP SCHEMA public CASCADE; CREATE SCHEMA public`))(t)
		}
		Want(t, "true", strings.HasPrefix(startError(t, s), "the database is empty"))
		Check(t, os.Remove(filepath.Join(s.Config.Data, history.JournalFile)))
		Want(t, "it started", startError(t, s))
	})
}

// overwrite copies the database and the journal over those of a folder, which keep their inodes, as with cp.
func overwrite(t *testing.T, from, to string) {
	for _, name := range []string{server.DatabaseFile, history.JournalFile} {
		Check(t, os.WriteFile(filepath.Join(to, name), Must(os.ReadFile(filepath.Join(from, name)))(t), 0o600))
	}
}

func TestOverwriteWithOlderFolderHalts(t *testing.T) {
	t.Parallel()
	s, older := Start(t, server.Config{}), t.TempDir()
	Must(s.Admin.Halt(t.Context(), api.HaltRequest{Note: "an incident"}))(t)
	stop(t, s)
	Check(t, os.CopyFS(older, os.DirFS(s.Config.Data)))
	stop(t, s.From(s.Config.Data))
	overwrite(t, older, s.Config.Data)
	s = s.From(s.Config.Data)
	note := Must(s.Admin.Halts(t.Context()))(t).Halts[0].Note
	Want(t, "the database is a copy true", haltNote(t, s), strings.HasSuffix(note, "an earlier halt by person:admin: an incident"))
}

func TestReplacingFilesWhileRunningStopsSends(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(folder string) error{
		"deleted": func(folder string) error { return os.Remove(filepath.Join(folder, server.DatabaseFile)) },
		"overwritten": func(folder string) error {
			return os.WriteFile(filepath.Join(folder, history.JournalFile), []byte("{}"), 0o600)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := Start(t, server.Config{})
			Check(t, change(s.Config.Data))
			status, _ := readyz(t, s.URLs.Operator)
			Want(t, "503 503", status, Status(s.Agent.Propose(t.Context(), Pay("a", "a", 1), client.Options{Wait: Patience})))
			stop(t, s)
			Want(t, "[]", s.Target.Effects())
		})
	}
}
