//go:build unix

package store

import (
	"syscall"
	"testing"
)

func TestReadyShowsALimitOnTheSizeOfFiles(t *testing.T) {
	shortenTimeouts(t)
	r := openRig(t, "")
	r.write(func(tx *Tx) { tx.writeAndDelete(4 << 20) }) // the limit is the whole process's, so it must spare the test's other files
	var usual syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &usual))
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 4 << 20, Max: usual.Max}))
	written, ready := r.Write(t.Context(), add("lost", well)), r.Ready(t.Context())
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &usual))
	is(t, "a write", written, errStorage)
	is(t, "ready", ready, errStorage)
	must(t, r.Ready(t.Context()))
	must(t, r.Write(t.Context(), add("kept", well)))
	r.holds("[kept]")
}
