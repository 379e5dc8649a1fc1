package store

import (
	"fmt"
	"os"
	"testing"
	"time"
)

func TestReadySharesOneCheckAndRarelyWrites(t *testing.T) {
	shortenTimeouts(t)
	r := openRig(t, "")
	logSize := func() int64 {
		info, err := os.Stat(r.where + "-wal")
		must(t, err)
		return info.Size()
	}
	settings, before := r.texts(`SELECT name FROM settings`), logSize()
	must(t, r.Ready(t.Context()))
	written := logSize()
	equal(t, "the first check writes", written > before, true)
	for range 100 {
		must(t, r.Ready(t.Context()))
	}
	equal(t, "the log after many more", logSize(), written)
	equal(t, "settings", r.texts(`SELECT name FROM settings`), settings)

	timeouts.probeCache = time.Hour
	last := r.readiness.last
	must(t, r.Ready(t.Context()))
	equal(t, "a fresh check is reused", r.readiness.last == last, true)
}

func TestReadyShowsAFullDiskUntilThereIsRoom(t *testing.T) {
	shortenTimeouts(t)
	r := openRig(t, "")
	must(t, r.Ready(t.Context()))
	r.write(func(tx *Tx) {
		tx.exec(fmt.Sprint(`PRAGMA max_page_count = `, first(column[int](tx, `PRAGMA page_count`))+2))
	})
	is(t, "a write", r.try(func(tx *Tx) { tx.writeAndDelete(1 << 20) }), errStorage)
	for range 3 { // though a small write would still fit
		equal[error](t, "ready", r.Ready(t.Context()), errStorage)
	}
	r.write(func(tx *Tx) { tx.exec(`PRAGMA max_page_count = 1000000`) })
	must(t, r.Ready(t.Context()))
}

func TestReadyAnswersWhileTheWriterIsStuck(t *testing.T) {
	shortenTimeouts(t)
	timeouts.probe = time.Second / 10
	r := openRig(t, "")
	release := r.hold()
	equal[error](t, "ready", r.Ready(t.Context()), errSilent)
	release()
	eventually(t, "ready", func() bool { return r.Ready(t.Context()) == nil })
}

// On macOS only this setting empties the drive's cache, at commits and at checkpoints.
func TestSQLiteSyncsFully(t *testing.T) {
	openRig(t, "").write(func(tx *Tx) {
		prints(t, "fullfsync", column[int](tx, `PRAGMA fullfsync`), "[1]")
		prints(t, "synchronous", column[int](tx, `PRAGMA synchronous`), "[2]")
	})
}
