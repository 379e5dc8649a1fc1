//go:build unix

package osfile

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/ncruces/go-sqlite3"
)

func TestSQLiteSideFilesInheritDatabasePermissions(t *testing.T) {
	for mode, suffix := range map[string]string{"WAL": "-wal", "PERSIST": "-journal"} {
		path := "/" + filepath.Join(t.TempDir(), "a b+c&d=e?#%20é.db") // starts with //, like a Windows share
		if err := os.WriteFile(path, nil, 0o600); err != nil {
			t.Fatal(err)
		}
		db, err := sqlite3.Open(SQLiteURI(path, "mode=rw"))
		if err != nil {
			t.Fatal(err)
		}
		err = db.Exec(`PRAGMA journal_mode = ` + mode + `; CREATE TABLE secrets (word)`)
		beside, missing := os.Stat(path + suffix)
		if err := errors.Join(err, missing, db.Close()); err != nil {
			t.Fatal(err)
		}
		if got := beside.Mode().Perm(); got != 0o600 {
			t.Errorf("%s is %v", suffix, got)
		}
	}
}
