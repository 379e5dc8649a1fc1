package local

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/osfile"
	"github.com/doorsill/doorsill/internal/base/version"
	"github.com/doorsill/doorsill/internal/connector"
	upstream "github.com/doorsill/doorsill/internal/connector/mcp"
	"github.com/doorsill/doorsill/internal/door/mcp"
	"github.com/doorsill/doorsill/internal/engine/outbound"
	"github.com/doorsill/doorsill/internal/local/toolset"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/server"
	"github.com/doorsill/doorsill/internal/service/auth"
)

// Wrap runs one MCP server behind Doorsill, for one client.
type Wrap struct {
	Folder  Folder
	Name    string
	Command []string
	Environ []string
	// DataFlag is appended to the commands suggested to the user, so that they find the folder.
	DataFlag string
	Hold     time.Duration
	Log      *slog.Logger
}

// LoadOptions returns the options for loading a wrapped server's file in order to run its command.
func LoadOptions(environ []string, log *slog.Logger, roots upstream.RootsSource) release.Options {
	options := server.ReleaseOptions(upstream.Options{Environ: environ, Inherit: true, Log: log, Roots: roots})
	options.Upgrade = toolset.Upgrade
	options.Lenient = true // the background server opens the file's other connectors
	return options
}

// Run serves MCP on in and out until the client closes its end or ctx ends.
func (w Wrap) Run(ctx context.Context, in io.Reader, out io.Writer) error {
	dir, err := os.Getwd()
	if err != nil {
		return err
	}
	roots := new(mcp.Roots)
	l := &link{
		Wrap:    w,
		hello:   hello{Name: w.Name, Dir: dir, Requestor: currentPerson()},
		options: LoadOptions(w.Environ, w.Log, roots.List),
	}
	roots.Known = l.enterWindow
	defer l.close()
	if err := l.open(ctx); err != nil {
		return err
	}
	door, err := mcp.New(ctx, l, mcp.Options{
		Version: version.String(), Hold: w.Hold, Log: w.Log, NeedsPerson: w.notifyUser, Approve: w.consoleCommand,
		Page: w.intentPageURL, Roots: roots,
	})
	if err != nil {
		return err
	}
	w.Log.Info("calls that need you wait in the console", "run", "doorsill console"+w.DataFlag, "page", w.Folder.consoleURL(""))
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go l.warnIfToolsChanged(ctx)
	go l.watch(ctx, door)
	return door.Serve(ctx, in, out)
}

// open pins the upstream's tools on the first run of a name, and attaches to the background server.
// A file lock keeps wraps of the same name from doing this at once.
func (l *link) open(ctx context.Context) error {
	if err := l.Folder.Start(ctx, l.Environ); err != nil {
		return err
	}
	unlock, err := osfile.Lock(ctx, l.Folder.path(wrappedDir, "."+l.Name+".lock"))
	if err != nil {
		return err
	}
	defer unlock()
	file, err := l.openFile()
	if err != nil {
		return err
	}
	changed := file.Wrap(l.Command)
	if file.New {
		r, err := file.Load()
		if err != nil {
			return err
		}
		defer r.Close() // deferred, so that the release that the link loads reuses the upstream process
		if err := l.pinTools(ctx, file, r); err != nil {
			return err
		}
	}
	for _, note := range file.UpgradeNotes {
		l.Log.Warn(note)
	}
	if changed || file.Upgraded {
		if err := file.Save(); err != nil {
			return err
		}
	}
	return l.refresh(ctx, true)
}

// pinTools accepts all usable tools without asking (trust on first use). Later changes need a
// review, even if they come from a different command under the same name.
func (w Wrap) pinTools(ctx context.Context, file *toolset.File, r *release.Release) error {
	review, err := file.Review(ReviewCaller(ctx, r.Connectors[w.Name]))
	if err != nil {
		return err
	}
	accepted := 0
	for _, d := range review.Differences {
		if d.Accept != nil {
			d.Accept()
			accepted++
		}
	}
	if accepted == 0 {
		return fmt.Errorf("%s has no usable tools: %v", w.Name, review.Differences)
	}
	w.Log.Info("pinned the server's tools: reads are allowed, and other calls wait for your approval",
		"edit", file.Path, "pack", cmp.Or(review.Pack, "none"))
	return nil
}

// ReviewCaller returns a caller whose timeout is long enough for the upstream to start.
func ReviewCaller(ctx context.Context, c *release.Connector) toolset.Caller {
	extended := *c
	extended.Timeout = max(c.Timeout, 2*time.Minute)
	return func(request canon.Object) connector.Outcome { return outbound.Do(ctx, &extended, request) }
}

// warnIfToolsChanged tells the user which of the upstream's tools differ from their pins. It runs once,
// at startup, and only warns: the server refuses calls to those tools regardless.
func (l *link) warnIfToolsChanged(ctx context.Context) {
	file, err := l.openFile()
	if err != nil {
		return // every tool call reports this error
	}
	review, err := file.Review(ReviewCaller(ctx, l.executor.connector.Load()))
	if err != nil {
		if ctx.Err() == nil {
			l.Log.Warn(err.Error())
		}
		return
	}
	acceptable := 0
	for _, d := range review.Differences {
		l.Log.Warn("a tool is withheld", "tool", d.Tool, "status", d.Status, "notes", d.Notes)
		if d.Accept != nil {
			acceptable++
		}
	}
	if acceptable > 0 {
		message := fmt.Sprintf("%s has new or changed tools, which are withheld. Review them with: doorsill import "+
			"mcp --name %[1]s%s", l.Name, l.DataFlag)
		l.Log.Warn(message)
		notifyDesktop(l.Environ, "Doorsill", message)
	}
}

// consoleCommand returns the command that signs the user in. A wrap never creates a sign-in link
// itself, because the client can read its log and the model can read its tool results.
func (w Wrap) consoleCommand(intent string) string { return "doorsill console " + intent + w.DataFlag }

func (w Wrap) intentPageURL(intent string) string {
	return w.Folder.consoleURL(auth.IntentPath(intent))
}

func (w Wrap) notifyUser(i api.Intent) {
	title := "Doorsill: approval needed"
	if i.State != api.AwaitingApproval {
		title = "Doorsill: outcome unknown"
	}
	w.Log.Info(title, "intent", i.ID, "run", w.consoleCommand(i.ID), "page", w.intentPageURL(i.ID))
	go notifyDesktop(w.Environ, title,
		fmt.Sprintf("%.200s\nRun: doorsill console%s\n%s", i.Summary, w.DataFlag, w.intentPageURL(i.ID)))
}
