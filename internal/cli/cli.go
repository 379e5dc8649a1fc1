// Package cli implements the doorsill command. It turns flags into calls to the server or to other packages, and prints
// the results through [screen], which escapes them. It makes no decisions about proposals.
//
// Start at rootCommand, which lists every command. Each command is built by a method named after it, such as
// grantsCreateCommand, which ends by calling setRun or one of its wrappers, such as runAsOperator. The file connect.go
// finds the server and the token, and exit.go turns errors into messages and exit codes.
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

	"github.com/doorsill/doorsill/internal/base/version"

	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/internal/cli/screen"
)

// Process holds a command's arguments, environment and standard streams.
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
	a := &app{Process: p, out: printer{screen.New(p.Stdout)}, errOut: printer{screen.New(p.Stderr)}, config: configFile}
	root := a.rootCommand()
	root.SetArgs(append([]string{}, p.Args...)) // cobra would read os.Args if this were nil
	root.SetOut(p.Stdout)
	root.SetErr(p.Stderr)
	command, err := root.ExecuteContextC(ctx)
	if err != nil && !a.started {
		err = usageError{err}
	}
	return a.reportError(command, cmp.Or(a.out.Err(), err))
}

// Commands returns the command tree for inspection, as when generating the reference. Do not execute it.
func Commands() *cobra.Command { return new(app).rootCommand() }

// app holds the state of one invocation.
type app struct {
	Process
	// out is stdout, for the requested output. errOut is stderr, for anything that a script would not want to capture.
	out, errOut printer
	// started is set once cobra has accepted the command line. Any error before that is a usage error.
	started bool
	stdin   *bufio.Reader

	// The remaining fields hold flags that several commands share.
	json                    bool
	logJSON                 bool
	logLevel                slog.Level
	config                  string
	data, server, token, ca string
	database, signingKey    string
	userData                string
	svid                    svidFiles
}

// The help lists commands in the order in which they are added, so that the most useful come first.
func init() { cobra.EnableCommandSorting = false }

func (a *app) rootCommand() *cobra.Command {
	root := commandGroup("doorsill", "A boundary between AI agents and the systems they change")
	root.Long = `Doorsill is a boundary between AI agents and the systems they change. An agent proposes an action.
Doorsill reads the current state, applies your policy, asks a person if the policy requires it, sends
the request once, and reads the result back.`
	root.SilenceErrors, root.SilenceUsage, root.Version = true, true, version.String()
	addSection(root, "Start here:",
		a.demoCommand(), a.wrapCommand(), a.consoleCommand(), a.initCommand(), a.serveCommand())
	addSection(root, "Review and approve:",
		a.approveCommand(), a.intentsCommand(), a.approvalsCommand(), a.casesCommand(), a.claimsCommand())
	addSection(root, "Manage access:", a.grantsCommand(), a.peopleCommand(), a.workersCommand(), a.runtimesCommand())
	addSection(root, "Write a release (doorsill.yaml):",
		a.checkCommand(), a.tryCommand(),
		commandGroup("import", "Generate contracts from an MCP server or an OpenAPI description",
			a.importMCPCommand(), a.importOpenAPICommand()),
		a.packsCommand(), a.notifyCommand(), a.schemaCommand())
	addSection(root, "Test a release:",
		a.testCommand(), a.conformanceCommand(), a.replayCommand(), a.profileCommand(), a.scorecardCommand(),
		commandGroup("envelope", "Check an exported intent against a release", a.envelopeCheckCommand()))
	addSection(root, "Act as an agent:",
		a.actionsCommand(), a.proposeCommand(), a.readStateCommand(), a.compensateCommand(), a.routeCommand(), a.mcpCommand())
	addSection(root, "Audit:", a.searchCommand(), a.explainCommand(), a.runsCommand(), a.evidenceCommand())
	addSection(root, "Operate a server:",
		a.releaseCommand(), a.haltCommand(), a.resumeCommand(), a.haltsCommand(), a.stopCommand(), a.workerCommand(),
		a.backupCommand(), a.restoreCommand(), a.moveCommand(), a.keysCommand(), a.adminTokenCommand())
	root.AddCommand(a.versionCommand(), a.backgroundCommand())
	return root
}

func (a *app) env(name string) string {
	for _, entry := range slices.Backward(a.Environ) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}
