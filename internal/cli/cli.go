// Package cli is the doorsill command. It turns flags into calls and replies
// into words, and holds no rule. What it shows goes through [screen].
package cli

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/internal/cli/screen"
)

// Process is all that a command gets from the system.
type Process struct {
	Args, Environ  []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// Main runs the command line of this process, and returns its exit code.
func Main() int {
	return Run(context.Background(), Process{os.Args[1:], os.Environ(), os.Stdin, os.Stdout, os.Stderr})
}

// Run runs one command line, and returns its exit code.
func Run(ctx context.Context, p Process) int {
	a := &app{Process: p, out: screen.New(p.Stdout), aside: screen.New(p.Stderr), config: configFile}
	root := a.root()
	root.SetArgs(append([]string{}, p.Args...)) // given nil, cobra reads os.Args
	root.SetOut(p.Stdout)
	root.SetErr(p.Stderr)
	command, err := root.ExecuteContextC(ctx)
	if err != nil && !a.began {
		err = usageError{err}
	}
	return a.finish(command, cmp.Or(a.out.Err(), err))
}

// Commands is the tree of commands, to be read and not run.
func Commands() *cobra.Command { return new(app).root() }

// app is one run of one command.
type app struct {
	Process
	// out has what was asked for, and aside whatever a script would not want in it.
	out, aside *screen.Screen
	// began says that cobra found nothing wrong with the command line.
	began   bool
	answers *bufio.Reader

	// The flags that several commands have.
	json                    bool
	logJSON                 bool
	logLevel                slog.Level
	config                  string
	data, server, token, ca string
	database, signingKey    string
	userData                string
	svid                    svidFiles
}

func (a *app) root() *cobra.Command {
	root := group("doorsill", "A boundary between AI agents and the systems they change")
	root.Long = `Doorsill stands between AI agents and the systems they change. An agent proposes.
Doorsill reads the system of record, decides, asks a person where policy says so,
acts once, and reads the result back.`
	root.Example = `  doorsill demo    # see what it does, offline
  doorsill init    # write a doorsill.yaml to start from`
	root.SilenceErrors, root.SilenceUsage, root.Version = true, true, build().Version
	section(root, "In front of an MCP server:", a.wrap(), a.console(), a.inbox(), a.stop())
	section(root, "Write a release:", a.init(), a.packs(), group("import", "Write contracts for what a system offers", a.importMCP(), a.importOpenAPI()), a.check(), a.try(), a.notify(), a.schema())
	section(root, "Prove it:", a.test(), a.conformance(), a.replay(), a.profile(), a.scorecard(), group("envelope", "Judge an envelope", a.checkEnvelope()))
	section(root, "Run it:", a.serve(), a.release(), a.worker(), a.demo())
	section(root, "Look after it:", a.halt(), a.resume(), a.halts(), a.backup(), a.restore(), a.move(), a.keys(), a.adminToken())
	section(root, "As a person:", a.grants(), a.intents(), a.approvals(), a.cases(), a.claims(), a.people(), a.workers(), a.runtimes())
	section(root, "As an auditor:", a.search(), a.runs(), a.explain(), a.evidence())
	section(root, "As an agent:", a.actions(), a.readState(), a.propose(), a.compensate(), a.route(), a.mcp())
	root.AddCommand(a.version(), a.background())
	return root
}

func (a *app) env(name string) string {
	for _, entry := range slices.Backward(a.Environ) {
		if value, is := strings.CutPrefix(entry, name+"="); is {
			return value
		}
	}
	return ""
}
