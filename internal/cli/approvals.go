package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/release/identity"
)

func (a *app) approvalsCommand() *cobra.Command {
	return a.serverFlags(commandGroup("approvals", "Approve a specific call before it is proposed",
		a.approvalsGiveCommand(), a.approvalsListCommand(), a.approvalsWithdrawCommand()))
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
	var request api.NewAdvance
	arguments := a.argumentsFlag(c)
	nonEmptyFlag(c, &request.Requestor, "requestor", "the `name` of the person for whom the action will be proposed")
	nonEmptyFlag(c, &request.StateHash, "state-hash",
		"approve only while the state has this `hash`, from read-state or try --json")
	c.Flags().StringVar(&request.Note, "note", "", "a note to store in the record")
	durationFlag(c, (*time.Duration)(&request.Expires), "expires", time.Hour,
		"how long the approval is valid, up to the policy's limit for approvals")
	requireFlags(c, "requestor")
	return a.runAsOperator(c, func(ctx context.Context, o client.Operator, args []string) (err error) {
		request.Action, request.Requestor = args[0], identity.Principal("person", request.Requestor)
		if request.Args, err = arguments(args[1:]); err != nil {
			return err
		}
		approval, err := o.ApproveInAdvance(ctx, request)
		return a.reply(approval, err, func() {
			a.out.Field("Approval", approval.ID)
			a.out.Field("Action", approval.Action+", for "+approval.Requestor)
			a.out.showDocument("Arguments", approval.Args)
			a.out.Field("State hash", approval.StateHash)
			a.out.Field("Expires", formatTime(approval.ExpiresAt))
		})
	})
}

func (a *app) approvalsListCommand() *cobra.Command {
	return listCommand(a, "List advance approvals, newest first", client.Operator.Advances, func(got api.AdvancePage) {
		a.showList("advance approvals", "ID STATUS BY REQUESTOR ACTION ARGUMENTS",
			each(got.Approvals, preApprovalRow), got.Next)
	})
}

func preApprovalRow(approval api.Advance) []string {
	status := "until " + formatTime(approval.ExpiresAt)
	switch {
	case approval.UsedBy != "":
		status = "used by " + approval.UsedBy
	case !approval.WithdrawnAt.IsZero():
		status = "withdrawn"
	case time.Now().After(approval.ExpiresAt):
		status = "expired"
	}
	return []string{approval.ID, status, approval.By, approval.Requestor, approval.Action, truncate(string(approval.Args))}
}

func (a *app) approvalsWithdrawCommand() *cobra.Command {
	c := &cobra.Command{Use: "withdraw ID", Short: "Withdraw an unused advance approval"}
	return a.runAsOperator(c, func(ctx context.Context, o client.Operator, args []string) error {
		approval, err := o.WithdrawAdvance(ctx, args[0])
		return a.reply(approval, err, func() { a.out.Line("%s is withdrawn. No intent can use it.", approval.ID) })
	})
}
