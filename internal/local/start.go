package local

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/doorsill/doorsill/internal/base/osfile"
)

// BackgroundCommand is the hidden subcommand that calls [Folder.RunBackground].
const BackgroundCommand = "background"

// maxLogBytes is the size above which the background server's log is truncated at startup.
const maxLogBytes = 8 << 20

// inheritedEnv lists the variables that the background server inherits. It outlives the client that
// started it, so it must not get that client's secrets.
var inheritedEnv = []string{"PATH", "HOME", "TMPDIR", "TZ", "SYSTEMROOT", "USERPROFILE", "TEMP", "GORACE", "GOCOVERDIR"}

// Start starts the background server, if it is not running, and waits until it is ready.
func (f Folder) Start(ctx context.Context, environ []string) error {
	if err := osfile.MkdirAll(f.path(wrappedDir)); err != nil {
		return err
	}
	unlock, err := osfile.Lock(ctx, f.path("start.lock"))
	if err != nil {
		return err
	}
	defer unlock()
	var exited <-chan string
	for {
		if _, err := f.control(ctx, hello{Op: opCheck}); !errors.Is(err, ErrNotRunning) {
			return err
		}
		if exited == nil {
			if exited, err = f.spawn(environ); err != nil {
				return err
			}
		}
		select {
		case output := <-exited:
			return fmt.Errorf("the background server did not start: %s", output)
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// spawn starts the server process. If that exits, the returned channel receives its log output.
func (f Folder) spawn(environ []string) (<-chan string, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	oldLog, _ := os.ReadFile(f.logPath())
	flags := os.O_CREATE | os.O_WRONLY | os.O_APPEND
	if len(oldLog) > maxLogBytes {
		flags |= os.O_TRUNC
		oldLog = nil
	}
	log, err := os.OpenFile(f.logPath(), flags, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd := exec.Command(self, BackgroundCommand, "--data", string(f))
	cmd.Dir = string(f)
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = detachedProcAttr()
	cmd.Env = slices.DeleteFunc(slices.Clone(environ), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return !slices.Contains(inheritedEnv, strings.ToUpper(name))
	})
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	exited := make(chan string, 1)
	offset := len(oldLog)
	go func() {
		_ = cmd.Wait()
		logged, _ := os.ReadFile(f.logPath())
		exited <- strings.TrimPrefix(strings.TrimSpace(string(logged[min(offset, len(logged)):])), "doorsill: ")
	}()
	return exited, nil
}
