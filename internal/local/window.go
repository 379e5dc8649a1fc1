package local

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/osfile"
)

const (
	windowsDir = "windows"
	// maxWindows limits how many clients can run one wrapped server in one project at once.
	maxWindows = 64
	// windowLockTimeout is how long a wrap waits for a window's lock before it tries the next window.
	windowLockTimeout = 300 * time.Millisecond
)

// window is one client in one project. A project is a working directory plus the client's initial
// roots. Each window is a separate requestor, so calls are never deduplicated across windows. A
// restarted client gets the same window, so its retries find the intents that it left open.
type window struct {
	requestor string
	// workload identifies the upstream. It changes when the command or the environment changes.
	workload string
	// upstreamChanged is set if the window last ran a different command or environment, and the
	// intents that were pending for that upstream have not been cancelled yet.
	upstreamChanged bool
	unlock          func()
}

// lastRun is stored in a file for each window. The digest covers credentials, so it is kept out of
// the record.
type lastRun struct {
	Workload, Digest string
}

// openWindow locks the first window of the project in which this wrapped server is not running.
func (w Wrap) openWindow(ctx context.Context, dir string, roots json.RawMessage) (*window, error) {
	err := os.MkdirAll(w.Folder.path(windowsDir), 0o700)
	if err != nil {
		return nil, err
	}
	project := fmt.Sprintf("%.40s-%.12s", invalidFileChars.ReplaceAllString(filepath.Base(dir), "_"),
		hexDigest("wrapped-project", []any{dir, rootURIs(roots)}))
	for n := 1; n <= maxWindows; n++ {
		name := project
		if n > 1 {
			name = fmt.Sprintf("%s.%d", project, n)
		}
		path := w.Folder.path(windowsDir, name+"."+w.Name)
		lockCtx, cancel := context.WithTimeout(ctx, windowLockTimeout)
		unlock, err := osfile.Lock(lockCtx, path+".lock")
		cancel()
		if errors.Is(err, osfile.ErrLocked) && ctx.Err() == nil {
			continue
		} else if err != nil {
			return nil, err
		}
		workload, changed, err := w.recordRun(path + ".json")
		if err != nil {
			unlock()
			return nil, err
		}
		return &window{currentPerson() + "@" + name, workload, changed, unlock}, nil
	}
	return nil, fmt.Errorf("%d clients already run %s in %s", maxWindows, w.Name, dir)
}

// perSessionEnv matches the variables that differ from one terminal or editor session to the next.
var perSessionEnv = regexp.MustCompile(`^(_|SHLVL|OLDPWD|(TERM|SSH_|TMUX|VSCODE_|DOORSILL_)\w*|\w*(SESSION|WINDOW|_PID|_SSE_PORT)\w*)=`)

// recordRun compares the command and environment with the window's last run. If they differ, it
// stores them under a new workload.
func (w Wrap) recordRun(path string) (workload string, changed bool, err error) {
	environ := slices.DeleteFunc(slices.Sorted(slices.Values(w.Environ)), perSessionEnv.MatchString)
	digest := func(workload string) string { return hexDigest("wrapped-run", []any{workload, w.Command, environ}) }
	var last lastRun
	text, _ := os.ReadFile(path) // a missing file counts as a change
	if canon.Decode(text, &last) == nil && last.Digest == digest(last.Workload) {
		return last.Workload, false, nil
	}
	workload = "workload:wrap-" + strings.ToLower(rand.Text())
	return workload, true, osfile.Replace(path, canon.Encode(lastRun{workload, digest(workload)}))
}

// legacyWorkload returns the workload that 0.1.0 put in its grants. Their intents may still need a
// readback.
func (w Wrap) legacyWorkload(dir string) string {
	return fmt.Sprintf("workload:wrap-%.16s", hexDigest("wrapped-workload", []any{w.Command, dir}))
}

// upstreamChanged is the reason given for intents that cancelPendingIntents cancels.
const upstreamChanged = "its server was started again with another command, environment or version of doorsill; call " +
	"again if it is still wanted"

// cancelPendingIntents cancels the unsent intents that the window's previous client proposed for a
// different upstream.
func (l *link) cancelPendingIntents(ctx context.Context) error {
	for page := (client.Page{}); ; {
		open, err := l.conn.agent.Unresolved(ctx, page)
		if err != nil {
			return err
		}
		for _, i := range open.Intents {
			if !strings.HasPrefix(i.Action, l.Name+".") || i.State != api.AwaitingApproval && i.State != api.Queued {
				continue
			}
			abandon := l.helloFor(opAbandon)
			abandon.Intent = i.ID
			_, err := l.Folder.control(ctx, abandon)
			if err != nil {
				return err
			}
		}
		if open.Next == "" {
			return nil
		}
		page.After = open.Next
	}
}

func rootURIs(roots json.RawMessage) (uris []string) {
	var result struct{ Roots []struct{ URI string } }
	_ = json.Unmarshal(roots, &result) // roots is empty if the client does not support them
	for _, root := range result.Roots {
		uris = append(uris, root.URI)
	}
	return uris
}

func hexDigest(kind string, value any) string {
	return strings.TrimPrefix(canon.Digest(kind, value), "sha256:")
}

var (
	invalidNameChars = regexp.MustCompile(`[^!-~]+`)
	invalidFileChars = regexp.MustCompile(`[^\w-]+`)
)

func currentPerson() string {
	name := "user"
	if me, err := user.Current(); err == nil && me.Username != "" {
		name = me.Username
	}
	return fmt.Sprintf("person:%.100s", invalidNameChars.ReplaceAllString(name, "_"))
}
