package history

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/osfile"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/store"
)

// JournalFile is the journal's name in the data folder.
const JournalFile = "commits.json"

// maxRevocations is how many of the latest revocations the journal holds.
const maxRevocations = 1000

// journal is a file that records the latest commits outside the database, so that their loss can be detected.
type journal struct {
	// File is the identity of the journal's own file. A copy has another, even if it is written over a later journal.
	File osfile.ID `json:"file"`
	// Folder is a random id of the data folder, and Since is when a server first used it.
	Folder string    `json:"folder"`
	Since  time.Time `json:"since"`
	// Database is a digest of the database's address, and Origin is the name of the installation in it.
	Database string         `json:"database"`
	Origin   string         `json:"origin"`
	Timeline store.Timeline `json:"timeline,omitzero"`
	// Losses lists the losses that the database had recorded.
	Losses      []kernel.Loss      `json:"losses,omitempty"`
	Commits     []store.Commit     `json:"commits,omitempty"`
	Revocations []store.Revocation `json:"revocations,omitempty"`
	// Stopped is true if the process stopped cleanly, so that it made no commit after Commits.
	Stopped bool `json:"stopped,omitzero"`
}

// predatesLastLoss reports whether a loss was recorded after the journal was written. That loss accounts for any of the
// journal's commits that are missing.
func (j journal) predatesLastLoss(losses store.Losses) bool {
	return losses.Found != nil && !slices.ContainsFunc(j.Losses, func(l kernel.Loss) bool { return l.At.Equal(losses.Last().At) })
}

// loadJournal loads the journal of the previous process, if that used the same installation. Otherwise it starts a new
// one.
func (m *Monitor) loadJournal(tx *store.ReadTx) error {
	m.journal = journal{Folder: rand.Text(), Since: tx.Now(), Database: databaseID(m.database), Origin: m.store.Origin()}
	text, err := os.ReadFile(m.journalPath)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	var last journal
	if err == nil {
		err = json.Unmarshal(text, &last)
	}
	if err != nil {
		return fmt.Errorf("%s cannot be read: %w; it is used to detect lost history, so delete it only if the database is complete",
			m.journalPath, err)
	}
	backupMark, err := tx.BackupMark()
	if err != nil {
		return err
	}
	isBackup := backupMark != ""
	switch {
	case last.Origin != m.journal.Origin && last.Database == m.journal.Database && !isBackup:
		return fmt.Errorf("the database is empty, or is not the one that this data folder last served from; "+
			"put that one back or restore a backup, or delete %s to go on with this one", m.journalPath)
	case last.Origin != m.journal.Origin:
		return nil
	case !m.store.IsShared() && !isBackup:
		if err := last.checkCommits(tx, m.database); err != nil {
			return err
		}
	}
	file, err := osfile.Identify(m.journalPath)
	last.Database = m.journal.Database
	m.journal, m.copied = last, !file.Same(last.File)
	return err
}

// databaseID is the same for every SQLite file, because that is always the data folder's own.
func databaseID(database string) string {
	address, err := url.Parse(database)
	if err != nil || !store.IsURL(database) {
		return "sqlite"
	}
	return canon.Digest("database", address.Host+address.Path)
}

// Save writes the latest commits and revocations to the journal, if they have changed.
func (m *Monitor) Save() error {
	if m.replaced.Load() { // the next start must find the folder unchanged
		return nil
	}
	m.collectRevocations()
	m.journal.Commits = m.store.LatestCommits()
	if bytes.Equal(canon.Encode(m.journal), m.savedText) {
		return nil
	}
	m.saving.Lock()
	defer m.saving.Unlock()
	next := m.journal
	err := osfile.ReplaceWith(m.journalPath, func(path string) (text []byte, err error) {
		next.File, err = osfile.Identify(path)
		return canon.Encode(next), err
	})
	if err == nil {
		m.journal, m.savedText = next, canon.Encode(next)
	}
	return err
}

func (m *Monitor) collectRevocations() {
	all := slices.Concat(m.journal.Revocations, m.store.TakeRevocations())
	m.journal.Revocations = all[max(len(all)-maxRevocations, 0):]
}

// checkCommits fails if a SQLite database lacks one of the journal's commits and has not recorded that loss. The server
// must not start then, because its first write would make a missing -wal file useless.
func (j journal) checkCommits(tx *store.ReadTx, database string) error {
	losses, err := tx.Losses()
	if err != nil || j.predatesLastLoss(losses) {
		return err
	}
	for _, c := range j.Commits {
		stored, err := tx.HasCommit(c)
		if err != nil {
			return err
		}
		if !stored {
			return fmt.Errorf("the database lacks its latest commits: %s-wal is missing, or the database is an older copy; "+
				"put that file back, or run doorsill restore --in-place --data %q to go on without them", database, filepath.Dir(database))
		}
	}
	return nil
}
