package cli

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
)

// approveCommand is the top-level "doorsill approve". Unlike "intents approve", it also resolves intents in doubt.
func (a *app) approveCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "approve [ID]",
		Short: "Review waiting and in-doubt intents in the terminal",
		Long: `Show each intent that is waiting for approval or whose outcome is unknown, oldest first, and ask
what to do with it. With an ID, show only that intent.

If stdin is not a terminal, the intents are only displayed. To approve from a script, pass an ID and
--digest.`,
		Example:           "  doorsill approve\n  doorsill approve ID --digest DIGEST",
		ValidArgsFunction: a.completeIntents(inboxStates),
	}
	var wait time.Duration
	opinion := opinionFlags(c)
	durationFlag(c, &wait, "wait", 3*time.Second, "how long to wait for each outcome after approving")
	return a.setRun(a.serverFlags(c), func(ctx context.Context, ids []string) error {
		if opinion.Digest != "" && len(ids) == 0 {
			return usageErrorf("--digest requires the intent's ID")
		}
		return a.withRecord(ctx, func(o client.Operator) error {
			defer a.warnIfHalted(ctx, o)
			if opinion.Digest != "" {
				return a.approveIntent(ctx, o, ids[0], *opinion, wait)
			}
			return a.reviewInbox(ctx, o, ids, opinion.Note, wait)
		})
	})
}

const inboxStates = "awaiting_approval,unknown,escalated"

func listInbox(ctx context.Context, o client.Operator, ids []string) (all []api.Intent, err error) {
	if len(ids) > 0 {
		i, err := o.Intent(ctx, ids[0])
		return []api.Intent{i}, err
	}
	for got := (api.IntentPage{}); ; {
		got, err = o.Intents(ctx, inboxStates, client.Page{After: got.Next})
		all = append(all, got.Intents...)
		if err != nil || got.Next == "" {
			slices.Reverse(all)
			return all, err
		}
	}
}

func (a *app) reviewInbox(ctx context.Context, o client.Operator, ids []string, note string, wait time.Duration) error {
	all, err := listInbox(ctx, o, ids)
	if err != nil || a.json {
		return a.reply(api.IntentPage{Intents: append([]api.Intent{}, all...)}, err, nil)
	}
	if len(all) == 0 {
		a.out.Line("Nothing is waiting, and nothing is in doubt.")
	}
	shown := a.promptOutput()
	var failure error
	for n, listed := range all {
		i, err := refreshIntent(ctx, o, listed.ID) // it may have changed during the earlier prompts
		if err != nil {
			return err
		}
		events, err := fetchTimeline(ctx, o, i.ID)
		if err != nil {
			return err
		}
		shown.Line("── %d of %d ──", n+1, len(all))
		shown.showReviewForPrompt(i, events)
		shown.BlankLine()
		err = a.promptForIntent(ctx, o, i, note, wait)
		switch {
		case errors.Is(err, errQuit):
			return failure
		case errors.As(err, new(*api.Problem)): // continue, because this person may be allowed to decide the others
			a.errOut.Line("doorsill: %v", err)
			failure = exitFailed
		case errors.Is(err, exitRefused): // the intent became stale during the prompt
			failure = err
		case err != nil:
			return err
		}
		shown.BlankLine()
	}
	if len(ids) > 0 && !a.isInteractive() {
		return withHint(usageErrorf("cannot ask for confirmation, because stdin is not a terminal"), "Nothing was approved.")
	}
	return failure
}

var errQuit = errors.New("the user quit")

// promptForIntent asks what to do with one intent, and does it. Without a terminal, it prints the command to run.
func (a *app) promptForIntent(ctx context.Context, o client.Operator, i api.Intent, note string, wait time.Duration) error {
	inDoubt := i.State == api.Unknown || i.State == api.Escalated
	opinion := api.Opinion{Digest: i.Digest, Revision: i.Revision, Note: note}
	switch {
	case !inDoubt && i.State != api.AwaitingApproval:
		a.promptOutput().Line("No action is needed.")
		return nil
	case !a.isInteractive() && inDoubt:
		a.out.Unwrapped("To record its outcome: doorsill intents resolve %s --revision %s --outcome "+
			"applied|not_applied --note TEXT", i.ID, i.Revision)
		return nil
	case !a.isInteractive():
		a.out.Unwrapped("To approve it: doorsill approve %s --digest %s", i.ID, i.Digest)
		return nil
	}
	question := either(inDoubt, "Did it happen? Check the target first.", "Approve it?")
	answer := a.choose(question+" [y]es, [n]o, [s]kip or [q]uit:", "yes", "no", "skip", "quit")
	switch {
	case answer == "skip":
		return nil
	case answer == "quit" || answer == "":
		return errQuit
	case inDoubt:
		return a.resolveInteractively(ctx, o, i.ID, api.Resolution{
			Outcome: either(answer == "yes", api.Applied, api.NotApplied),
			Note:    cmp.Or(note, "answered in doorsill approve"), Revision: i.Revision,
		})
	case answer == "yes":
		return a.approveIntent(ctx, o, i.ID, opinion, wait)
	}
	return a.replyWithIntent(o.Reject(ctx, i.ID, opinion))
}

// resolveInteractively resolves an intent. If the server refuses because an attempt could still arrive, it offers to
// force the resolution. Both requests carry the revision that the person saw.
func (a *app) resolveInteractively(ctx context.Context, o client.Operator, id string, r api.Resolution) error {
	i, refusal := o.Resolve(ctx, id, r)
	problem, ok := errors.AsType[*api.Problem](refusal)
	if !ok || problem.Status != http.StatusConflict || r.Outcome != api.NotApplied {
		return a.replyWithIntent(i, refusal)
	}
	now, err := o.Intent(ctx, id)
	switch {
	case err != nil:
		return err
	case !now.State.Open():
		return a.replyWithIntent(now, nil)
	case now.Revision != r.Revision:
		return refusal
	}
	a.errOut.Line("%s.", problem.Detail)
	if !a.askYesNo("Are you sure that it can no longer arrive?") {
		return nil
	}
	r.Force = true
	return a.replyWithIntent(o.Resolve(ctx, id, r))
}
