package command

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// nobody stands in for root, whom no limit on processes binds, and who owns the system's files.
const nobody = 65534

// user is whom the sandbox runs as.
func user() (uid, gid int) {
	if os.Geteuid() == 0 {
		return nobody, nobody
	}
	return os.Geteuid(), os.Getegid()
}

// asUser acts as the sandbox's user, who may set its limits, and is the only one
// that its scratch space knows. It changes one thread, which must be locked.
func asUser(do func() error) error {
	if os.Geteuid() != 0 {
		return do()
	}
	gid := os.Getegid()
	defer func() { _, _ = become(unix.SYS_SETRESUID, 0), become(unix.SYS_SETRESGID, gid) }()
	if err := cmp.Or(become(unix.SYS_SETRESGID, nobody), become(unix.SYS_SETRESUID, nobody)); err != nil {
		return err
	}
	return do()
}

// become sets an effective id. The syscall package would set it for every thread.
func become(call uintptr, id int) error {
	const same = ^uintptr(0)
	if _, _, errno := unix.RawSyscall(call, same, uintptr(id), same); errno != 0 {
		return errno
	}
	return nil
}

// handOver gives what root has made to the owner of another file.
func handOver(root *os.Root, name string, like fs.FileInfo) error {
	if os.Geteuid() != 0 {
		return nil
	}
	owner := like.Sys().(*syscall.Stat_t)
	return root.Lchown(name, int(owner.Uid), int(owner.Gid))
}

// lock keeps a write apart from every other call on a folder, in this process or another.
func lock(ctx context.Context, root *os.Root, write bool) (unlock func(), err error) {
	dir, err := root.Open(".")
	if err != nil {
		return nil, err
	}
	how := unix.LOCK_SH | unix.LOCK_NB
	if write {
		how = unix.LOCK_EX | unix.LOCK_NB
	}
	for err = unix.Flock(int(dir.Fd()), how); errors.Is(err, unix.EWOULDBLOCK); {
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

// flush returns once what was written under a folder is on disk.
func flush(root *os.Root) error {
	dir, err := root.Open(".")
	if err != nil {
		return err
	}
	defer dir.Close()
	return unix.Syncfs(int(dir.Fd()))
}
