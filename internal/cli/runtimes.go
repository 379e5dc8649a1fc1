package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/release/identity"
)

func (a *app) runtimesCommand() *cobra.Command {
	return a.serverFlags(commandGroup("runtimes", "Manage the agent runtimes that work can be routed to",
		a.runtimesAddCommand(), a.runtimesListCommand(), a.runtimesRemoveCommand()))
}

func (a *app) runtimesAddCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "add NAME",
		Short: "Register a runtime",
		Long: `Register an agent as a runtime, replacing any earlier registration. No grant of this agent can have
a higher clearance than the runtime. Existing grants with a higher clearance are revoked.`,
		Example: "  doorsill runtimes add reader --capability extract --clearance restricted --cost 0.2",
	}
	var r api.Registration
	f := c.Flags()
	f.StringSliceVar(&r.Capabilities, "capability", nil, "the `name` of something that the runtime can do; repeatable")
	nonEmptyFlag(c, &r.Clearance, "clearance",
		"the most confidential `class` of data that it may see: "+commaList(api.Classes()))
	nonEmptyFlag(c, (*string)(&r.Cost), "cost", "its cost, as a `number` relative to other runtimes")
	f.StringVar(&r.Format, "format", "", "the `name` of its API format; only passed on to callers of route")
	f.StringVar(&r.Address, "address", "", "its `address`; only passed on to callers of route")
	requireFlags(c, "capability", "clearance", "cost")
	completeFlag(c, "clearance", api.Classes()...)
	return a.runAsOperator(c, func(ctx context.Context, o client.Operator, args []string) error {
		got, err := o.RegisterRuntime(ctx, identity.Principal("agent", args[0]), r)
		return a.reply(got, err, func() {
			a.out.Line("%s is registered, and cleared for %s.%s", got.ID, got.Clearance, describeRevoked(got))
		})
	})
}

func describeRevoked(c api.RuntimeChange) string {
	return when(c.Revoked > 0, " That revoked "+count(c.Revoked, "grant")+".")
}

func (a *app) runtimesListCommand() *cobra.Command {
	c := &cobra.Command{Use: "list", Short: "List the registered runtimes"}
	row := func(r api.Runtime) []string {
		return []string{r.ID, r.Clearance, string(r.Cost), strings.Join(r.Capabilities, ","), r.Format, r.Address}
	}
	return a.runAsOperator(c, func(ctx context.Context, o client.Operator, _ []string) error {
		got, err := o.Runtimes(ctx)
		return a.reply(got, err, func() {
			a.showList("runtimes", "ID CLEARANCE COST CAPABILITIES FORMAT ADDRESS", each(got.Runtimes, row), "")
		})
	})
}

func (a *app) runtimesRemoveCommand() *cobra.Command {
	c := &cobra.Command{Use: "remove NAME", Short: "Remove a runtime, and revoke all grants of its agent"}
	return a.runAsOperator(c, func(ctx context.Context, o client.Operator, args []string) error {
		got, err := o.RemoveRuntime(ctx, identity.Principal("agent", args[0]))
		return a.reply(got, err, func() { a.out.Line("%s is removed.%s", got.ID, describeRevoked(got)) })
	})
}
