package local

import (
	"cmp"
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
	"github.com/doorsill/doorsill/internal/server"
)

const (
	windowsDir = "windows"
	// maxWindows is how many clients may run one name in one project at once.
	maxWindows = 64
	// windowLockTimeout is how long a wrap waits for a window's lock before it takes the window to be open.
	windowLockTimeout = 300 * time.Millisecond
)

// window is one client in one project. A project is a working directory and the client's first roots.
// Each window is a requestor of its own, so no call joins one from another window. A client that
// starts again gets the same window, and so still meets the calls that it left waiting or in doubt.
type window struct {
	requestor string
	// workload names the upstream. It stays the same while the command and the environment do.
	workload string
	// changed says that the window last ran another command or environment, whose waiting calls are yet to be cancelled.
	changed bool
	unlock  func()
}

// lastRun is kept for each window. Its digest covers credentials, so it stays out of the record.
type lastRun struct {
	Workload, Digest string
}

// openWindow takes the first window of the project in which this name is not running.
func (w Wrap) openWindow(ctx context.Context, dir string, roots json.RawMessage) (*window, error) {
	err := os.MkdirAll(w.Folder.path(windowsDir), 0o700)
	if err != nil {
		return nil, err
	}
	project := fmt.Sprintf("%.40s-%.12s", sanitizeFileName(filepath.Base(dir)), hexDigest("wrapped-project", []any{dir, rootURIs(roots)}))
	for n := 1; n <= maxWindows; n++ {
		name := project
		if n > 1 {
			name = fmt.Sprintf("%s.%d", project, n)
		}
		path := w.Folder.path(windowsDir, name+"."+w.Name)
		bounded, cancel := context.WithTimeout(ctx, windowLockTimeout)
		unlock, err := server.Lock(bounded, path+".lock")
		cancel()
		if errors.Is(err, server.ErrInUse) && ctx.Err() == nil {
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

func (w Wrap) recordRun(path string) (workload string, changed bool, err error) {
	environ := slices.DeleteFunc(slices.Sorted(slices.Values(w.Environ)), perSessionEnv.MatchString)
	digest := func(workload string) string { return hexDigest("wrapped-run", []any{workload, w.Command, environ}) }
	var last lastRun
	text, _ := os.ReadFile(path) // without it, the run counts as changed
	if canon.Decode(text, &last) == nil && last.Digest == digest(last.Workload) {
		return last.Workload, false, nil
	}
	workload = "workload:wrap-" + strings.ToLower(rand.Text())
	return workload, true, osfile.Replace(path, canon.Encode(lastRun{workload, digest(workload)}))
}

// legacyWorkload is the workload in the grants that 0.1.0 issued. Their intents may still need a readback.
func (w Wrap) legacyWorkload(dir string) string {
	return fmt.Sprintf("workload:wrap-%.16s", hexDigest("wrapped-workload", []any{w.Command, dir}))
}

// upstreamChanged is the reason of a call that cancelWaiting stops.
const upstreamChanged = "its server was started again with another command, environment or version of doorsill; call again if it is still wanted"

// cancelWaiting stops the calls that an earlier client of the window left waiting for another upstream.
func (l *link) cancelWaiting(ctx context.Context) error {
	for page := (client.Page{}); ; {
		open, err := l.door.Unresolved(ctx, page)
		if err != nil {
			return err
		}
		for _, i := range open.Intents {
			if !strings.HasPrefix(i.Action, l.Name+".") || i.State != api.AwaitingApproval && i.State != api.Queued {
				continue
			}
			abandon := l.asking(opAbandon)
			abandon.Intent = i.ID
			_, err := l.Folder.tell(ctx, abandon)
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
	_ = json.Unmarshal(roots, &result) // a client without roots has none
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

func sanitizeFileName(text string) string { return invalidFileChars.ReplaceAllString(text, "_") }

func currentPerson() string {
	me, _ := user.Current() // without a name, one word does as well as another
	return fmt.Sprintf("person:%.100s", invalidNameChars.ReplaceAllString(cmp.Or(cmp.Or(me, new(user.User)).Username, "user"), "_"))
}
