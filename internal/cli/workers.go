package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/service/identity"
)

func (a *app) workers() *cobra.Command {
	return a.serverFlags(group("workers", "Enrol the workloads that use the worker door", a.addWorker(), a.removeWorker()))
}

func (a *app) addWorker() *cobra.Command {
	c := &cobra.Command{
		Use:     "add NAME",
		Short:   "Enrol a worker, and print its token",
		Long:    "Give a worker these connectors and a new token, in place of any earlier ones.\n\n" + tokenHelp,
		Example: "  worker=$(doorsill workers add payer --connector bank)",
	}
	connectors := c.Flags().StringSlice("connector", nil, "the `name` of a connector whose calls it may carry; repeatable")
	require(c, "connector")
	return a.asPerson(c, func(ctx context.Context, o client.Operator, args []string) error {
		made, err := o.EnrolWorker(ctx, api.Worker{ID: identity.Principal("workload", args[0]), Connectors: *connectors})
		return a.credential(made, err, "is enrolled for "+strings.Join(*connectors, ", "))
	})
}

func (a *app) removeWorker() *cobra.Command {
	c := &cobra.Command{Use: "remove NAME", Short: "End a worker's token"}
	return a.asPerson(c, func(ctx context.Context, o client.Operator, args []string) error {
		w, err := o.RemoveWorker(ctx, identity.Principal("workload", args[0]))
		return a.reply(w, err, func() { a.out.Line("%s is removed. An order that it still holds ends in doubt.", w.ID) })
	})
}
