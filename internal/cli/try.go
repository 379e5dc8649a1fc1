package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/cli/screen"
)

func (a *app) try() *cobra.Command {
	c := &cobra.Command{
		Use:   "try ACTION [name=value...]",
		Short: "Show what a proposal would come to, and send nothing",
		Long: `Make an action's state reads, and show the decision and the request that would be
sent. It needs no server, and does not send that request, even for a read.

` + argumentsHelp + `

It exits 0 if admitted, 3 if approval would be needed, and 4 if refused.`,
		Example:           "  doorsill try " + examplePayment,
		ValidArgsFunction: a.completeActions,
	}
	var who proposer
	var proposal api.Proposal
	arguments := a.argumentsFlag(c)
	a.configFlag(c)
	a.jsonFlag(c)
	c.Flags().StringVar(&who.requestor, "requestor", "person:requestor", "the `name` of the one who asks")
	c.Flags().StringVar(&who.agent, "agent", "agent:try", "the `name` of the agent that proposes")
	c.Flags().StringSliceVar(&who.roles, "role", nil, "a `role` that the requestor has; repeatable")
	proposalFlags(c, &proposal)
	return a.does(c, func(ctx context.Context, args []string) (err error) {
		who.requestor, who.agent, proposal.Action = principal("person", who.requestor), principal("agent", who.agent), args[0]
		if proposal.Args, err = arguments(args[1:]); err != nil {
			return err
		}
		return a.runTry(ctx, who, proposal)
	})
}

func (a *app) runTry(ctx context.Context, who proposer, proposal api.Proposal) error {
	r, err := a.load()
	if err != nil {
		return err
	}
	defer r.Close()
	a.faults(r.Warnings)
	t, err := runTrial(ctx, r, who, proposal)
	if err != nil {
		return err
	}
	a.show(t, func() { a.showTrial(t) })
	switch t.Decision {
	case api.Admitted:
		return nil
	case api.NeedsApproval:
		return exitOpen
	}
	return exitRefused
}

func (a *app) showTrial(t trial) {
	a.out.Field("Consequence", t.Summary)
	a.out.Field("Resource", t.Resources...)
	a.out.Field("Arguments", screen.Outline(t.Args)...)
	a.showFacts(t.State, t.Assumed)
	a.out.Field("Decision", string(t.Decision))
	a.out.Field("Reasons", reasonLines(t.Reasons)...)
	a.showRequest(t.Connector, t.Request, t.Notes)
	a.out.Gap()
	a.out.Line("Nothing was sent; try only reads state.%s", when(t.Summary != "", " Zeros stand in for intent.key."))
	a.out.Line("This assumes a grant that permits it, no earlier intents and unspent budgets.")
}
