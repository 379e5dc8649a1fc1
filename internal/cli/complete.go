package cli

import (
	"context"
	"net/url"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/base/canon"
)

var completeFiles = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault)

// completeFromServer offers, for a first argument, what the operator door lists.
func (a *app) completeFromServer(list func(context.Context, client.Operator) ([]string, error)) cobra.CompletionFunc {
	return func(c *cobra.Command, args []string, _ string) (ids []string, _ cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(c.Context(), 2*time.Second)
		defer cancel()
		if len(args) == 0 {
			_ = a.withDoor(operatorDoor, func(d client.Door) (err error) { // a shell has no place for an error
				ids, err = list(ctx, client.Operator(d))
				return err
			})
		}
		return ids, cobra.ShellCompDirectiveNoFileComp
	}
}

// completeIntents offers the ids of intents in these states. It leaves their
// summaries out: an agent wrote those, and a shell would print them as they are.
func (a *app) completeIntents(states string) cobra.CompletionFunc {
	return a.completeFromServer(func(ctx context.Context, o client.Operator) ([]string, error) {
		page, err := o.Intents(ctx, states, client.Page{})
		return each(page.Intents, func(i api.Intent) string { return i.ID + "\t" + i.Action + ", " + string(i.State) }), err
	})
}

// completeCases offers the ids of the newest cases, but for those that a shell might act on.
func (a *app) completeCases() cobra.CompletionFunc {
	return a.completeFromServer(func(ctx context.Context, o client.Operator) ([]string, error) {
		page, err := o.Cases(ctx, client.Page{})
		plain := slices.DeleteFunc(page.Cases, func(c api.Case) bool { return url.QueryEscape(c.ID) != c.ID })
		return each(plain, func(c api.Case) string { return c.ID + "\t" + c.Status }), err
	})
}

// completeActions offers the actions of the release at hand, and then their arguments.
func (a *app) completeActions(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	r, err := a.loadRelease()
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	defer r.Close()
	if len(args) == 0 {
		return canon.Keys(r.Actions), cobra.ShellCompDirectiveNoFileComp
	}
	var names []string
	if action := r.Actions[args[0]]; action != nil {
		names = each(action.Input.Fields(), func(name string) string { return name + "=" })
	}
	return names, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
}
