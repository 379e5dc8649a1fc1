package cli

import (
	"context"
	"net/url"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/canon"
)

// completeIntents offers the ids of intents in these states. It leaves their
// summaries out: an agent wrote those, and a shell would print them as they are.
func (a *app) completeIntents(states string) cobra.CompletionFunc {
	return func(c *cobra.Command, args []string, _ string) (ids []string, _ cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(c.Context(), 2*time.Second)
		defer cancel()
		if len(args) == 0 {
			_ = a.at(operatorDoor, func(d client.Door) error { // a shell has no place for an error
				page, err := client.Operator(d).Intents(ctx, states, client.Page{})
				ids = each(page.Intents, func(i api.Intent) string { return i.ID + "\t" + i.Action + ", " + string(i.State) })
				return err
			})
		}
		return ids, cobra.ShellCompDirectiveNoFileComp
	}
}

// completeCases offers the ids of the newest cases, but for those that a shell might act on.
func (a *app) completeCases(c *cobra.Command, args []string, _ string) (ids []string, _ cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(c.Context(), 2*time.Second)
	defer cancel()
	if len(args) == 0 {
		_ = a.at(operatorDoor, func(d client.Door) error { // a shell has no place for an error
			page, err := client.Operator(d).Cases(ctx, client.Page{})
			ids = each(page.Cases, func(c api.Case) string { return when(url.QueryEscape(c.ID) == c.ID, c.ID+"\t"+c.Status) })
			return err
		})
	}
	return slices.DeleteFunc(ids, func(id string) bool { return id == "" }), cobra.ShellCompDirectiveNoFileComp
}

// completeActions offers the actions of the release at hand, and then their arguments.
func (a *app) completeActions(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	r, err := a.load()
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
