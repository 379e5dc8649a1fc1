package cli

import (
	"context"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/connector/mcp"
	"github.com/doorsill/doorsill/internal/local"
	"github.com/doorsill/doorsill/internal/local/toolset"
	"github.com/doorsill/doorsill/internal/server"
)

// mcpImport holds the flags and state of "doorsill import mcp".
type mcpImport struct {
	*app
	name, path, url string
	env, headers    []string
	accept          bool
	only            []string
	// folder is set if the file belongs to a wrapped server.
	folder local.Folder
	// changed is set if the file must be saved even when no tool is accepted.
	changed bool
}

func (a *app) importMCPCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "mcp --name NAME [-- COMMAND...]",
		Short: "Generate contracts for an MCP server's tools, or review changed tools",
		Long: `Generate a release with a contract for each tool of an MCP server. Each tool is pinned to the digest
of its definition. Reads are allowed, and all other calls need approval.

Run it again to review and accept tools that are new or have changed. Your edits to the file are
kept. Exits 3 if any of those tools is still withheld.`,
		Example: `  doorsill import mcp --name files -- npx -y @modelcontextprotocol/server-filesystem /srv/notes
  doorsill import mcp --name hub --url https://mcp.example.com/mcp --header 'Authorization: Bearer ${{ env.HUB_TOKEN }}'
  doorsill import mcp --name files     # review files.yaml, or the server wrapped under that name`,
	}
	m := mcpImport{app: a}
	nonEmptyFlag(c, &m.name, "name", "a `name` for the server, used for its connector and as the prefix of its actions")
	c.Flags().VarP(nonEmpty(&m.path), "config", "c", "the `file` to write (default: NAME.yaml, or the wrapped server's file)")
	nonEmptyFlag(c, &m.url, "url", "the server's `URL`, instead of a command")
	c.Flags().StringArrayVar(&m.headers, "header", nil,
		"an HTTP `header` for --url, such as 'Authorization: Bearer ${{ env.TOKEN }}'; repeatable")
	c.Flags().StringArrayVar(&m.env, "env", nil,
		"an environment `variable` for the command: NAME passes on yours, NAME=VALUE sets it; repeatable")
	c.Flags().BoolVar(&m.accept, "accept", false, "accept the new and changed tools without a prompt")
	c.Flags().StringSliceVar(&m.only, "tool", nil, "review only this `tool`; repeatable")
	requireFlags(c, "name")
	a.userDataFlag(c)
	a.jsonFlag(c)
	return a.setRun(c, m.run)
}

func (m *mcpImport) run(ctx context.Context, command []string) error {
	file, err := m.openFile(command)
	if err != nil {
		return err
	}
	review, err := m.review(ctx, file, len(command) > 0)
	if err != nil {
		return err
	}
	if len(command) > 0 {
		review.UpdatePackValues()
	}
	if err := m.filterTools(review); err != nil {
		return err
	}
	for _, note := range file.UpgradeNotes {
		m.logger().Warn(note)
	}
	newSettings := len(command) > 0 || m.url != "" || m.env != nil || m.headers != nil
	return m.acceptDifferences(ctx, file, review, m.changed || file.Upgraded || newSettings)
}

// review compares the server's tools with the file. It stops the server and releases the signal handler before
// returning, so that a single Ctrl-C ends the prompts that follow.
func (m *mcpImport) review(ctx context.Context, file *toolset.File, newCommand bool) (*toolset.Review, error) {
	ctx, stop := cancelOnSignal(ctx)
	defer stop()
	if m.folder != "" && !newCommand { // only the client knows the server's command and environment
		dir, _ := os.Getwd() // if this fails, any client's upstream is used
		seen, running, err := m.folder.Describe(ctx, m.name, dir)
		if err != nil {
			return nil, err
		}
		if !running {
			return nil, usageErrorf("no client is running %s; open one, or give the server's command after --", m.name)
		}
		return file.Review(func(request canon.Object) connector.Outcome {
			if request["describe"] == nil {
				return connector.Outcome{Delivery: connector.NotSent}
			}
			return seen
		})
	}
	r, err := file.Load()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return file.Review(local.ReviewCaller(ctx, r.Connectors[m.name]))
}

// filterTools drops the differences of tools that --tool does not name.
func (m *mcpImport) filterTools(review *toolset.Review) error {
	for _, tool := range m.only {
		if !review.HasTool(tool) {
			return usageErrorf("%s has no tool %q; omit --tool to see those that are new or have changed", m.name, tool)
		}
	}
	review.Differences = slices.DeleteFunc(review.Differences, func(d toolset.Difference) bool {
		return m.only != nil && !slices.Contains(m.only, d.Tool)
	})
	return nil
}

func (m *mcpImport) openFile(command []string) (*toolset.File, error) {
	if err := toolset.CheckName(m.name); err != nil {
		return nil, usageError{err}
	}
	reach, err := m.connectionSettings(command)
	if err != nil {
		return nil, usageError{err}
	}
	given := len(command) > 0 || m.url != ""
	folder, _ := m.userFolder() // without a home directory there are no wrapped servers
	if m.path == "" {
		m.path = m.name + ".yaml"
		if fileExists(folder.File(m.name)) && (m.userData != "" || !given && !fileExists(m.path)) {
			m.path = folder.File(m.name)
		}
	}
	options := server.ReleaseOptions(mcp.Options{Environ: m.Environ, Log: m.logger()})
	if here, err := os.Stat(m.path); err == nil {
		if wrapped, err := os.Stat(folder.File(m.name)); err == nil && os.SameFile(here, wrapped) {
			m.folder, options = folder, local.LoadOptions(m.Environ, m.logger(), nil)
		}
	}
	file, err := toolset.Open(m.path, m.name, options)
	switch {
	case err != nil:
		return nil, err
	case m.folder != "" && m.url != "":
		return nil, usageErrorf("%s is a wrapped server, which has a command and no --url; name another file with --config", m.name)
	case file.New && !given:
		return nil, usageErrorf("there is no %s, and no server is wrapped as %s; give its command after --, or its --url", m.path, m.name)
	}
	if m.folder != "" {
		reach.Command = nil
		m.changed = file.Wrap(command)
	}
	file.SetEndpoint(reach)
	return file, nil
}

func (m *mcpImport) connectionSettings(command []string) (toolset.Endpoint, error) {
	dir, err := os.Getwd()
	r := toolset.CommandEndpoint(command, dir)
	r.URL, r.Env, r.Headers = m.url, map[string]string{}, map[string]string{}
	if len(command) > 0 && m.url != "" {
		return r, usageErrorf("give a command or --url, not both")
	}
	for _, entry := range m.env {
		name, value, sets := strings.Cut(entry, "=")
		r.Env[name] = either(sets, value, "${{ env."+name+" }}")
	}
	for _, header := range m.headers {
		name, value, ok := strings.Cut(header, ":")
		r.Headers[strings.TrimSpace(name)] = strings.TrimSpace(value)
		if !ok {
			return r, usageErrorf("--header must have the form NAME: VALUE")
		}
	}
	return r, err
}

// acceptDifferences shows each difference, applies those that the user accepts, and saves the file. A first import
// accepts everything without asking, because the user reviews the generated file instead.
func (m *mcpImport) acceptDifferences(ctx context.Context, file *toolset.File, review *toolset.Review, changed bool) error {
	first, accepted, withheld := file.New, []string{}, 0
	for _, d := range review.Differences {
		if !first && !m.json {
			m.showDifference(d)
		}
		if d.Accept == nil {
			continue
		}
		accept := first || m.accept
		if !accept && !m.json && m.isInteractive() {
			accept = m.askYesNo("Accept it?")
		}
		if accept {
			d.Accept()
			accepted = append(accepted, d.Tool)
		} else {
			withheld++
		}
	}
	if changed || len(accepted) > 0 {
		if err := file.Save(); err != nil {
			return err
		}
		if m.folder != "" {
			if err := m.folder.Reload(ctx, m.name); err != nil {
				return err
			}
		}
	}
	m.show(struct {
		File string `json:"file"`
		*toolset.Review
		Accepted []string `json:"accepted"`
	}{file.Path, review, accepted}, func() { m.showSummary(review, first, len(accepted), withheld) })
	if withheld > 0 {
		return exitOpen
	}
	return nil
}

func (m *mcpImport) showDifference(d toolset.Difference) {
	m.out.Line("%s: %s", d.Tool, d.Status)
	m.out.Field("  action", when(d.Action != "", d.Action+", "+describeHandling(d)))
	m.out.Field("  notes", d.Notes...)
	m.out.Field("  definition", strings.FieldsFunc(d.Diff, func(r rune) bool { return r == '\n' })...)
	m.out.BlankLine()
}

func describeHandling(d toolset.Difference) string {
	switch {
	case d.Accept == nil:
		return "withheld"
	case d.Status == toolset.Changed:
		return d.Effect
	case d.Effect == "read":
		return "a read, allowed"
	}
	return "needs approval" + when(d.Verifies, ", is read back")
}

func (m *mcpImport) showSummary(review *toolset.Review, first bool, accepted, withheld int) {
	switch {
	case first:
		m.out.Table(slices.Concat([][]string{{"TOOL", "ACTION", "HANDLING", "NOTES"}},
			each(review.Differences, func(d toolset.Difference) []string {
				return []string{d.Tool, d.Action, describeHandling(d), strings.Join(d.Notes, "; ")}
			})))
		m.out.BlankLine()
		m.out.Line("Wrote %s to %s%s.", count(accepted, "action"), m.path, prefixed(", with the pack ", review.Pack))
		m.out.Line("Review it, because a tool that claims to be read-only may not be. Then serve it with --config, or " +
			"include it in a release.")
	case accepted == 0 && withheld == 0:
		m.out.Line("There is nothing to accept in %s.", m.path)
	case withheld > 0:
		m.out.Line("Accepted %d; still withheld: %d. To accept without being asked, add --accept.", accepted, withheld)
	default:
		m.out.Line("Accepted %d into %s.%s", accepted, m.path,
			when(m.folder == "", " Send SIGHUP to a running server to reload it."))
	}
}
