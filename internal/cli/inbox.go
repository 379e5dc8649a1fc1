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

// inbox is approve for whatever needs a person.
func (a *app) inbox() *cobra.Command {
	c := &cobra.Command{
		Use:   "approve [ID]",
		Short: "Go through what waits for approval or is in doubt",
		Long: `Show each intent that waits for approval or whose outcome is in doubt, oldest
first, and ask what to do with it. With an ID, show only that one.

Where stdin is not a terminal it only shows them. With ID and --digest, it approves
that intent and asks nothing.`,
		Example:           "  doorsill approve\n  doorsill approve ID --digest DIGEST",
		ValidArgsFunction: a.completeIntents(needsPerson),
	}
	var wait time.Duration
	opinion := opinionFlags(c)
	durationFlag(c, &wait, "wait", 3*time.Second, "how long to follow each afterwards")
	return a.does(a.serverFlags(c), func(ctx context.Context, ids []string) error {
		if opinion.Digest != "" && len(ids) == 0 {
			return usage("--digest is that of one intent; give its ID")
		}
		return a.atRecord(ctx, func(o client.Operator) error {
			defer a.warnOfHalts(ctx, o)
			if opinion.Digest != "" {
				return a.approveOne(ctx, o, ids[0], *opinion, wait)
			}
			return a.goThrough(ctx, o, ids, opinion.Note, wait)
		})
	})
}

const needsPerson = "awaiting_approval,unknown,escalated"

func waiting(ctx context.Context, o client.Operator, ids []string) (all []api.Intent, err error) {
	if len(ids) > 0 {
		i, err := o.Intent(ctx, ids[0])
		return []api.Intent{i}, err
	}
	for got := (api.IntentPage{}); ; {
		got, err = o.Intents(ctx, needsPerson, client.Page{After: got.Next})
		if all = append(all, got.Intents...); err != nil || got.Next == "" {
			slices.Reverse(all)
			return all, err
		}
	}
}

func (a *app) goThrough(ctx context.Context, o client.Operator, ids []string, note string, wait time.Duration) error {
	all, err := waiting(ctx, o, ids)
	if err != nil || a.json {
		return a.reply(api.IntentPage{Intents: append([]api.Intent{}, all...)}, err, nil)
	}
	if len(all) == 0 {
		a.out.Line("Nothing is waiting, and nothing is in doubt.")
	}
	var failure error
	for n, listed := range all {
		i, err := current(ctx, o, listed.ID) // the earlier ones took a while
		if err != nil {
			return err
		}
		events, err := timeline(ctx, o, i.ID)
		if err != nil {
			return err
		}
		a.asking().out.Line("── %d of %d ──", n+1, len(all))
		a.asking().showForQuestion(i, events)
		a.asking().out.Gap()
		switch err := a.attend(ctx, o, i, note, wait); {
		case errors.Is(err, errQuit):
			return failure
		case errors.As(err, new(*api.Problem)): // the others may still be this person's to decide
			a.aside.Line("doorsill: %v", err)
			failure = exitFailed
		case errors.Is(err, exitRefused): // it became stale while the person was deciding
			failure = err
		case err != nil:
			return err
		}
		a.asking().out.Gap()
	}
	if len(ids) > 0 && !a.onTerminal() {
		return hint(usage("stdin is not a terminal, so there is nobody to ask"), "Nothing was approved.")
	}
	return failure
}

var errQuit = errors.New("the person has left")

// attend asks what to do with one intent, or says how to do it.
func (a *app) attend(ctx context.Context, o client.Operator, i api.Intent, note string, wait time.Duration) error {
	doubted, opinion := i.State == api.Unknown || i.State == api.Escalated, api.Opinion{Digest: i.Digest, Revision: i.Revision, Note: note}
	switch {
	case !doubted && i.State != api.AwaitingApproval:
		a.asking().out.Line("It needs nothing from you.")
		return nil
	case !a.onTerminal() && doubted:
		a.out.Whole("To say what came of it: doorsill intents resolve %s --revision %s --outcome applied|not_applied --note TEXT", i.ID, i.Revision)
		return nil
	case !a.onTerminal():
		a.out.Whole("To approve it: doorsill approve %s --digest %s", i.ID, i.Digest)
		return nil
	}
	question := either(doubted, "Did it happen? Look before you say.", "Approve it?")
	switch answer := a.choose(question+" [y]es, [n]o, [s]kip or [q]uit:", "yes", "no", "skip", "quit"); {
	case answer == "skip":
		return nil
	case answer == "quit" || answer == "":
		return errQuit
	case doubted:
		return a.settle(ctx, o, i.ID, api.Resolution{
			Outcome: either(answer == "yes", api.Applied, api.NotApplied), Note: cmp.Or(note, "answered in doorsill approve"), Revision: i.Revision,
		})
	case answer == "yes":
		return a.approveOne(ctx, o, i.ID, opinion, wait)
	}
	return a.outcome(o.Reject(ctx, i.ID, opinion))
}

// settle resolves an intent, and offers to force what may yet arrive. Both answers are for the revision that was shown.
func (a *app) settle(ctx context.Context, o client.Operator, id string, r api.Resolution) error {
	i, refusal := o.Resolve(ctx, id, r)
	problem, is := errors.AsType[*api.Problem](refusal)
	if !is || problem.Status != http.StatusConflict || r.Outcome != api.NotApplied {
		return a.outcome(i, refusal)
	}
	now, err := o.Intent(ctx, id)
	switch {
	case err != nil:
		return err
	case !now.State.Open():
		return a.outcome(now, nil)
	case now.Revision != r.Revision:
		return refusal
	}
	a.aside.Line("%s.", problem.Detail)
	if !a.agrees("Are you sure that it cannot?") {
		return nil
	}
	r.Force = true
	return a.outcome(o.Resolve(ctx, id, r))
}
