package store

import (
	"fmt"
	"os"
	"testing"
	"time"
)

func TestReadySharesOneCheckAndRarelyWrites(t *testing.T) {
	shortenTimeouts(t)
	r := openTestStore(t, "")
	logSize := func() int64 {
		info, err := os.Stat(r.where + "-wal")
		must(t, err)
		return info.Size()
	}
	settings, before := r.queryStrings(`SELECT name FROM settings`), logSize()
	must(t, r.Ready(t.Context()))
	written := logSize()
	equal(t, "the first check writes", written > before, true)
	for range 100 {
		must(t, r.Ready(t.Context()))
	}
	equal(t, "the log after many more", logSize(), written)
	equal(t, "settings", r.queryStrings(`SELECT name FROM settings`), settings)

	timeouts.probeCache = time.Hour
	last := r.readiness.last
	must(t, r.Ready(t.Context()))
	equal(t, "a fresh check is reused", r.readiness.last == last, true)
}

func TestReadyReportsFullDisk(t *testing.T) {
	shortenTimeouts(t)
	r := openTestStore(t, "")
	must(t, r.Ready(t.Context()))
	r.write(func(tx *WriteTx) {
		tx.exec(fmt.Sprint(`PRAGMA max_page_count = `, mustRead(queryValue[int](tx.ReadTx, `PRAGMA page_count`))+2))
	})
	checkErrorIs(t, "a write", r.tryWrite(func(tx *WriteTx) { tx.writeAndDelete(1 << 20) }), errStorage)
	for range 3 { // though a small write would still fit
		equal[error](t, "ready", r.Ready(t.Context()), errStorage)
	}
	r.write(func(tx *WriteTx) { tx.exec(`PRAGMA max_page_count = 1000000`) })
	must(t, r.Ready(t.Context()))
}

func TestReadyAnswersWhileTheWriterIsStuck(t *testing.T) {
	shortenTimeouts(t)
	timeouts.probe = time.Second / 10
	r := openTestStore(t, "")
	release := r.holdWrite()
	equal[error](t, "ready", r.Ready(t.Context()), errNoResponse)
	release()
	eventually(t, "ready", func() bool { return r.Ready(t.Context()) == nil })
}

// On macOS only this setting empties the drive's cache, at commits and at checkpoints.
func TestSQLiteSyncsFully(t *testing.T) {
	openTestStore(t, "").write(func(tx *WriteTx) {
		checkString(t, "fullfsync", mustRead(queryColumn[int](tx.ReadTx, `PRAGMA fullfsync`)), "[1]")
		checkString(t, "synchronous", mustRead(queryColumn[int](tx.ReadTx, `PRAGMA synchronous`)), "[2]")
	})
}
