package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/kernel/text"
)

func (a *app) intentsCommand() *cobra.Command {
	return a.serverFlags(commandGroup("intents", "List, approve, cancel and resolve the changes that agents propose",
		a.intentsListCommand(), a.intentsShowCommand(), a.intentsApproveCommand(), a.intentsRejectCommand(),
		a.intentsRevokeApprovalCommand(), a.intentsResolveCommand(), a.intentsCancelCommand(), a.intentsReconcileCommand(),
	))
}

func (a *app) intentsListCommand() *cobra.Command {
	c := &cobra.Command{
		Use:     "list",
		Short:   "List intents, newest first",
		Example: "  doorsill intents list --state awaiting_approval\n  doorsill intents list --state unknown,escalated --json",
	}
	page := pageFlags(c)
	states := c.Flags().StringSlice("state", nil, "list only intents in this `state`, or open; repeatable")
	completeFlag(c, "state", append(each(api.States(), func(s api.State) string {
		return string(s) + "\t" + text.StateDescriptions[s]
	}), "open")...)
	c.PreRunE = func(*cobra.Command, []string) error {
		return checkStates(*states, each(api.States(), func(s api.State) string { return string(s) }))
	}
	return a.runAsOperator(c, func(ctx context.Context, o client.Operator, _ []string) error {
		got, err := o.Intents(ctx, strings.Join(*states, ","), *page)
		return a.reply(got, err, func() {
			a.showList(when(*states != nil, "matching ")+"intents", "ID STATE PROPOSED CONSEQUENCE",
				each(got.Intents, intentRow), got.Next)
		})
	})
}

// checkStates returns a usage error if a value of --state is neither open nor one of known.
func checkStates(states, known []string) error {
	for _, state := range states {
		if state != "" && state != "open" && !slices.Contains(known, state) {
			return usageErrorf("there is no state %q; choose open or one of %s", state, strings.Join(known, ", "))
		}
	}
	return nil
}

func intentRow(i api.Intent) []string {
	return []string{
		i.ID, string(i.State) + when(i.State == api.Reported, " (not confirmed)"), formatTime(i.CreatedAt),
		truncate(i.Summary),
	}
}

func (a *app) intentsShowCommand() *cobra.Command {
	c := &cobra.Command{
		Use:               "show ID",
		Short:             "Show an intent and its timeline",
		Example:           "  doorsill intents show ID",
		ValidArgsFunction: a.completeIntents(""),
	}
	return a.runAsOperator(c, func(ctx context.Context, o client.Operator, args []string) error {
		i, err := o.Intent(ctx, args[0])
		if err != nil {
			return err
		}
		events, err := fetchTimeline(ctx, o, i.ID)
		return a.reply(struct {
			api.Intent
			Events []api.Event `json:"events"`
		}{i, events}, err, func() {
			if i.Review != nil {
				i.Review = new(text.DeduplicateReview(*i.Review))
			}
			a.out.showReview(i, events)
			a.out.Field("Timeline", timelineLines(events)...)
		})
	})
}

func (a *app) intentsRevokeApprovalCommand() *cobra.Command {
	c := &cobra.Command{
		Use:               "revoke-approval ID",
		Short:             "Revoke your approval of an intent",
		ValidArgsFunction: a.completeIntents("open"),
	}
	var revision string
	revisionFlag(c, &revision)
	return a.runAsOperator(c, func(ctx context.Context, o client.Operator, args []string) error {
		return a.replyWithIntent(o.RevokeApprovalAt(ctx, args[0], revision))
	})
}

func (a *app) intentsReconcileCommand() *cobra.Command {
	c := &cobra.Command{
		Use:               "reconcile ID",
		Short:             "Check an intent against the system of record now",
		ValidArgsFunction: a.completeIntents("open"),
	}
	return a.runAsOperator(c, func(ctx context.Context, o client.Operator, args []string) error {
		return a.replyWithIntent(o.Reconcile(ctx, args[0]))
	})
}

func revisionFlag(c *cobra.Command, revision *string) {
	nonEmptyFlag(c, revision, "revision", "fail if the intent has changed since this `revision`, from intents show")
}

func (a *app) replyWithIntent(i api.Intent, err error) error {
	return a.reply(i, err, func() { a.out.showOutcome(i) })
}

func (a *app) intentsCancelCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "cancel ID",
		Short: "Cancel a waiting intent, or prevent further attempts",
		Long: `Cancel a waiting intent, or prevent further attempts of one that has been sent. A request that has
been sent cannot be recalled.

Exits 0 if the effect can no longer happen, 3 if it still may, and 4 if it already has.`,
		ValidArgsFunction: a.completeIntents("open"),
	}
	var revision string
	revisionFlag(c, &revision)
	return a.runAsOperator(c, func(ctx context.Context, o client.Operator, args []string) error {
		i, err := o.CancelAt(ctx, args[0], revision)
		if err := a.replyWithIntent(i, err); err != nil || i.State.Void() {
			return err
		}
		if i.State.Open() {
			return exitOpen
		}
		a.errOut.Line("It is too late to cancel it.")
		return exitRefused
	})
}

func (a *app) intentsResolveCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "resolve ID",
		Short: "Record the outcome of an unknown or escalated intent",
		Long: `Record the outcome of an unknown or escalated intent, after you have checked the target. With
"applied" the intent becomes reported, never verified. With "not_applied" it becomes failed; this is
refused while an attempt could still reach the target, unless you add --force.

With --revision, the command is refused if the intent has changed since you looked at it. Without
--revision, it is refused if you could have missed something, such as a second attempt.`,
		Example:           "  doorsill intents resolve ID --revision REVISION --outcome applied --note 'On the bank statement.'",
		ValidArgsFunction: a.completeIntents("unknown,escalated"),
	}
	var r api.Resolution
	outcomes := []string{api.Applied, api.NotApplied}
	c.Flags().StringVar(&r.Outcome, "outcome", "", "whether the change took effect: applied or not_applied")
	nonEmptyFlag(c, &r.Note, "note", "how you checked, to store in the record")
	c.Flags().BoolVar(&r.Force, "force", false,
		"close the intent and unlock its resources, even if an attempt could still arrive")
	revisionFlag(c, &r.Revision)
	requireFlags(c, "outcome", "note")
	completeFlag(c, "outcome", outcomes...)
	return a.runAsOperator(c, func(ctx context.Context, o client.Operator, args []string) error {
		if !slices.Contains(outcomes, r.Outcome) {
			return usageErrorf("--outcome is %q; write applied or not_applied", r.Outcome)
		}
		return a.replyWithIntent(o.Resolve(ctx, args[0], r))
	})
}
