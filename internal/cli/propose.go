package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
)

func (a *app) proposeCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "propose ACTION [name=value...]",
		Short: "Propose an action (needs an agent's token)",
		Long: `Propose an action, and wait until its intent finishes or needs a person. Proposing the same thing
again returns the existing intent and its current state.

` + argumentsHelp + `

Exits 0 if the effect is verified or reported, or a read succeeded; 3 if the intent is still open;
and 4 if it was refused, failed or was stopped.`,
		Example: "  doorsill propose --token \"$agent\" " + examplePayment + `
  doorsill propose --token "$agent" payment.release --args @payment.json --json
  doorsill propose --token "$agent" limit.change account=GB-42 limit='1800 GBP' \
    --purpose limit-review --case case-314 --case-version 8 --claim policy-44`,
		ValidArgsFunction: a.completeActions,
	}
	var proposal api.Proposal
	var options client.Options
	arguments := a.argumentsFlag(c)
	proposalFlags(c, &proposal)
	nonEmptyFlag(c, &proposal.Case, "case", "the `id` of the case that the proposal belongs to")
	nonEmptyFlag(c, &proposal.Run, "run", "the `name` of the run that the proposal belongs to")
	durationFlag(c, &options.Wait, "wait", 20*time.Second, "how long to wait for the outcome, up to 2m")
	nonEmptyFlag(c, &proposal.RepeatOf, "repeat-of", "deliberately repeat the finished intent with this `id`")
	nonEmptyFlag(c, &options.IdempotencyKey, "idempotency-key",
		"retrying the same request with the same `key` returns the same candidate")
	return a.runAsAgent(c, func(ctx context.Context, agent client.Agent, args []string) (err error) {
		proposal.Action = args[0]
		if proposal.Args, err = arguments(args[1:]); err != nil {
			return err
		}
		d, err := agent.Propose(ctx, proposal, options)
		if err != nil {
			return err
		}
		a.show(d, func() { a.out.showDecision(d) })
		return decisionExitCode(d)
	})
}

func proposalFlags(c *cobra.Command, p *api.Proposal) {
	c.Flags().StringVar(&p.Purpose, "purpose", "", "the `purpose` of the action")
	nonEmptyFlag(c, &p.StateHash, "state-hash",
		"refuse the proposal unless the state still has this `hash`, from read-state")
	versionFlag(c, &p.CaseVersion, "case-version",
		"refuse the proposal unless the case is still at this `version`")
	c.Flags().StringArrayVar(&p.Claims, "claim", nil, "the `id` of a claim in the case that supports the proposal; repeatable")
}

// decisionExitCode returns the exit code for a decision. A proposal that joined an unknown intent counts as open and
// not as refused, because its effect may have happened.
func decisionExitCode(d api.Decision) error {
	switch {
	case d.Status() == http.StatusOK:
		return nil
	case d.Intent != nil && d.Intent.State.Open():
		return exitOpen
	}
	return exitRefused
}

func (out printer) showDecision(d api.Decision) {
	out.Field("Decision", string(d.Decision)+
		when(d.Duplicate, " (a duplicate: it joined an earlier intent, and sent nothing)"))
	if !d.DoneAt.IsZero() {
		out.Field("Done", fmt.Sprintf("%s ago, and the result is from then",
			api.Duration(max(time.Since(d.DoneAt), 0).Truncate(time.Second))))
	}
	if d.Intent == nil || len(d.Intent.Reasons) == 0 || d.Decision == api.Paused {
		out.Field("Reasons", reasonLines(d.Reasons)...)
	}
	if d.Intent != nil {
		out.showOutcome(*d.Intent)
	}
	if d.Lineage != nil {
		out.Field("Run", d.Lineage.Run)
		out.Field("Warning", d.Lineage.Warning)
	}
	out.showDocument("Result", d.Result)
	out.Field("Next", strings.ReplaceAll(strings.Join(d.Next, ", then "), "_", " "))
	if d.Intent != nil && d.Intent.State == api.AwaitingApproval {
		out.UnwrappedField("", "doorsill intents approve "+d.Intent.ID)
	}
}

func (a *app) compensateCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "compensate ID",
		Short: "Propose undoing an intent (needs an agent's token)",
		Long: `Propose the undo action that an intent's contract declares. It is checked like any other proposal,
has the same case and purpose, and counts as a use of the grant. The exit codes are those of
"doorsill propose".`,
		Example: `  doorsill compensate --token "$agent" ID`,
	}
	var wait time.Duration
	durationFlag(c, &wait, "wait", 20*time.Second, "how long to wait for the outcome, up to 2m")
	return a.runAsAgent(c, func(ctx context.Context, agent client.Agent, args []string) error {
		i, err := agent.Compensate(ctx, args[0], wait)
		if refusal, ok := errors.AsType[*api.Problem](err); ok && refusal.Reasons != nil &&
			refusal.Status != http.StatusUnauthorized {
			a.show(refusal, func() { a.out.Field("Refused", reasonLines(refusal.Reasons)...) })
			return exitRefused
		} else if err := a.replyWithIntent(i, err); err != nil {
			return err
		}
		return decisionExitCode(api.Decision{Decision: api.Admitted, Intent: &i})
	})
}

func (a *app) readStateCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "read-state ACTION [name=value...]",
		Short: "Read the state on which an action would be decided",
		Long: `Read the state on which an action would be decided. Only the arguments that identify the resource
are needed. Pass the printed hash to "doorsill propose --state-hash" to have the proposal refused if
the state has changed.`,
		Example:           `  doorsill read-state --token "$agent" payment.release invoice=` + exampleInvoice,
		ValidArgsFunction: a.completeActions,
	}
	arguments := a.argumentsFlag(c)
	return a.runAsAgent(c, func(ctx context.Context, agent client.Agent, args []string) (err error) {
		query := api.StateQuery{Action: args[0]}
		if query.Args, err = arguments(args[1:]); err != nil {
			return err
		}
		s, err := agent.ReadState(ctx, query)
		return a.reply(s, err, func() {
			a.out.showResources(s.Resource, s.Resources)
			a.out.showFacts(s.State, s.Assumed)
			a.out.UnwrappedField("State hash", s.StateHash)
		})
	})
}
