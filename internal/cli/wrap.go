package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"

	"github.com/doorsill/doorsill/internal/base/version"

	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/internal/local"
	"github.com/doorsill/doorsill/internal/local/toolset"
	"github.com/doorsill/doorsill/internal/server"
)

func (a *app) wrapCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "wrap --name NAME -- COMMAND...",
		Short: "Run an MCP server so that its changes wait for your approval",
		Long: `Run an MCP server behind Doorsill. Put this command before the server's own command in the config of
your MCP client, such as Claude Desktop, Claude Code, Cursor or VS Code.

The first run pins the server's tools in a file that you can edit. Reads go straight through. Every
other call waits until you approve it with "doorsill console" or "doorsill approve".

All wrapped servers share one record and one inbox, which a background server keeps. "doorsill stop"
stops it.`,
		Example: "  doorsill wrap --name files -- npx -y @modelcontextprotocol/server-filesystem ~/notes",
	}
	var w local.Wrap
	c.Flags().SetInterspersed(false) // flags after the server's command belong to that command
	nonEmptyFlag(c, &w.Name, "name", "a `name` for the server, used for its file and as the prefix of its actions")
	requireFlags(c, "name")
	holdFlag(c, &w.Hold)
	a.userDataFlag(c)
	return a.setRun(c, func(ctx context.Context, command []string) (err error) {
		if err := toolset.CheckName(w.Name); err != nil {
			return usageError{err}
		}
		if w.Folder, err = a.userFolder(); err != nil {
			return err
		}
		ctx, stop := cancelOnSignal(ctx)
		defer stop()
		// If the client exits, SIGPIPE must not kill the wrap before a send has been read back. The signal is caught
		// and not ignored, because the upstream would inherit an ignored signal.
		signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
		w.Command, w.Environ, w.Log = command, a.Environ, a.logger()
		w.DataFlag = when(w.Folder != local.UserFolder(a.env), " --data "+shellQuote(string(w.Folder)))
		return w.Run(ctx, a.Stdin, a.Stdout)
	})
}

var shellSafe = regexp.MustCompile(`^[\w./:@+-]+$`)

func shellQuote(text string) string {
	if shellSafe.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

func (a *app) userDataFlag(c *cobra.Command) {
	nonEmptyFlag(c, &a.userData, "data",
		"the data `folder` (default: DOORSILL_DATA, or a folder in your home directory)")
}

// userFolder returns wrap's data folder.
func (a *app) userFolder() (local.Folder, error) {
	folder := cmp.Or(a.userData, a.env("DOORSILL_DATA"), string(local.UserFolder(a.env)))
	if folder == "" {
		return "", usageErrorf("HOME is not set, so pass a data folder with --data")
	}
	if rest, ok := strings.CutPrefix(folder, "~/"); ok && a.env("HOME") != "" { // no shell expands ~ in a client's config
		folder = filepath.Join(a.env("HOME"), rest)
	}
	absolute, err := filepath.Abs(folder)
	return local.Folder(absolute), err
}

func (a *app) stopCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "stop",
		Short: "Stop the background server that wrap started",
		Long: `Stop the background server that wrap started, after its sends have finished. No data is lost. The
next tool call, "doorsill console" or "doorsill approve" starts it again.`,
	}
	a.userDataFlag(c)
	return a.setRun(c, func(ctx context.Context, _ []string) error {
		folder, err := a.userFolder()
		if err != nil {
			return err
		}
		err = folder.Stop(ctx)
		switch {
		case errors.Is(err, local.ErrNotRunning):
			a.out.Unwrapped("No background server is running for %s.", folder)
		case err != nil:
			return err
		default:
			a.out.Line("The background server has stopped.")
		}
		return nil
	})
}

func (a *app) backgroundCommand() *cobra.Command {
	c := &cobra.Command{Use: local.BackgroundCommand, Short: "Run the background server for wrap", Hidden: true}
	a.userDataFlag(c)
	return a.setRun(c, func(ctx context.Context, _ []string) error {
		folder, err := a.userFolder()
		if err != nil {
			return err
		}
		ctx, stop := cancelOnSignal(ctx)
		defer stop()
		defer exitIfStuck(ctx, a.logger())()
		return folder.RunBackground(ctx, server.Config{Environ: a.Environ, Version: version.String(), Log: a.logger()})
	})
}
