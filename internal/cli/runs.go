package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
)

func (a *app) runsCommand() *cobra.Command {
	return a.serverFlags(commandGroup("runs", "Inspect, stop and resume agents' conversations",
		a.runsListCommand(), a.runsShowCommand(),
		a.runStatusChange("stop ID", "Refuse all further proposals of a run", client.Operator.StopRun),
		a.runStatusChange("resume ID", "Reopen a stopped or closed run", client.Operator.ResumeRun)))
}

func (a *app) runsListCommand() *cobra.Command {
	return listCommand(a, "List runs, newest first", client.Operator.Runs, func(got api.RunPage) {
		a.showList("runs", "ID NAME STATUS REQUESTOR BEGAN CANDIDATES", each(got.Runs, func(r api.Run) []string {
			return []string{r.ID, r.Name, r.Status, r.Requestor, formatTime(r.BeganAt), fmt.Sprint(r.Steps)}
		}), got.Next)
	})
}

func (a *app) runsShowCommand() *cobra.Command {
	c := &cobra.Command{Use: "show ID", Short: "Show a run's summary, and how its proposals relate to each other"}
	return a.runAsOperator(c, func(ctx context.Context, o client.Operator, args []string) error {
		got, err := o.Run(ctx, args[0])
		return a.reply(got, err, func() {
			a.out.Lines(got.Text)
			a.out.BlankLine()
			a.showList("candidates", "TURN CANDIDATE ACTION DECISION FOLLOWS", each(got.Candidates, func(s api.Step) []string {
				return []string{
					when(s.Turn != 0, fmt.Sprint(s.Turn)), s.Candidate, s.Action, string(s.Decision),
					joined(", ", s.Parent, string(s.Relation)),
				}
			}), "")
		})
	})
}

func (a *app) runStatusChange(use, short string,
	change func(client.Operator, context.Context, string) (api.Run, error)) *cobra.Command {
	return a.runAsOperator(&cobra.Command{Use: use, Short: short},
		func(ctx context.Context, o client.Operator, args []string) error {
			r, err := change(o, ctx, args[0])
			return a.reply(r, err, func() { a.out.Line("%s is %s.", r.ID, r.Status) })
		})
}
