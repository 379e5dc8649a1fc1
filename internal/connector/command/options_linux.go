package command

import (
	"fmt"
	"os"
	"slices"

	"github.com/doorsill/doorsill/internal/base/canon"
)

var (
	// withUsr is what programs under /usr need in order to load.
	withUsr = []string{"/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc/alternatives", "/etc/ld.so.cache"}
	// withNetwork is what they need to find a host and trust it.
	withNetwork = []string{"/etc/hosts", "/etc/resolv.conf", "/etc/ssl/certs", "/etc/pki/tls/certs", "/etc/pki/ca-trust"}
)

// options describes the sandbox to bubblewrap. Data gives the number of a descriptor from which a text can be read.
func (s sandbox) options(data func(string) string) []string {
	uid, gid := user()
	size := fmt.Sprint(s.scratch)
	options := []string{
		// In a user namespace of its own, a program could mount space with no limit.
		"--unshare-all", "--unshare-user", "--disable-userns", "--cap-drop", "ALL", "--die-with-parent", "--new-session", "--hostname", "sandbox",
		"--proc", "/proc", "--dev", "/dev", "--size", fmt.Sprint(min(s.scratch, 64<<20)), "--tmpfs", "/dev/shm",
		"--size", size, "--tmpfs", "/tmp", "--size", size, "--tmpfs", "/sandbox", "--chdir", "/sandbox/workspace",
		"--perms", "0644", "--file", data(fmt.Sprintf("sandbox:x:%d:%d::/sandbox/home:/bin/sh\n", uid, gid)), "/etc/passwd",
		"--perms", "0644", "--file", data(fmt.Sprintf("sandbox:x:%d:\n", gid)), "/etc/group",
		"--perms", "0644", "--file", data("127.0.0.1 localhost sandbox\n::1 localhost\n"), "/etc/hosts",
	}
	mounts := s.mounts
	if slices.Contains(mounts, "/usr") {
		options = append(options, "--ro-bind", "/usr", "/usr")
		mounts = slices.DeleteFunc(slices.Clone(mounts), func(name string) bool { return name == "/usr" || slices.Contains(withUsr, name) })
		for _, name := range withUsr {
			if target, err := os.Readlink(name); err == nil {
				options = append(options, "--symlink", target, name)
			} else {
				options = append(options, "--ro-bind-try", name, name)
			}
		}
	}
	if s.network {
		options = append(options, "--share-net")
		for _, name := range withNetwork {
			options = append(options, "--ro-bind-try", name, name)
		}
	}
	for _, name := range mounts {
		options = append(options, "--ro-bind", name, name)
	}
	for _, name := range canon.Keys(s.env) {
		options = append(options, "--setenv", name, s.env[name])
	}
	return append(options, "--remount-ro", "/dev", "--remount-ro", "/")
}
