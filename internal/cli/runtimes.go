package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/identity"
)

func (a *app) runtimes() *cobra.Command {
	return a.serverFlags(group("runtimes", "Register the agents that work may be routed to", a.addRuntime(), a.listRuntimes(), a.removeRuntime()))
}

func (a *app) addRuntime() *cobra.Command {
	c := &cobra.Command{
		Use:   "add NAME",
		Short: "Register a runtime",
		Long: `Register an agent as a runtime, in place of any earlier registration. No grant
of that agent is cleared for more from now on, and any live one that is, is revoked.`,
		Example: "  doorsill runtimes add reader --capability extract --clearance restricted --cost 0.2",
	}
	var r api.Registration
	f := c.Flags()
	f.StringSliceVar(&r.Capabilities, "capability", nil, "a `name` for something that it can do; repeatable")
	f.Var(filled{&r.Clearance}, "clearance", "the most confidential `class` that it may see: "+strings.Join(api.Classes(), ", "))
	f.Var(filled{(*string)(&r.Cost)}, "cost", "a `number` to compare with that of other runtimes")
	f.StringVar(&r.Format, "format", "", "the `name` of the format that it speaks; only passed on")
	f.StringVar(&r.Address, "address", "", "the `address` to reach it at; only passed on")
	require(c, "capability", "clearance", "cost")
	offer(c, "clearance", api.Classes()...)
	return a.asPerson(c, func(ctx context.Context, o client.Operator, args []string) error {
		got, err := o.RegisterRuntime(ctx, identity.Principal("agent", args[0]), r)
		return a.reply(got, err, func() {
			a.out.Line("%s is registered, and cleared for %s.%s", got.ID, got.Clearance, revokedWords(got))
		})
	})
}

func revokedWords(c api.RuntimeChange) string {
	return when(c.Revoked > 0, " That revoked "+count(c.Revoked, "grant")+".")
}

func (a *app) listRuntimes() *cobra.Command {
	c := &cobra.Command{Use: "list", Short: "List the runtimes that are registered"}
	row := func(r api.Runtime) []string {
		return []string{r.ID, r.Clearance, string(r.Cost), strings.Join(r.Capabilities, ","), r.Format, r.Address}
	}
	return a.asPerson(c, func(ctx context.Context, o client.Operator, _ []string) error {
		got, err := o.Runtimes(ctx)
		return a.reply(got, err, func() {
			a.list("runtimes", []string{"ID", "CLEARANCE", "COST", "CAPABILITIES", "FORMAT", "ADDRESS"}, each(got.Runtimes, row), "")
		})
	})
}

func (a *app) removeRuntime() *cobra.Command {
	c := &cobra.Command{Use: "remove NAME", Short: "Remove a runtime, and revoke every grant of its agent"}
	return a.asPerson(c, func(ctx context.Context, o client.Operator, args []string) error {
		got, err := o.RemoveRuntime(ctx, identity.Principal("agent", args[0]))
		return a.reply(got, err, func() { a.out.Line("%s is removed.%s", got.ID, revokedWords(got)) })
	})
}

func (a *app) route() *cobra.Command {
	c := &cobra.Command{
		Use:   "route",
		Short: "Make a narrower grant for the cheapest runtime that fits",
		Long: `Make a narrower grant for the cheapest runtime that fits. Say what it will see
with --class, or with --case and --purpose. The other limits are those of
grants delegate.` + "\n\n" + tokenHelp,
		Example: `  helper=$(doorsill route --token "$agent" --capability extract --class confidential --ttl 60s)`,
	}
	var asked api.NewRoute
	f := c.Flags()
	f.StringSliceVar(&asked.Needs.Capabilities, "capability", nil, "the `name` of a capability that it must have; repeatable")
	f.Var(filled{&asked.Needs.Class}, "class", "a `class` of data that it must be cleared for: "+strings.Join(api.Classes(), ", "))
	exclude := f.StringArray("exclude", nil, "the `name` of a runtime to pass over; repeatable")
	offer(c, "class", api.Classes()...)
	terms := a.childFlags(c)
	return a.asAgent(c, func(ctx context.Context, agent client.Agent, _ []string) (err error) {
		if asked.Grant, err = terms(ctx, agent); err != nil {
			return err
		}
		switch g := asked.Grant; {
		case g.Case == "" && asked.Needs.Class == "":
			return usage("say what the runtime will see: give --class or --case")
		case g.Case != "" && len(g.Purposes) > 1:
			return usage("with --case, give --purpose once at most")
		case g.Case != "":
			asked.Needs.Case, asked.Needs.Purpose = g.Case, strings.Join(g.Purposes, "")
		}
		asked.Exclude = each(*exclude, func(name string) string { return identity.Principal("agent", name) })
		got, err := agent.Route(ctx, asked)
		return a.reply(got, err, func() {
			r := got.Runtime
			a.aside.Line("%s is for %s%s%s, cleared for %s.", got.Grant.ID, r.ID, prefixed(" over ", r.Format), prefixed(" at ", r.Address), got.Clearance)
			for _, p := range got.PassedOver {
				a.aside.Line("Not %s: %s.", p.Runtime, p.Message)
			}
			a.out.Whole("%s", got.Grant.Token)
		})
	})
}
