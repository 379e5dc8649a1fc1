package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/internal/cli/demo"
	"github.com/doorsill/doorsill/internal/cli/demo/treasury"
	"github.com/doorsill/doorsill/internal/server"
)

func (a *app) demoCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "demo",
		Short: "See eight payment failures, with and without Doorsill",
		Long: `Start a practice ERP, a practice bank and a Doorsill server on this machine. Run each of eight
failure scenarios twice, with and without Doorsill, and show what the bank actually paid. No setup
or network access is needed.`,
		Example: "  doorsill demo\n  doorsill demo --serve",
	}
	var listen server.Doors
	serve := c.Flags().Bool("serve", false, "keep running afterwards, and print commands to try")
	data := c.Flags().String("data", "", "with --serve, a new data `folder` to keep (default: a temporary one)")
	listenFlags(c, &listen)
	c.AddCommand(a.demoBankCommand())
	return a.setRun(c, func(ctx context.Context, _ []string) error {
		ctx, stop := cancelOnSignal(ctx)
		defer stop()
		if *serve {
			return demo.Serve(ctx, a.Stdout, *data, listen)
		}
		if slices.ContainsFunc([]string{"data", "agent-addr", "worker-addr", "operator-addr"}, c.Flags().Changed) {
			return usageErrorf("--data and the address flags require --serve")
		}
		return demo.Run(ctx, a.Stdout)
	})
}

func (a *app) demoBankCommand() *cobra.Command {
	c := &cobra.Command{Use: "bank", Short: "Run only the practice ERP and bank, for use with doorsill init"}
	addr := treasury.Addr
	addressFlag(c, &addr, "addr", "the address to listen on")
	return a.setRun(c, func(ctx context.Context, _ []string) error {
		ctx, stop := cancelOnSignal(ctx)
		defer stop()
		return demo.ServeBank(ctx, a.Stdout, addr)
	})
}
