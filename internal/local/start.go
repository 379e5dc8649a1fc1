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

	"github.com/rogpeppe/go-internal/lockedfile"

	"github.com/doorsill/doorsill/internal/base/osfile"
)

// BackgroundCommand is the command of this program that runs [RunBackground].
const BackgroundCommand = "background"

// maxLogBytes is the size past which the background server's log is started afresh.
const maxLogBytes = 8 << 20

// inheritedEnv is the variables that the background server gets. It outlives the client that started it, so it gets none of that client's secrets.
var inheritedEnv = []string{"PATH", "HOME", "TMPDIR", "TZ", "SYSTEMROOT", "USERPROFILE", "TEMP", "GORACE", "GOCOVERDIR"}

// Start starts the background server, unless it is running.
func (f Folder) Start(ctx context.Context, environ []string) error {
	if err := osfile.MkdirAll(f.path(wrappedDir)); err != nil {
		return err
	}
	unlock, err := lockedfile.MutexAt(f.path("start.lock")).Lock()
	if err != nil {
		return err
	}
	defer unlock()
	var ended <-chan string
	for {
		if _, err := f.tell(ctx, hello{Op: opCheck}); !errors.Is(err, ErrNotRunning) {
			return err
		}
		if ended == nil {
			if ended, err = f.spawn(environ); err != nil {
				return err
			}
		}
		select {
		case said := <-ended:
			return fmt.Errorf("the background server did not start: %s", said)
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// spawn gives a channel that gets what the server logged, if it ends.
func (f Folder) spawn(environ []string) (<-chan string, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	earlier, _ := os.ReadFile(f.logPath())
	flags := os.O_CREATE | os.O_WRONLY | os.O_APPEND
	if len(earlier) > maxLogBytes {
		flags, earlier = flags|os.O_TRUNC, nil
	}
	log, err := os.OpenFile(f.logPath(), flags, 0o600)
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()
	cmd := exec.Command(self, BackgroundCommand, "--data", string(f))
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = string(f), log, log, detachedProcAttr()
	cmd.Env = slices.DeleteFunc(slices.Clone(environ), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return !slices.Contains(inheritedEnv, strings.ToUpper(name))
	})
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	ended, before := make(chan string, 1), len(earlier)
	go func() {
		_ = cmd.Wait()
		logged, _ := os.ReadFile(f.logPath())
		ended <- strings.TrimPrefix(strings.TrimSpace(string(logged[min(before, len(logged)):])), "doorsill: ")
	}()
	return ended, nil
}
