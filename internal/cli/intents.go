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
	return a.serverFlags(commandGroup("intents", "Follow, approve and resolve what agents have proposed",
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
	states := c.Flags().StringSlice("state", nil, "only those in this `state`, or open; repeatable")
	completeFlag(c, "state", append(each(api.States(), func(s api.State) string { return string(s) + "\t" + text.StateDescriptions[s] }), "open")...)
	return a.runAsOperator(c, func(ctx context.Context, o client.Operator, _ []string) error {
		got, err := o.Intents(ctx, strings.Join(*states, ","), *page)
		return a.reply(got, err, func() {
			a.showList(when(*states != nil, "such ")+"intents", []string{"ID", "STATE", "PROPOSED", "CONSEQUENCE"}, each(got.Intents, intentRow), got.Next)
		})
	})
}

func intentRow(i api.Intent) []string {
	return []string{i.ID, string(i.State) + when(i.State == api.Reported, " (not confirmed)"), formatTime(i.CreatedAt), truncate(i.Summary)}
}

func (a *app) intentsShowCommand() *cobra.Command {
	c := &cobra.Command{Use: "show ID", Short: "Show an intent and its timeline", ValidArgsFunction: a.completeIntents("")}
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
			a.showReview(i, events)
			a.out.Field("Timeline", timelineLines(events)...)
		})
	})
}

func (a *app) intentsRevokeApprovalCommand() *cobra.Command {
	c := &cobra.Command{Use: "revoke-approval ID", Short: "Take your approval back", ValidArgsFunction: a.completeIntents("open")}
	var revision string
	revisionFlag(c, &revision)
	return a.runAsOperator(c, func(ctx context.Context, o client.Operator, args []string) error {
		return a.replyWithIntent(o.RevokeApprovalAt(ctx, args[0], revision))
	})
}

func (a *app) intentsReconcileCommand() *cobra.Command {
	c := &cobra.Command{Use: "reconcile ID", Short: "Read an intent back from the system of record now", ValidArgsFunction: a.completeIntents("open")}
	return a.runAsOperator(c, func(ctx context.Context, o client.Operator, args []string) error {
		return a.replyWithIntent(o.Reconcile(ctx, args[0]))
	})
}

func revisionFlag(c *cobra.Command, revision *string) {
	c.Flags().Var(nonEmpty{revision}, "revision", "the `revision` that intents show gave; refused if the intent has changed since")
}

func (a *app) replyWithIntent(i api.Intent, err error) error {
	return a.reply(i, err, func() { a.showOutcome(i) })
}

func (a *app) intentsCancelCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "cancel ID",
		Short: "Stop an intent that waits, or rule out further attempts",
		Long: `Stop an intent that waits. What has been sent cannot be called back, so it exits
0 only if the effect can no longer happen, 3 if it still may, and 4 if it has.`,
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
		Short: "Say what came of an unknown or escalated intent",
		Long: `Say what came of an unknown or escalated intent. Applied makes it reported, never
verified. Not applied makes it failed, and is refused while an attempt may still
arrive, unless it is forced.

With --revision, it is refused if the intent has changed since you were shown it.
Without, it is refused if there is anything that you could have missed, such as a
second attempt.`,
		Example:           "  doorsill intents resolve ID --revision REVISION --outcome applied --note 'It is on the bank statement.'",
		ValidArgsFunction: a.completeIntents("unknown,escalated"),
	}
	var r api.Resolution
	outcomes := []string{api.Applied, api.NotApplied}
	c.Flags().StringVar(&r.Outcome, "outcome", "", "applied or not_applied")
	c.Flags().Var(nonEmpty{&r.Note}, "note", "how you know, for the record")
	c.Flags().BoolVar(&r.Force, "force", false, "close it and lift its fence although an attempt may still arrive")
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
