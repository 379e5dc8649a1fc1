package cli

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/server"
	"github.com/doorsill/doorsill/internal/wrap"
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
		if err := a.wake(ctx); err != nil {
			return err
		}
		return a.at(operatorDoor, func(d client.Door) error {
			if opinion.Digest != "" {
				return a.approveOne(ctx, client.Operator(d), ids[0], *opinion, wait)
			}
			return a.goThrough(ctx, client.Operator(d), ids, opinion.Note, wait)
		})
	})
}

const needsPerson = "awaiting_approval,unknown,escalated"

// wake starts the background server of a folder that wraps use, so that the inbox outlasts a stop or a reboot.
func (a *app) wake(ctx context.Context) error {
	a.findData()
	path, err := filepath.Abs(a.data)
	if folder := wrap.Folder(path); err == nil && folder.Used() && cmp.Or(a.server, a.env("DOORSILL_SERVER")) == "" {
		return folder.Start(ctx, a.Environ)
	}
	return err
}

// findData falls back on the folder of the user's wraps, where none is named and no server uses the one here.
func (a *app) findData() {
	if _, err := server.Find(a.data); err != nil && a.data == defaultData && wrap.UserFolder(a.env).Used() {
		a.data = string(wrap.UserFolder(a.env))
	}
}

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
		i, err := o.Intent(ctx, listed.ID) // the earlier ones took a while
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
	doubted, opinion := i.State == api.Unknown || i.State == api.Escalated, api.Opinion{Digest: i.Digest, Note: note}
	switch {
	case !doubted && i.State != api.AwaitingApproval:
		a.asking().out.Line("It needs nothing from you.")
		return nil
	case !a.onTerminal() && doubted:
		a.out.Whole("To say what came of it: doorsill intents resolve %s --outcome applied|not_applied --note TEXT", i.ID)
		return nil
	case !a.onTerminal():
		a.out.Whole("To approve it: doorsill approve %s --digest %s", i.ID, i.Digest)
		return nil
	}
	question := when(doubted, "Did it happen? Look before you say.") + when(!doubted, "Approve it?")
	switch answer := a.choose(question+" [y]es, [n]o, [s]kip or [q]uit:", "yes", "no", "skip", "quit"); {
	case answer == "skip":
		return nil
	case answer == "quit" || answer == "":
		return errQuit
	case doubted:
		return a.settle(ctx, o, i.ID, api.Resolution{Outcome: when(answer == "yes", api.Applied) + when(answer == "no", api.NotApplied), Note: cmp.Or(note, "answered in doorsill approve")})
	case answer == "yes":
		return a.approveOne(ctx, o, i.ID, opinion, wait)
	}
	return a.outcome(o.Reject(ctx, i.ID, opinion))
}

// settle resolves an intent, and offers to force what may yet arrive.
func (a *app) settle(ctx context.Context, o client.Operator, id string, r api.Resolution) error {
	i, err := o.Resolve(ctx, id, r)
	if problem, is := errors.AsType[*api.Problem](err); is && problem.Status == http.StatusConflict && r.Outcome == api.NotApplied {
		if now, _ := o.Intent(ctx, id); !now.State.Open() {
			return a.outcome(now, nil)
		}
		if a.aside.Line("%s.", problem.Detail); !a.agrees("Are you sure that it cannot?") {
			return nil
		}
		r.Force = true
		i, err = o.Resolve(ctx, id, r)
	}
	return a.outcome(i, err)
}
