package command

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// nobody is the user that sandboxes run as if we are root. Root is exempt from the process limit, and owns the system's
// files.
const nobody = 65534

// user returns the ids that the sandbox runs as.
func user() (uid, gid int) {
	if os.Geteuid() == 0 {
		return nobody, nobody
	}
	return os.Geteuid(), os.Getegid()
}

// asUser calls do as the sandbox's user. Only that user may set the sandbox's limits, and only it is mapped in the
// scratch space. The change applies to one thread, so the goroutine must be locked to its thread.
func asUser(do func() error) error {
	if os.Geteuid() != 0 {
		return do()
	}
	gid := os.Getegid()
	defer func() {
		_ = setThreadID(unix.SYS_SETRESUID, 0)
		_ = setThreadID(unix.SYS_SETRESGID, gid)
	}()
	if err := setThreadID(unix.SYS_SETRESGID, nobody); err != nil {
		return err
	}
	if err := setThreadID(unix.SYS_SETRESUID, nobody); err != nil {
		return err
	}
	return do()
}

// setThreadID sets the current thread's effective user or group id. The syscall package would set it for every thread.
func setThreadID(call uintptr, id int) error {
	const same = ^uintptr(0)
	_, _, errno := unix.RawSyscall(call, same, uintptr(id), same)
	if errno != 0 {
		return errno
	}
	return nil
}

// chownLike gives a file the owner of another, if we are root.
func chownLike(root *os.Root, name string, like fs.FileInfo) error {
	if os.Geteuid() != 0 {
		return nil
	}
	owner := like.Sys().(*syscall.Stat_t)
	return root.Lchown(name, int(owner.Uid), int(owner.Gid))
}

// lock takes a lock on a folder, across processes: an exclusive one for a write, and otherwise a shared one.
func lock(ctx context.Context, root *os.Root, write bool) (unlock func(), err error) {
	dir, err := root.Open(".")
	if err != nil {
		return nil, err
	}
	how := unix.LOCK_SH | unix.LOCK_NB
	if write {
		how = unix.LOCK_EX | unix.LOCK_NB
	}
	err = unix.Flock(int(dir.Fd()), how)
	for errors.Is(err, unix.EWOULDBLOCK) {
		select {
		case <-ctx.Done():
			err = ctx.Err()
		case <-time.After(5 * time.Millisecond):
			err = unix.Flock(int(dir.Fd()), how)
		}
	}
	if err != nil {
		_ = dir.Close()
		return nil, err
	}
	return func() { _ = dir.Close() }, nil
}

// flush returns once everything that was written to a folder's file system is on disk.
func flush(root *os.Root) error {
	dir, err := root.Open(".")
	if err != nil {
		return err
	}
	defer dir.Close()
	return unix.Syncfs(int(dir.Fd()))
}
