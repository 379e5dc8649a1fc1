package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/cli/screen"
	"github.com/doorsill/doorsill/internal/release/identity"
)

func (a *app) approvalsCommand() *cobra.Command {
	return a.serverFlags(commandGroup("approvals", "Approve a specific call before it is proposed", a.approvalsGiveCommand(), a.approvalsListCommand(), a.approvalsWithdrawCommand()))
}

func (a *app) approvalsGiveCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "give ACTION [name=value...]",
		Short: "Approve an action with exact arguments in advance, for one use",
		Long: `Approve an action with exact arguments in advance, for one requestor. The approval is used up by the
first matching intent that needs it. All other checks still apply.

` + argumentsHelp,
		Example:           `  doorsill approvals give --token "$controller" --requestor clerk --expires 30m ` + examplePayment,
		ValidArgsFunction: a.completeActions,
	}
	var asked api.NewAdvance
	arguments := a.argumentsFlag(c)
	c.Flags().Var(nonEmpty{&asked.Requestor}, "requestor", "the `name` of the person for whom the action will be proposed")
	c.Flags().Var(nonEmpty{&asked.StateHash}, "state-hash", "approve only while the state has this `hash`, from read-state or try --json")
	c.Flags().StringVar(&asked.Note, "note", "", "a note to store in the record")
	durationFlag(c, (*time.Duration)(&asked.Expires), "expires", time.Hour, "how long the approval is valid, up to the policy's limit for approvals")
	requireFlags(c, "requestor")
	return a.runAsOperator(c, func(ctx context.Context, o client.Operator, args []string) (err error) {
		asked.Action, asked.Requestor = args[0], identity.Principal("person", asked.Requestor)
		if asked.Args, err = arguments(args[1:]); err != nil {
			return err
		}
		given, err := o.ApproveInAdvance(ctx, asked)
		return a.reply(given, err, func() {
			a.out.Field("Approval", given.ID)
			a.out.Field("Action", given.Action+", for "+given.Requestor)
			a.out.Field("Arguments", screen.Outline(given.Args)...)
			a.out.Field("State hash", given.StateHash)
			a.out.Field("Expires", formatTime(given.ExpiresAt))
		})
	})
}

func (a *app) approvalsListCommand() *cobra.Command {
	c := &cobra.Command{Use: "list", Short: "List advance approvals, newest first"}
	page := pageFlags(c)
	return a.runAsOperator(c, func(ctx context.Context, o client.Operator, _ []string) error {
		got, err := o.Advances(ctx, *page)
		return a.reply(got, err, func() {
			a.showList("approvals in advance", []string{"ID", "STATUS", "BY", "REQUESTOR", "ACTION", "ARGUMENTS"}, each(got.Approvals, preApprovalRow), got.Next)
		})
	})
}

func preApprovalRow(given api.Advance) []string {
	status := "until " + formatTime(given.ExpiresAt)
	switch {
	case given.UsedBy != "":
		status = "used by " + given.UsedBy
	case !given.WithdrawnAt.IsZero():
		status = "withdrawn"
	case time.Now().After(given.ExpiresAt):
		status = "expired"
	}
	return []string{given.ID, status, given.By, given.Requestor, given.Action, truncate(string(given.Args))}
}

func (a *app) approvalsWithdrawCommand() *cobra.Command {
	c := &cobra.Command{Use: "withdraw ID", Short: "Withdraw an unused advance approval"}
	return a.runAsOperator(c, func(ctx context.Context, o client.Operator, args []string) error {
		given, err := o.WithdrawAdvance(ctx, args[0])
		return a.reply(given, err, func() { a.out.Line("%s is withdrawn. No intent can use it.", given.ID) })
	})
}
