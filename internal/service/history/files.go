package history

import (
	"bytes"
	"errors"
	"io/fs"
	"os"

	"github.com/doorsill/doorsill/internal/base/osfile"
	"github.com/doorsill/doorsill/internal/kernel"
)

var errFilesReplaced = kernel.Overloadedf(
	"the data folder's files were deleted, moved or overwritten while the server ran, so it records and sends nothing; stop it, and start it again")

// CheckFiles fails for good once the SQLite file is no longer the one that is open, or an older journal has been copied over
// this process's. Whatever was then committed would be lost, or would rest on an older history.
func (m *Monitor) CheckFiles() error {
	if m.store.IsShared() {
		return nil
	}
	id, err := osfile.Identify(m.database)
	if errors.Is(err, fs.ErrNotExist) || err == nil && !id.Same(m.file) || m.isJournalOverwritten() {
		m.replaced.Store(true)
	}
	if m.replaced.Load() {
		return errFilesReplaced
	}
	return nil
}

// isJournalOverwritten reads the journal only if its time has changed. It does not wait for a save.
func (m *Monitor) isJournalOverwritten() bool {
	if !m.saving.TryLock() {
		return false
	}
	defer m.saving.Unlock()
	info, err := os.Stat(m.journalPath)
	if err != nil || info.ModTime().Equal(m.savedAt) {
		return false
	}
	text, err := os.ReadFile(m.journalPath)
	m.savedAt = info.ModTime()
	return err == nil && !bytes.Equal(text, m.savedText)
}
