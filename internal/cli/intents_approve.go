package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
)

func (a *app) intentsApproveCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "approve ID",
		Short: "Approve an intent",
		Long: `Show an intent and ask whether to approve it. The approval applies only to the digest that was
shown. In a script, pass --digest to approve without a prompt.`,
		Example: `  doorsill intents approve ID --token "$controller"
  doorsill intents approve ID --token "$controller" --digest DIGEST --note 'Checked against the order.'`,
		ValidArgsFunction: a.completeIntents(string(api.AwaitingApproval)),
	}
	var wait time.Duration
	opinion := opinionFlags(c)
	durationFlag(c, &wait, "wait", 3*time.Second, "how long to wait for the outcome after approving")
	return a.runAsOperator(c, func(ctx context.Context, o client.Operator, args []string) error {
		if err := a.confirmOpinion(ctx, o, args[0], "Approve", opinion); err != nil {
			return err
		}
		return a.approveIntent(ctx, o, args[0], *opinion, wait)
	})
}

func (a *app) approveIntent(ctx context.Context, o client.Operator, id string, opinion api.Opinion, wait time.Duration) error {
	i, err := o.Approve(ctx, id, opinion)
	if err != nil {
		return err
	}
	if i.State.Void() {
		a.errOut.Line("Your approval is NOT recorded, because the intent is out of date.")
		a.show(i, func() { a.out.showOutcome(i) })
		return exitRefused
	}
	a.errOut.Line("Your approval is recorded.")
	return a.replyWithIntent(waitForOutcome(ctx, o, i, wait), nil)
}

func (a *app) intentsRejectCommand() *cobra.Command {
	c := &cobra.Command{
		Use:               "reject ID",
		Short:             "Reject an intent that has not been sent",
		Long:              `Show an intent and ask whether to reject it. In a script, pass --digest to reject without a prompt.`,
		Example:           `  doorsill intents reject ID --token "$controller" --note 'The goods never came.'`,
		ValidArgsFunction: a.completeIntents(string(api.AwaitingApproval)),
	}
	opinion := opinionFlags(c)
	return a.runAsOperator(c, func(ctx context.Context, o client.Operator, args []string) error {
		if err := a.confirmOpinion(ctx, o, args[0], "Reject", opinion); err != nil {
			return err
		}
		return a.replyWithIntent(o.Reject(ctx, args[0], *opinion))
	})
}

func opinionFlags(c *cobra.Command) *api.Opinion {
	var opinion api.Opinion
	nonEmptyFlag(c, &opinion.Digest, "digest", "the `digest` of the intent that you reviewed; skips the prompt")
	c.Flags().StringVar(&opinion.Note, "note", "", "a note to store in the record")
	return &opinion
}

// confirmOpinion shows the intent and asks for confirmation, unless the opinion already has a digest. It then sets the
// digest and revision that the person saw, so that the server rejects the opinion if the intent has changed.
func (a *app) confirmOpinion(ctx context.Context, o client.Operator, id, verb string, opinion *api.Opinion) error {
	if opinion.Digest != "" {
		return nil
	}
	if !a.isInteractive() {
		return withHint(usageErrorf("cannot ask for confirmation, because stdin is not a terminal"),
			"Review it with `doorsill intents show "+id+"`, and pass its digest as --digest.")
	}
	i, err := refreshIntent(ctx, o, id)
	if err != nil {
		return err
	}
	if i.State != api.AwaitingApproval && i.State != api.Queued {
		return fmt.Errorf("%s is not waiting; it is %s%s", i.ID, describeState(i.State),
			prefixed(": ", strings.Join(reasonLines(i.Reasons), "; ")))
	}
	events, err := fetchTimeline(ctx, o, id)
	if err != nil {
		return err
	}
	a.promptOutput().showReviewForPrompt(i, events)
	a.errOut.BlankLine()
	if !a.askYesNo(verb + " it?") {
		return errors.New("the intent was not changed")
	}
	opinion.Digest, opinion.Revision = i.Digest, i.Revision
	return nil
}

// refreshIntent returns the current intent. If it is awaiting approval, the server first reads its state again, and
// stops the intent if that state has changed.
func refreshIntent(ctx context.Context, o client.Operator, id string) (api.Intent, error) {
	i, err := o.Intent(ctx, id)
	if err != nil || i.State != api.AwaitingApproval {
		return i, err
	}
	return o.Reconcile(ctx, id)
}

// waitForOutcome polls until the intent is closed or needs a person, or until wait has passed, and returns its last
// known state. Polling errors are ignored, because they must not make the approval appear to have failed.
func waitForOutcome(ctx context.Context, o client.Operator, i api.Intent, wait time.Duration) api.Intent {
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	inProgress := []api.State{api.Queued, api.Sending, api.Verifying, api.Unknown}
	for pause := 20 * time.Millisecond; slices.Contains(inProgress, i.State); pause = min(2*pause, time.Second) {
		select {
		case <-ctx.Done():
			return i
		case <-time.After(pause):
		}
		if later, err := o.Intent(ctx, i.ID); err == nil {
			i = later
		}
	}
	return i
}
