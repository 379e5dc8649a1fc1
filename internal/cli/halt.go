package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
)

func (a *app) haltCommand() *cobra.Command {
	return a.runHaltChange(client.Operator.Halt, "Halted:", &cobra.Command{
		Use:   "halt [CONNECTOR]",
		Short: "Stop sending through one connector, or all of them",
		Long: `Stop sending through one connector, or through all of them if none is named. New proposals are
paused and queued intents wait. Sends that have already started finish, and reads and readbacks
continue. Agents whose proposals are paused can see the note.`,
		Example: "  doorsill halt bank --note 'the bank is migrating'",
	})
}

func (a *app) resumeCommand() *cobra.Command {
	return a.runHaltChange(client.Operator.Resume, "Still halted:", &cobra.Command{
		Use:   "resume [CONNECTOR]",
		Short: "Resume sending after a halt",
		Long: `Lift a halt, and list the halts that remain. Lifting the halt on all connectors does not lift halts
on individual connectors.`,
	})
}

func (a *app) runHaltChange(change func(client.Operator, context.Context, api.HaltRequest) (api.Halts, error),
	title string, c *cobra.Command) *cobra.Command {
	note := noteFlag(c)
	return a.runAsOperator(a.serverFlags(c), func(ctx context.Context, o client.Operator, args []string) error {
		got, err := change(o, ctx, api.HaltRequest{Connector: strings.Join(args, ""), Note: note.Note})
		return a.reply(got, err, func() { a.showHalts(title, got.Halts) })
	})
}

func (a *app) haltsCommand() *cobra.Command {
	c := &cobra.Command{Use: "halts", Short: "List the active halts"}
	return a.runAsOperator(a.serverFlags(c), func(ctx context.Context, o client.Operator, _ []string) error {
		got, err := o.Halts(ctx)
		return a.reply(got, err, func() { a.showHalts("Halted:", got.Halts) })
	})
}

func (a *app) showHalts(title string, halts []api.Halt) {
	if len(halts) == 0 {
		a.out.Line("Nothing is halted.")
		return
	}
	a.out.Line("%s", title)
	a.showList("halts", "CONNECTOR SINCE BY NOTE", each(halts, func(h api.Halt) []string {
		return []string{h.Connector + when(h.Connector == api.Everything, " (all)"), formatTime(h.At), h.By, h.Note}
	}), "")
}

// warnIfHalted warns an approver that approved calls will not be sent yet.
func (a *app) warnIfHalted(ctx context.Context, o client.Operator) {
	got, _ := o.Halts(ctx) // an error here must not make an approval appear to have failed
	for _, h := range got.Halts {
		connector := when(h.Connector != api.Everything, h.Connector)
		a.errOut.Line("Sending%s has been halted since %s%s", prefixed(" through ", connector), formatTime(h.At),
			prefixed(": ", h.Note))
		a.errOut.Line("Approved calls wait until an operator runs `doorsill resume%s`.", prefixed(" ", connector))
	}
}
