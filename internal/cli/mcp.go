package cli

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/door"
	"github.com/doorsill/doorsill/internal/door/mcp"
)

// hold is a duration that a door can wait for.
type hold struct{ *duration }

func (h hold) Set(text string) error {
	err := h.duration.Set(text)
	if span := time.Duration(*h.duration); err == nil && (span <= 0 || span > door.MaxWait) {
		return errors.New("it must be more than zero, and at most 2m")
	}
	return err
}

func holdFlag(c *cobra.Command, to *time.Duration) {
	*to = mcp.DefaultHold
	c.Flags().Var(hold{(*duration)(to)}, "hold", "how long an MCP call waits for a person before it says what is pending")
}

func (a *app) mcp() *cobra.Command {
	c := &cobra.Command{
		Use:   "mcp",
		Short: "Offer a grant's actions as an MCP server on stdin and stdout",
		Long: `Offer a grant's actions as an MCP server on stdin and stdout, for a client that
starts its servers itself. A client that takes a URL can use /mcp at the agent door.`,
		Example: "  DOORSILL_SERVER=https://doorsill.example.com:7411 DOORSILL_TOKEN=$agent doorsill mcp",
	}
	options := mcp.Options{Approve: mcp.ApproveByID}
	holdFlag(c, &options.Hold)
	return a.asAgent(c, func(ctx context.Context, agent client.Agent, _ []string) error {
		ctx, release := untilSignal(ctx)
		defer release()
		options.Version, options.Log = build().Version, a.log()
		d, err := mcp.New(ctx, agent, options)
		if err != nil {
			return err
		}
		go func() { // REST has no word for a new release
			for range time.Tick(time.Minute) {
				_ = d.Refresh(ctx) // a call says so, if the server is still away
			}
		}()
		return d.Serve(ctx, a.Stdin, a.Stdout)
	})
}
