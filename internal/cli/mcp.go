package cli

import (
	"context"
	"time"

	"github.com/doorsill/doorsill/internal/base/version"

	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/door/mcp"
)

func (a *app) mcpCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "mcp",
		Short: "Serve a grant's actions as MCP tools over stdio",
		Long: `Serve a grant's actions as MCP tools over stdin and stdout, for a client that starts its own
servers. A client that connects by URL can use /mcp on the agent door instead.`,
		Example: "  DOORSILL_SERVER=https://doorsill.example.com:7411 DOORSILL_TOKEN=$agent doorsill mcp",
	}
	options := mcp.Options{Approve: mcp.ApproveByID}
	holdFlag(c, &options.Hold)
	return a.runAsAgent(c, func(ctx context.Context, agent client.Agent, _ []string) error {
		ctx, stop := cancelOnSignal(ctx)
		defer stop()
		options.Version, options.Log = version.String(), a.logger()
		d, err := mcp.New(ctx, agent, options)
		if err != nil {
			return err
		}
		go func() { // the REST API does not announce a new release, so poll
			for range time.Tick(time.Minute) {
				_ = d.Refresh(ctx) // the next tool call reports it if the server is still down
			}
		}()
		return d.Serve(ctx, a.Stdin, a.Stdout)
	})
}
