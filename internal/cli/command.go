package cli

import (
	"context"
	"regexp"
	"strings"

	"github.com/spf13/cobra"
)

func addSection(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, c := range commands {
		c.GroupID = title
		root.AddCommand(c)
	}
}

// commandGroup returns a command that only has subcommands. It fails on an unknown subcommand, where cobra would by
// default print the help and exit 0.
func commandGroup(name, short string, commands ...*cobra.Command) *cobra.Command {
	c := &cobra.Command{Use: name, Short: short, Args: cobra.ArbitraryArgs, SuggestionsMinimumDistance: 2}
	c.RunE = func(_ *cobra.Command, args []string) error {
		if len(args) == 0 {
			return c.Help()
		}
		if near := c.SuggestionsFor(args[0]); near != nil {
			return usageErrorf("there is no command %q; did you mean %s?", args[0], strings.Join(near, " or "))
		}
		return usageErrorf("there is no command %q", args[0])
	}
	c.AddCommand(commands...)
	return c
}

var flagsInUse = regexp.MustCompile(`--\w+ \w+ |-- `)

// setRun sets the function that a command runs, and derives the allowed number of arguments from the command's Use.
func (a *app) setRun(c *cobra.Command, work func(ctx context.Context, args []string) error) *cobra.Command {
	names := strings.Fields(flagsInUse.ReplaceAllString(c.Use, ""))[1:]
	c.Args = func(_ *cobra.Command, args []string) error {
		if len(names) == 0 && len(args) > 0 && c.Flags().Lookup("config") != nil {
			return usageErrorf("unexpected argument %q; to choose the release's file, use --config FILE", args[0])
		}
		return checkArgCount(args, names)
	}
	c.RunE = func(_ *cobra.Command, args []string) error {
		a.started = true
		return work(c.Context(), args)
	}
	if c.ValidArgsFunction == nil {
		c.ValidArgsFunction = cobra.NoFileCompletions
	}
	return c
}

func checkArgCount(args, names []string) error {
	switch n := len(args); {
	case n < len(names) && !strings.HasPrefix(names[n], "["):
		return usageErrorf("%s is missing", strings.TrimSuffix(names[n], "..."))
	case n > 0 && len(names) > 0 && args[0] == "":
		return usageErrorf("%s is empty", strings.Trim(names[0], "[]."))
	case n > len(names) && !strings.Contains(strings.Join(names, ""), "..."):
		return usageErrorf("unexpected argument %q", args[len(names)])
	}
	return nil
}
