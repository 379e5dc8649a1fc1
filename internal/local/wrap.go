package local

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"time"

	"github.com/rogpeppe/go-internal/lockedfile"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/connector"
	upstream "github.com/doorsill/doorsill/internal/connector/mcp"
	"github.com/doorsill/doorsill/internal/door/mcp"
	"github.com/doorsill/doorsill/internal/engine/outbound"
	"github.com/doorsill/doorsill/internal/local/toolset"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/server"
	"github.com/doorsill/doorsill/internal/service/auth"
)

// Wrap is one server behind Doorsill, for one client.
type Wrap struct {
	Folder  Folder
	Name    string
	Command []string
	Environ []string
	// DataFlag is what the user must add to a command so that it finds the folder.
	DataFlag string
	Hold     time.Duration
	Version  string
	Log      *slog.Logger
}

// LoadOptions is what the file of a wrapped server is loaded with, in order to run its command.
func LoadOptions(environ []string, log *slog.Logger, roots upstream.RootsSource) release.Options {
	options := server.ReleaseOptions(upstream.Options{Environ: environ, Inherit: true, Log: log, Roots: roots})
	options.Upgrade = toolset.Upgrade
	options.Lenient = true // the file's other connectors are the background server's to carry
	return options
}

// Run serves the client until it closes in, or ctx ends.
func (w Wrap) Run(ctx context.Context, in io.Reader, out io.Writer) error {
	dir, err := os.Getwd()
	if err != nil {
		return err
	}
	roots := new(mcp.Roots)
	l := newLink(w, dir, roots.List)
	roots.Known = l.enter
	defer l.close()
	if err := w.open(ctx, l); err != nil {
		return err
	}
	door, err := mcp.New(ctx, l, mcp.Options{
		Version: w.Version, Hold: w.Hold, Log: w.Log, NeedsPerson: w.notifyUser, Approve: w.consoleCommand, Page: w.intentPageURL, Roots: roots,
	})
	if err != nil {
		return err
	}
	w.Log.Info("calls that need you wait in the console", "run", "doorsill console"+w.DataFlag, "page", w.Folder.consoleURL(""))
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go w.warnIfToolsChanged(ctx, l)
	go l.watch(ctx, door)
	return door.Serve(ctx, in, out)
}

// open pins the server's tools if this is the name's first run, and attaches. Wraps of one name take turns at it.
func (w Wrap) open(ctx context.Context, l *link) error {
	if err := w.Folder.Start(ctx, w.Environ); err != nil {
		return err
	}
	unlock, err := lockedfile.MutexAt(w.Folder.path(wrappedDir, "."+w.Name+".lock")).Lock()
	if err != nil {
		return err
	}
	defer unlock()
	file, err := toolset.Open(w.Folder.File(w.Name), w.Name, l.options)
	if err != nil {
		return err
	}
	changed := file.Wrap(w.Command)
	if file.New {
		r, err := file.Load()
		if err != nil {
			return err
		}
		defer r.Close() // the upstream lives on, in the release that the link loads
		if err := w.pinTools(ctx, file, r); err != nil {
			return err
		}
	}
	for _, note := range file.UpgradeNotes {
		w.Log.Warn(note)
	}
	if changed || file.Upgraded {
		if err := file.Save(); err != nil {
			return err
		}
	}
	_, err = l.agent(ctx)
	return err
}

// pinTools trusts the tools of a name's first run. Another command under the same name gets no such trust.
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
		return fmt.Errorf("%s offers nothing that can be used: %v", w.Name, review.Differences)
	}
	w.Log.Info("pinned the server's tools: reads pass, and all else waits for your approval", "edit", file.Path, "pack", cmp.Or(review.Pack, "none"))
	return nil
}

// ReviewCaller calls a connector for a review, and gives its server time to start.
func ReviewCaller(ctx context.Context, c *release.Connector) toolset.Caller {
	patient := *c
	patient.Timeout = max(c.Timeout, 2*time.Minute)
	return func(request canon.Object) connector.Outcome { return outbound.Do(ctx, &patient, request) }
}

func (w Wrap) warnIfToolsChanged(ctx context.Context, l *link) {
	file, err := toolset.Open(w.Folder.File(w.Name), w.Name, l.options)
	if err != nil {
		return // every call says so
	}
	review, err := file.Review(ReviewCaller(ctx, l.carrier.connector.Load()))
	if err != nil {
		if ctx.Err() == nil {
			w.Log.Warn(err.Error())
		}
		return
	}
	acceptable := 0
	for _, d := range review.Differences {
		w.Log.Warn("a tool is withheld", "tool", d.Tool, "status", d.Status, "notes", d.Notes)
		if d.Accept != nil {
			acceptable++
		}
	}
	if acceptable > 0 {
		words := fmt.Sprintf("%s has new or changed tools, which are withheld. Review them with: doorsill import mcp --name %[1]s%s", w.Name, w.DataFlag)
		w.Log.Warn(words)
		notifyDesktop(w.Environ, "Doorsill", words)
	}
}

// consoleCommand is the command that signs the user in. A wrap never makes a link itself: its client reads its log, and the model its words.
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
	go notifyDesktop(w.Environ, title, fmt.Sprintf("%.200s\nRun: doorsill console%s\n%s", i.Summary, w.DataFlag, w.intentPageURL(i.ID)))
}
