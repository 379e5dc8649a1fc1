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

// CheckFiles fails once the SQLite file has been deleted or replaced, or another journal has been copied over this
// process's, and keeps failing until a restart. Any later commit would be lost, or would build on an older history. On
// PostgreSQL it always returns nil.
func (m *Monitor) CheckFiles() error {
	if m.store.IsShared() {
		return nil
	}
	id, err := osfile.Identify(m.database)
	replaced := errors.Is(err, fs.ErrNotExist) || err == nil && !id.Same(m.file) || m.isJournalOverwritten()
	if replaced {
		m.replaced.Store(true)
	}
	if m.replaced.Load() {
		return errFilesReplaced
	}
	return nil
}

// isJournalOverwritten reads the journal only if its modification time has changed. During a save it returns false
// without waiting.
func (m *Monitor) isJournalOverwritten() bool {
	locked := m.saving.TryLock()
	if !locked {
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
