package history

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"slices"

	"github.com/doorsill/doorsill/internal/canon"
	"github.com/doorsill/doorsill/internal/private"
	"github.com/doorsill/doorsill/internal/store"
)

// JournalFile is the journal's name in the data folder.
const JournalFile = "commits.json"

// maxRevocations is how many of the latest revocations the journal holds.
const maxRevocations = 1000

// journal is what a data folder remembers of its database, outside of it.
type journal struct {
	// Database is a digest of where the database is, and Origin names the record in it.
	Database string         `json:"database"`
	Origin   string         `json:"origin"`
	Timeline store.Timeline `json:"timeline,omitzero"`
	// Losses is how many were on record. Any further one accounts for the commits that are missing.
	Losses      int                `json:"losses,omitzero"`
	Commits     []store.Commit     `json:"commits,omitempty"`
	Revocations []store.Revocation `json:"revocations,omitempty"`
}

// loadJournal takes up the journal of the last process, if that served from the same record.
func (m *Monitor) loadJournal(tx *store.Tx, database string) error {
	m.journal = journal{Database: locate(database), Origin: m.store.Origin()}
	text, err := os.ReadFile(m.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	var last journal
	if err == nil {
		err = json.Unmarshal(text, &last)
	}
	if err != nil {
		return fmt.Errorf("%s cannot be read: %w; it is how lost history is noticed, and if the database is whole you may delete it", m.path, err)
	}
	isBackup := tx.BackupMark() != ""
	lacks := func(c store.Commit) bool { return !tx.Has(c) && len(tx.Losses().Found) <= last.Losses }
	switch {
	case last.Origin != m.journal.Origin && last.Database == m.journal.Database && !isBackup:
		return fmt.Errorf("the database is empty, or is not the one that this data folder last served from; "+
			"put that one back or restore a backup, or delete %s to go on with this one", m.path)
	case last.Origin != m.journal.Origin:
		return nil
	case !m.store.Shared() && !isBackup && slices.ContainsFunc(last.Commits, lacks):
		// Any write would make the missing file useless.
		return fmt.Errorf("the database lacks its latest commits: %s-wal is missing, or the database is an older copy; "+
			"put that file back, or run doorsill restore --in-place to go on without them", database)
	}
	last.Database = m.journal.Database
	m.journal = last
	return nil
}

// locate is the same for every SQLite file, since that is always the data folder's own.
func locate(database string) string {
	address, err := url.Parse(database)
	if err != nil || !store.IsURL(database) {
		return "sqlite"
	}
	return canon.Digest("database", address.Host+address.Path)
}

// Save writes the latest commits and revocations to the journal.
func (m *Monitor) Save() error {
	m.collectRevocations()
	m.journal.Commits = m.store.LatestCommits()
	text := canon.Encode(m.journal)
	if bytes.Equal(text, m.saved) {
		return nil
	}
	if err := private.Replace(m.path, text); err != nil {
		return err
	}
	m.saved = text
	return nil
}

func (m *Monitor) collectRevocations() {
	all := slices.Concat(m.journal.Revocations, m.store.TakeRevocations())
	m.journal.Revocations = all[max(len(all)-maxRevocations, 0):]
}
