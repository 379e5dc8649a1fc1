//go:build !linux

package command

import (
	"context"
	"io/fs"
	"os"
)

var errNotLinux = unavailable("bubblewrap needs Linux; leave this connector to a worker there")

func (sandbox) run(context.Context, []string, string, *tree) (runResult, error) {
	return runResult{}, errNotLinux
}

func lock(context.Context, *os.Root, bool) (func(), error) { return nil, errNotLinux }

func chownLike(*os.Root, string, fs.FileInfo) error { return errNotLinux }

func flush(*os.Root) error { return errNotLinux }
