package compat

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/doorsill/doorsill/internal/cli"
)

func saveCommands(t *testing.T, folder string) {
	write(t, filepath.Join(folder, "commands.txt"), []byte(usage(cli.Commands())))
}

func checkCommands(t *testing.T, folder string) {
	reportBreaks(t, brokenCommands(string(read(t, folder, "commands.txt")), usage(cli.Commands())))
}

const requires = ": requires "

// usage returns one line for each property of the command line that a script may rely on.
func usage(c *cobra.Command) string {
	var lines strings.Builder
	say := func(format string, args ...any) { fmt.Fprintln(&lines, c.CommandPath()+fmt.Sprintf(format, args...)) }
	say("")
	for n := range 4 {
		if !c.HasSubCommands() && c.ValidateArgs(slices.Repeat([]string{"x"}, n)) == nil {
			say(": takes %d arguments", n)
		}
	}
	flag := func(f *pflag.Flag) {
		if f.NoOptDefVal != "" {
			say(": --%s is a switch", f.Name)
		} else {
			say(": --%s takes a value, by default %q", f.Name, f.DefValue)
		}
		if _, repeats := f.Value.(pflag.SliceValue); repeats {
			say(": --%s may be repeated", f.Name)
		}
		if f.Shorthand != "" {
			say(": -%s is --%s", f.Shorthand, f.Name)
		}
		if f.Annotations[cobra.BashCompOneRequiredFlag] != nil {
			say(requires+"--%s", f.Name)
		}
	}
	c.LocalFlags().VisitAll(flag)
	c.InheritedFlags().VisitAll(flag)
	for _, sub := range c.Commands() {
		lines.WriteString(usage(sub))
	}
	return lines.String()
}

// brokenCommands lists the saved properties that no longer hold, and the flags that existing commands newly require.
func brokenCommands(saved, now string) (breaks []string) {
	for _, line := range missing(saved, now) {
		if !strings.Contains(line, requires) {
			breaks = append(breaks, "no longer true: "+line)
		}
	}
	for _, line := range missing(now, saved) {
		if command, _, is := strings.Cut(line, requires); is && missing(command, saved) == nil {
			breaks = append(breaks, "new: "+line)
		}
	}
	return breaks
}

// missing lists the lines of one text that another lacks.
func missing(text, from string) (lines []string) {
	has := strings.Split(from, "\n")
	for line := range strings.SplitSeq(text, "\n") {
		if line != "" && !slices.Contains(has, line) {
			lines = append(lines, line)
		}
	}
	return lines
}

func TestCommandsMayOnlyGrow(t *testing.T) {
	for _, c := range []struct {
		change func(serve *cobra.Command)
		want   string
	}{
		{func(c *cobra.Command) { c.Flags().Bool("new", false, "") }, ""},
		{func(c *cobra.Command) { c.Args = cobra.MaximumNArgs(1) }, ""},
		{func(c *cobra.Command) { c.Parent().RemoveCommand(c) }, "no longer true: doorsill serve\n"},
		{func(c *cobra.Command) { c.Args = cobra.ExactArgs(1) }, "doorsill serve: takes 0 arguments"},
		{func(c *cobra.Command) { c.ResetFlags() }, "doorsill serve: --database takes a value"},
		{func(c *cobra.Command) { c.Flag("config").Shorthand = "" }, "doorsill serve: -c is --config"},
		{func(c *cobra.Command) { c.Flag("agent-addr").DefValue = ":7411" }, `by default "127.0.0.1:7411"`},
		{func(c *cobra.Command) { c.Flag("json").NoOptDefVal = "" }, "--json is a switch"},
		{func(c *cobra.Command) { _ = c.MarkFlagRequired("database") }, "new: doorsill serve: requires --database"},
	} {
		root := cli.Commands()
		serve, _, _ := root.Find([]string{"serve"})
		c.change(serve)
		wantBreak(t, brokenCommands(usage(cli.Commands()), usage(root)), c.want)
	}
}
