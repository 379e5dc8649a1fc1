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

// completeFromServer completes the first argument with values that list fetches from the server.
func (a *app) completeFromServer(list func(context.Context, client.Operator) ([]string, error)) cobra.CompletionFunc {
	return func(c *cobra.Command, args []string, _ string) (ids []string, _ cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(c.Context(), 2*time.Second)
		defer cancel()
		if len(args) == 0 {
			_ = a.withOperator(func(o client.Operator) (err error) { // completion has no way to show an error
				ids, err = list(ctx, o)
				return err
			})
		}
		return ids, cobra.ShellCompDirectiveNoFileComp
	}
}

// completeIntents completes the ids of intents in these states. It omits their summaries, because those contain text
// from an agent and a shell would print it unescaped.
func (a *app) completeIntents(states string) cobra.CompletionFunc {
	return a.completeFromServer(func(ctx context.Context, o client.Operator) ([]string, error) {
		page, err := o.Intents(ctx, states, client.Page{})
		return each(page.Intents, func(i api.Intent) string { return i.ID + "\t" + i.Action + ", " + string(i.State) }), err
	})
}

// completeCases completes the ids of the newest cases, except ids with characters that a shell might interpret.
func (a *app) completeCases() cobra.CompletionFunc {
	return a.completeFromServer(func(ctx context.Context, o client.Operator) ([]string, error) {
		page, err := o.Cases(ctx, client.Page{})
		plain := slices.DeleteFunc(page.Cases, func(c api.Case) bool { return url.QueryEscape(c.ID) != c.ID })
		return each(plain, func(c api.Case) string { return c.ID + "\t" + c.Status }), err
	})
}

// completeActions completes the action names of the local release, and then the action's argument names.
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
