package manual

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/doorsill/doorsill/internal/cli"
)

// commonFrom is how many commands must share a flag for it to be explained once.
const commonFrom = 8

type option struct{ name, value, meaning, defaultValue string }

func (o option) row() []string {
	return []string{code(strings.TrimSpace(o.name + " " + o.value)), prose(o.meaning), o.defaultValue}
}

func commands(_ *testing.T, p *page) {
	tree := cli.Commands()
	p.text("# Commands and flags")
	p.text("What `doorsill COMMAND --help` says. [The command line](../cli.md) has the conventions and the exit codes.")
	var index [][]string
	for _, group := range append(tree.Groups(), &cobra.Group{Title: "Other"}) {
		var links []string
		for _, c := range tree.Commands() {
			if c.GroupID == group.ID && !c.Hidden {
				links = append(links, fmt.Sprintf("[`%s`](#%[1]s)", c.Name()))
			}
		}
		index = append(index, []string{strings.TrimSuffix(group.Title, ":"), strings.Join(links, ", ")})
	}
	p.table(index, "For", "Commands")

	all, uses := subcommands(tree), map[option]int{}
	var common [][]string
	for _, c := range all {
		for _, o := range options(c) {
			uses[o]++
			if uses[o] == commonFrom {
				common = append(common, o.row())
			}
		}
	}
	slices.SortFunc(common, slices.Compare)
	p.text("## Common flags")
	p.table(common, "Flag", "Meaning", "Default")

	for _, c := range all {
		name := strings.TrimPrefix(c.CommandPath(), "doorsill ")
		p.text("%s %s", strings.Repeat("#", 2+strings.Count(name, " ")), name)
		if !c.HasSubCommands() {
			p.text("%s", code(c.Parent().CommandPath()+" "+c.Use))
		}
		if c.Long == "" {
			p.text("%s.", prose(c.Short))
		} else {
			p.text("%s", prose(c.Long))
		}
		var own [][]string
		var shared []string
		for _, o := range options(c) {
			if uses[o] < commonFrom {
				own = append(own, o.row())
			} else {
				shared = append(shared, o.name)
			}
		}
		p.table(own, "Flag", "Meaning", "Default")
		if shared != nil && !c.HasSubCommands() {
			p.text("Common flags: %s.", code(shared...))
		}
		if c.Example != "" {
			p.text("```sh%s\n```", strings.ReplaceAll("\n"+c.Example, "\n  ", "\n"))
		}
	}
}

func subcommands(parent *cobra.Command) (all []*cobra.Command) {
	for _, c := range parent.Commands() {
		if !c.Hidden {
			all = append(append(all, c), subcommands(c)...)
		}
	}
	return all
}

func options(c *cobra.Command) (all []option) {
	c.InheritedFlags() // this call merges the inherited flags into c.Flags()
	c.Flags().VisitAll(func(f *pflag.Flag) {
		o := option{name: "--" + f.Name}
		o.value, o.meaning = pflag.UnquoteUsage(f)
		if f.Shorthand != "" {
			o.meaning += "; also -" + f.Shorthand
		}
		if f.Annotations[cobra.BashCompOneRequiredFlag] != nil {
			o.defaultValue = "Required"
		} else if !slices.Contains([]string{"false", "0", "0s", "[]"}, f.DefValue) {
			o.defaultValue = code(f.DefValue)
		}
		if !f.Hidden {
			all = append(all, o)
		}
	})
	return all
}
