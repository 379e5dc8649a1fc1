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
	a := &app{Process: p, out: screen.New(p.Stdout), errOut: screen.New(p.Stderr), config: configFile}
	root := a.rootCommand()
	root.SetArgs(append([]string{}, p.Args...)) // given nil, cobra reads os.Args
	root.SetOut(p.Stdout)
	root.SetErr(p.Stderr)
	command, err := root.ExecuteContextC(ctx)
	if err != nil && !a.started {
		err = usageError{err}
	}
	return a.reportError(command, cmp.Or(a.out.Err(), err))
}

// Commands is the tree of commands, to be read and not run.
func Commands() *cobra.Command { return new(app).rootCommand() }

// app is one run of one command.
type app struct {
	Process
	// out has what was asked for, and aside whatever a script would not want in it.
	out, errOut *screen.Screen
	// started says that cobra found nothing wrong with the command line.
	started bool
	stdin   *bufio.Reader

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

func (a *app) rootCommand() *cobra.Command {
	root := commandGroup("doorsill", "A boundary between AI agents and the systems they change")
	root.Long = `Doorsill stands between AI agents and the systems they change. An agent proposes.
Doorsill reads the system of record, decides, asks a person where policy says so,
acts once, and reads the result back.`
	root.Example = `  doorsill demo    # see what it does, offline
  doorsill init    # write a doorsill.yaml to start from`
	root.SilenceErrors, root.SilenceUsage, root.Version = true, true, currentBuild().Version
	addSection(root, "In front of an MCP server:", a.wrapCommand(), a.consoleCommand(), a.approveCommand(), a.stopCommand())
	addSection(root, "Write a release:", a.initCommand(), a.packsCommand(), commandGroup("import", "Write contracts for what a system offers", a.importMCPCommand(), a.importOpenAPICommand()), a.checkCommand(), a.tryCommand(), a.notifyCommand(), a.schemaCommand())
	addSection(root, "Prove it:", a.testCommand(), a.conformanceCommand(), a.replayCommand(), a.profileCommand(), a.scorecardCommand(), commandGroup("envelope", "Judge an envelope", a.envelopeCheckCommand()))
	addSection(root, "Run it:", a.serveCommand(), a.releaseCommand(), a.workerCommand(), a.demoCommand())
	addSection(root, "Look after it:", a.haltCommand(), a.resumeCommand(), a.haltsCommand(), a.backupCommand(), a.restoreCommand(), a.moveCommand(), a.keysCommand(), a.adminTokenCommand())
	addSection(root, "As a person:", a.grantsCommand(), a.intentsCommand(), a.approvalsCommand(), a.casesCommand(), a.claimsCommand(), a.peopleCommand(), a.workersCommand(), a.runtimesCommand())
	addSection(root, "As an auditor:", a.searchCommand(), a.runsCommand(), a.explainCommand(), a.evidenceCommand())
	addSection(root, "As an agent:", a.actionsCommand(), a.readStateCommand(), a.proposeCommand(), a.compensateCommand(), a.routeCommand(), a.mcpCommand())
	root.AddCommand(a.versionCommand(), a.backgroundCommand())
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
