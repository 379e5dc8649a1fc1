// Package scratch gives tests a folder and a port for a real server. Servers
// refuse to run as root, so a test that is root runs them as the user nobody.
package scratch

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"testing"
)

// Folder creates a temporary folder that a [Command] can write to, unlike t.TempDir. The caller must remove it.
func Folder(name string) (string, error) {
	folder, err := os.MkdirTemp("", "doorsill-"+name+"-")
	if err == nil && os.Geteuid() == 0 {
		err = os.Chown(folder, nobody, nobody)
	}
	return folder, err
}

// MemoryFolder is like t.TempDir, but uses a file system in memory if there is one, where an fsync costs nothing. That
// file system may be small.
func MemoryFolder(t testing.TB) string {
	folder, err := os.MkdirTemp("/dev/shm", "doorsill-")
	if err != nil {
		return t.TempDir()
	}
	t.Cleanup(func() { _ = os.RemoveAll(folder) })
	return folder
}

// nobody is the id of the user, and of the group, that owns nothing.
const nobody = 65534

// Command runs a program in a [Folder], as its owner.
func Command(folder, program string, args ...string) *exec.Cmd {
	command := exec.Command(program, args...)
	command.Dir = folder
	if os.Geteuid() == 0 {
		runAsNobody(command)
	}
	return command
}

// Port returns a free port on loopback. It is below the ephemeral range, because the system could give an ephemeral
// port to another socket while the server is down.
func Port() (port int, err error) {
	for range 100 {
		var listener net.Listener
		port = 20000 + rand.N(10000)
		listener, err = net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
		if err == nil {
			return port, listener.Close()
		}
	}
	return 0, err
}
