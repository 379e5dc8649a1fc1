package command

import (
	"encoding/binary"
	"io/fs"
	"os"
	"regexp"
	"runtime"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

const memoryPollInterval = 50 * time.Millisecond

// setLimits sets resource limits on the sandbox's first process, from which all others inherit them. No process can
// raise them.
func (s sandbox) setLimits(pid int) error {
	for resource, value := range map[int]int64{
		// Processes are counted within the sandbox's user namespace, where bubblewrap keeps one of its own.
		unix.RLIMIT_NPROC: int64(s.processes) + 1,
		unix.RLIMIT_DATA:  s.memory, unix.RLIMIT_FSIZE: s.scratch, unix.RLIMIT_CORE: 0,
	} {
		var limit unix.Rlimit
		err := unix.Prlimit(pid, resource, nil, &limit)
		if err == nil {
			lowered := min(limit.Max, uint64(value))
			err = unix.Prlimit(pid, resource, &unix.Rlimit{Cur: lowered, Max: lowered}, nil)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

var resident = regexp.MustCompile(`(?m)^(?:Pss_Anon|Pss_Shmem|SwapPss): +(\d+) kB`)

// memoryOf returns the memory of all processes in a sandbox, plus 1 KiB for each of its files. An empty file takes no
// scratch space, but does take kernel memory.
func memoryOf(root *os.Root) int64 {
	var kibibytes int64
	entries, _ := fs.ReadDir(root.FS(), "proc")
	for _, entry := range entries {
		if _, err := strconv.Atoi(entry.Name()); err == nil {
			kibibytes += processMemory(root, "proc/"+entry.Name())
		}
	}
	for _, name := range []string{"sandbox", "tmp", "dev/shm"} {
		if dir, err := root.OpenFile(name, unix.O_PATH, 0); err == nil {
			var space unix.Statfs_t
			_ = unix.Fstatfs(int(dir.Fd()), &space)
			_ = dir.Close()
			kibibytes += int64(space.Files - space.Ffree)
		}
	}
	return kibibytes << 10
}

// processMemory returns one process's proportional share of memory. It tries each thread, since the first may have
// exited.
func processMemory(root *os.Root, process string) (kibibytes int64) {
	threads, _ := fs.ReadDir(root.FS(), process+"/task")
	for i := 0; i < len(threads) && kibibytes == 0; i++ {
		rollup, _ := root.ReadFile(process + "/task/" + threads[i].Name() + "/smaps_rollup")
		for _, match := range resident.FindAllSubmatch(rollup, -1) {
			size, _ := strconv.ParseInt(string(match[1]), 10, 64)
			kibibytes += size
		}
	}
	return kibibytes
}

// seccomp returns a filter that denies the system calls which hold memory outside any process, where no limit would
// count it, and those which access our user's kernel keyring.
func seccomp() (string, error) {
	arch := map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}[runtime.GOARCH]
	if arch == 0 {
		return "", unavailable("it needs Linux on amd64 or arm64")
	}
	const (
		load, equal, atLeast = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, unix.BPF_JMP | unix.BPF_JEQ, unix.BPF_JMP | unix.BPF_JGE
		numberAt, archAt     = 0, 4    // in struct seccomp_data
		x32                  = 1 << 30 // the same calls under other numbers
		memfdSecret          = 447
	)
	deny := unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)}
	filter := []unix.SockFilter{
		{Code: load, K: archAt}, {Code: equal, K: arch, Jt: 1}, deny,
		{Code: load, K: numberAt}, {Code: atLeast, K: x32, Jf: 1}, deny,
	}
	for _, call := range []uint32{
		unix.SYS_MEMFD_CREATE, memfdSecret, unix.SYS_SHMGET, unix.SYS_MSGGET, unix.SYS_SEMGET,
		unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY, unix.SYS_KEYCTL,
	} {
		filter = append(filter, unix.SockFilter{Code: equal, K: call, Jf: 1}, deny)
	}
	filter = append(filter, unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW})
	program, err := binary.Append(nil, binary.NativeEndian, filter)
	return string(program), err
}
