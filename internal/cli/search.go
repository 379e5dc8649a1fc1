package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/release/identity"
)

func (a *app) searchCommand() *cobra.Command {
	c := &cobra.Command{
		Use:     "search",
		Short:   "Find intents, refusals and reads in the record, newest first",
		Example: "  doorsill search --principal person:clerk --since 7d\n  doorsill search --resource invoice:INV-1001 --state verified,blocked",
	}
	var s api.Search
	page := pageFlags(c)
	c.Flags().Var(nonEmpty{&s.Principal}, "principal", "the `id` of one who asked, proposed, approved, resolved or executed; a bare name is a person's")
	c.Flags().Var(nonEmpty{&s.Action}, "action", "an `action`, or the start of one and *")
	c.Flags().Var(nonEmpty{&s.Resource}, "resource", "a `resource`, in full")
	c.Flags().Var(nonEmpty{&s.Case}, "case", "the `id` of a case")
	c.Flags().Var(nonEmpty{&s.Trace}, "trace", "a W3C trace `id`")
	c.Flags().StringSliceVar(&s.States, "state", nil, "a `state`, or open, read, duplicate, blocked, paused or conflict; repeatable")
	c.Flags().Var(timeValue{&s.Since, ago}, "since", "proposed at or after this time, or this long ago")
	c.Flags().Var(timeValue{&s.Until, ago}, "until", "proposed before this")
	completeFlag(c, "state", append(api.Standings(), "open")...)
	return a.runWithRecord(c, func(ctx context.Context, o client.Operator, _ []string) error {
		s.Principal = identity.Principal("person", s.Principal)
		got, err := o.Search(ctx, s, *page)
		for err == nil && len(got.Stories) == 0 && got.Next != "" { // a page looks only so far
			page.After = got.Next
			got, err = o.Search(ctx, s, *page)
		}
		return a.reply(got, err, func() {
			a.showList("matches", []string{"ID", "STATE", "PROPOSED", "REQUESTOR", "AGENT", "WHAT"}, each(got.Stories, func(s api.Story) []string {
				return []string{s.ID, s.State, formatTime(s.At), s.Requestor, s.Agent, truncate(cmp.Or(s.Summary, s.Action, "an action that is not offered")) + when(s.Erased, " (erased)")}
			}), got.Next)
		})
	})
}
