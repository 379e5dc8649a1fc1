package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"

	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/kernel/text"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/release/contract"
	"github.com/doorsill/doorsill/packs"
)

func (a *app) packsCommand() *cobra.Command {
	list := func(context.Context, []string) error {
		return a.reply(map[string]any{"packs": packs.All()}, nil, func() {
			a.showList("packs", "PACK ABOUT",
				each(packs.All(), func(p packs.Pack) []string { return []string{p.ID, p.About} }), "")
			a.errOut.Line("`doorsill packs show PACK` says how to use one. The packs for MCP servers are applied by " +
				"`wrap` and `import mcp`.")
		})
	}
	c := commandGroup("packs", "List, show and copy built-in contracts for well-known systems",
		a.setRun(&cobra.Command{Use: "list", Short: "List the built-in packs"}, list),
		a.runWithPack(&cobra.Command{
			Use: "show PACK", Short: "Show how to use a pack, and what its actions guarantee",
		}, a.showPack),
		a.runWithPack(&cobra.Command{
			Use:   "copy PACK [FILE]",
			Short: "Copy a pack's contracts, so that you can edit them",
			Long: `Write a pack's contracts and connector to a new FILE, or to stdout. In your release, add that file
to include and remove the pack from use.`,
			Example: "  doorsill packs copy gitea@1 gitea.yaml",
		}, a.copyPack))
	unknownCommand := c.RunE
	c.RunE = func(c *cobra.Command, args []string) error {
		if len(args) > 0 {
			return unknownCommand(c, args)
		}
		return list(c.Context(), nil)
	}
	a.jsonFlag(c)
	return c
}

// runWithPack makes a command look up the pack in its first argument. A name without a version means the newest one.
func (a *app) runWithPack(c *cobra.Command, work func(p packs.Pack, rest []string) error) *cobra.Command {
	ids := func() []string { return each(packs.All(), func(p packs.Pack) string { return p.ID }) }
	c.ValidArgsFunction = func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		return ids(), cobra.ShellCompDirectiveNoFileComp
	}
	return a.setRun(c, func(_ context.Context, args []string) error {
		for _, p := range slices.Backward(packs.All()) {
			if p.ID == args[0] || p.Name == args[0] {
				return work(p, args[1:])
			}
		}
		return usageErrorf("there is no pack %q; %s", args[0], yamlfile.Suggest(args[0], ids()))
	})
}

var sampleConnector = regexp.MustCompile(`(?m)^connectors:\n(?: .*\n)+`)

func (a *app) showPack(p packs.Pack, _ []string) error {
	r, err := release.Parse(p.ID, p.Text, a.releaseOptions())
	if err != nil {
		return err
	}
	r.Close()
	changes := slices.DeleteFunc(canon.Keys(r.Actions),
		func(name string) bool { return r.Actions[name].Effect == contract.Read })
	start := fmt.Sprintf(`use: [%s]
%spolicy:
  - {name: %s, actions: ["%[3]s.*"], then: allow}
  - {name: %[3]s-changes, actions: [%s], then: approve}`, p.ID, sampleConnector.Find(p.Text), p.Name, commaList(changes))
	if r, err = release.Parse(p.ID, []byte("version: 1\n"+start), a.releaseOptions()); err != nil {
		return err
	}
	defer r.Close()
	actions, err := text.GuaranteesOf(r)
	return a.reply(map[string]any{"pack": p.ID, "about": p.About, "use": start, "actions": actions}, err, func() {
		a.out.Line("%s: %s", p.ID, p.About)
		a.out.BlankLine()
		for _, g := range actions {
			a.out.showGuarantees(g)
		}
		a.out.Line("To use it, with a person's approval of each change, add this to doorsill.yaml:")
		a.out.BlankLine()
		a.out.UnwrappedLines(start)
	})
}

func (a *app) copyPack(p packs.Pack, file []string) error {
	if len(file) == 0 {
		_, err := a.Stdout.Write(p.Text)
		return err
	}
	err := a.createFile(file[0], p.Text)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s already exists, and was not changed", file[0])
	} else if err == nil {
		a.out.Line("Add it to include, and remove %s from use. It declares the connector %s.", p.ID, p.Name)
	}
	return err
}
