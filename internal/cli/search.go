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
		Use:   "search",
		Short: "Search the record for intents, refusals and reads, newest first",
		Example: "  doorsill search --principal person:clerk --since 7d\n" +
			"  doorsill search --resource invoice:INV-1001 --state verified,blocked",
	}
	var s api.Search
	page := pageFlags(c)
	nonEmptyFlag(c, &s.Principal, "principal",
		"the `id` of a requestor, agent, approver, resolver or workload; a bare name means a person")
	nonEmptyFlag(c, &s.Action, "action", "an `action`, or a prefix followed by *")
	nonEmptyFlag(c, &s.Resource, "resource", "the full name of a `resource`")
	nonEmptyFlag(c, &s.Case, "case", "the `id` of a case")
	nonEmptyFlag(c, &s.Trace, "trace", "a W3C trace `id`")
	c.Flags().StringSliceVar(&s.States, "state", nil,
		"a `state`, or open, read, duplicate, blocked, paused or conflict; repeatable")
	timeFlag(c, &s.Since, ago, "since", "only proposals made at or after this time, or this long ago")
	timeFlag(c, &s.Until, ago, "until", "only proposals made before this time")
	completeFlag(c, "state", append(api.Standings(), "open")...)
	c.PreRunE = func(*cobra.Command, []string) error { return checkStates(s.States, api.Standings()) }
	return a.runWithRecord(c, func(ctx context.Context, o client.Operator, _ []string) error {
		s.Principal = identity.Principal("person", s.Principal)
		got, err := o.Search(ctx, s, *page)
		for err == nil && len(got.Stories) == 0 && got.Next != "" { // one request scans only part of the record
			page.After = got.Next
			got, err = o.Search(ctx, s, *page)
		}
		return a.reply(got, err, func() {
			a.showList("matches", "ID STATE PROPOSED REQUESTOR AGENT WHAT", each(got.Stories, func(s api.Story) []string {
				return []string{
					s.ID, s.State, formatTime(s.At), s.Requestor, s.Agent,
					truncate(cmp.Or(s.Summary, s.Action, "an action that is not offered")) +
						when(s.Erased, " (erased)"),
				}
			}), got.Next)
		})
	})
}
