//go:build unix

package store

import (
	"syscall"
	"testing"
)

func TestReadyReportsFileSizeLimit(t *testing.T) {
	shortenTimeouts(t)
	r := openTestStore(t, "")
	r.write(func(tx *WriteTx) { tx.writeAndDelete(4 << 20) }) // the limit is the whole process's, so it must spare the test's other files
	var usual syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &usual))
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 4 << 20, Max: usual.Max}))
	written, ready := r.Write(t.Context(), addIntent("lost", succeed)), r.Ready(t.Context())
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &usual))
	checkErrorIs(t, "a write", written, errStorage)
	checkErrorIs(t, "ready", ready, errStorage)
	must(t, r.Ready(t.Context()))
	must(t, r.Write(t.Context(), addIntent("kept", succeed)))
	r.checkStored("[kept]")
}
