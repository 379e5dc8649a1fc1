package command

import (
	"fmt"
	"os"
	"slices"

	"github.com/doorsill/doorsill/internal/base/canon"
)

var (
	// usrDependencies are the paths that programs under /usr need in order to load.
	usrDependencies = []string{"/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc/alternatives", "/etc/ld.so.cache"}
	// networkFiles are the paths that programs need to resolve a host name and verify a certificate.
	networkFiles = []string{"/etc/hosts", "/etc/resolv.conf", "/etc/ssl/certs", "/etc/pki/tls/certs", "/etc/pki/ca-trust"}
)

// options returns bubblewrap's arguments for the sandbox. The function data returns the number of a file descriptor
// from which bubblewrap can read a text.
func (s sandbox) options(data func(string) string) []string {
	uid, gid := user()
	size := fmt.Sprint(s.scratch)
	options := []string{
		// Nested user namespaces are disabled, because in one a program could mount a file system without a size limit.
		"--unshare-all", "--unshare-user", "--disable-userns", "--cap-drop", "ALL",
		"--die-with-parent", "--new-session", "--hostname", "sandbox",
		"--proc", "/proc", "--dev", "/dev", "--size", fmt.Sprint(min(s.scratch, 64<<20)), "--tmpfs", "/dev/shm",
		"--size", size, "--tmpfs", "/tmp", "--size", size, "--tmpfs", "/sandbox", "--chdir", "/sandbox/workspace",
		"--perms", "0644", "--file", data(fmt.Sprintf("sandbox:x:%d:%d::/sandbox/home:/bin/sh\n", uid, gid)), "/etc/passwd",
		"--perms", "0644", "--file", data(fmt.Sprintf("sandbox:x:%d:\n", gid)), "/etc/group",
		"--perms", "0644", "--file", data("127.0.0.1 localhost sandbox\n::1 localhost\n"), "/etc/hosts",
	}
	mounts := s.mounts
	if slices.Contains(mounts, "/usr") {
		options = append(options, "--ro-bind", "/usr", "/usr")
		mounts = slices.DeleteFunc(slices.Clone(mounts), func(name string) bool {
			return name == "/usr" || slices.Contains(usrDependencies, name)
		})
		for _, name := range usrDependencies {
			if target, err := os.Readlink(name); err == nil {
				options = append(options, "--symlink", target, name)
			} else {
				options = append(options, "--ro-bind-try", name, name)
			}
		}
	}
	if s.network {
		options = append(options, "--share-net")
		for _, name := range networkFiles {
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
