package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/release/identity"
)

func (a *app) workersCommand() *cobra.Command {
	return a.serverFlags(commandGroup("workers", "Manage the workers that may connect to the server",
		a.workersAddCommand(), a.workersRemoveCommand()))
}

func (a *app) workersAddCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "add NAME",
		Short: "Add a worker, and print its token",
		Long: `Add a worker with the given connectors and a new token. If the worker exists, its connectors and
token are replaced.

` + tokenHelp,
		Example: "  worker=$(doorsill workers add payer --connector bank)",
	}
	connectors := c.Flags().StringSlice("connector", nil, "the `name` of a connector whose calls it may execute; repeatable")
	requireFlags(c, "connector")
	return a.runAsOperator(c, func(ctx context.Context, o client.Operator, args []string) error {
		created, err := o.EnrolWorker(ctx, api.Worker{ID: identity.Principal("workload", args[0]), Connectors: *connectors})
		return a.replyWithCredential(created, err, "is enrolled for "+commaList(*connectors))
	})
}

func (a *app) workersRemoveCommand() *cobra.Command {
	c := &cobra.Command{Use: "remove NAME", Short: "Remove a worker, and revoke its token"}
	return a.runAsOperator(c, func(ctx context.Context, o client.Operator, args []string) error {
		w, err := o.RemoveWorker(ctx, identity.Principal("workload", args[0]))
		return a.reply(w, err, func() {
			a.out.Line("%s is removed. The outcome of any work order that it still holds will be in doubt.", w.ID)
		})
	})
}
