package cli

import (
	"bytes"
	"context"
	"encoding/json"

	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release/identity"
)

func (a *app) tryCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "try ACTION [name=value...]",
		Short: "Show what would happen to a proposal, without sending it",
		Long: `Do a dry run of a proposal: read the state, query any policy services, and show the decision and the
request. The request is not sent, even if the action is a read.

No server is needed, except to look up --case ID. To avoid that, pass --case @FILE with the output
of "doorsill cases show --json".

` + argumentsHelp + `

Exits 0 if the proposal would be admitted, 3 if it would need approval, and 4 if it would be
refused.`,
		Example: "  doorsill try " + examplePayment + `
  doorsill try limit.change account=GB-42 limit='1800 GBP' --purpose limit-review --case @case.json --claim policy-44`,
		ValidArgsFunction: a.completeActions,
	}
	var who proposer
	var proposal api.Proposal
	arguments := a.argumentsFlag(c)
	a.configFlag(c)
	a.serverFlags(c)
	nonEmptyFlag(c, &proposal.Case, "case",
		"the `id` of a case on the server, or a case with its claims as @FILE, or - for stdin")
	c.Flags().StringVar(&who.requestor, "requestor", "person:requestor", "the requestor's `name`")
	c.Flags().StringVar(&who.agent, "agent", "agent:try", "the agent's `name`")
	c.Flags().StringSliceVar(&who.roles, "role", nil, "a `role` that the requestor has; repeatable")
	proposalFlags(c, &proposal)
	return a.setRun(c, func(ctx context.Context, args []string) (err error) {
		who.requestor, who.agent = identity.Principal("person", who.requestor), identity.Principal("agent", who.agent)
		proposal.Action = args[0]
		if proposal.Args, err = arguments(args[1:]); err != nil {
			return err
		}
		if proposal.Case != "" {
			if who.file, err = a.loadCase(ctx, proposal.Case); err != nil {
				return err
			}
			proposal.Case = who.file.ID
		}
		return a.runTry(ctx, who, proposal)
	})
}

// loadCase reads a case from @FILE or stdin, or fetches it from the server by its id.
func (a *app) loadCase(ctx context.Context, from string) (*api.CaseFile, error) {
	f := api.CaseFile{Case: api.Case{Version: 1, Data: []byte("{}")}}
	if from != "-" && from[0] != '@' {
		return &f, a.withOperator(func(o client.Operator) (err error) {
			f, err = o.Case(ctx, from)
			return err
		})
	}
	data, err := a.readJSON("--case", from)
	if err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&f); err != nil {
		return nil, usageErrorf("--case is not in the format of `doorsill cases show --json`: %v", err)
	} else if f.ID == "" || f.Status == "" || f.Data[0] != '{' {
		return nil, usageErrorf("--case needs an id and a status, and any data must be an object")
	}
	for n, c := range f.Claims {
		if c.ID == "" || c.Kind == "" || c.Content == nil || c.ValidUntil.IsZero() {
			return nil, usageErrorf("--case: claim %d needs an id, a kind, content and valid_until", n+1)
		}
		f.Claims[n].Digest = canon.Digest("claim", canon.Value(c.Content))
	}
	return &f, nil
}

func (a *app) runTry(ctx context.Context, who proposer, proposal api.Proposal) error {
	r, err := a.loadRelease()
	if err != nil {
		return err
	}
	defer r.Close()
	a.showDiagnostics(r.Warnings)
	if draft := r.Drafts[proposal.Action]; draft != nil { // safe, because this copy of the release is never served
		r.Actions[draft.Name] = draft
		a.errOut.Line("%s is a draft. This is what would happen once it is reviewed.", draft.Name)
	}
	t, err := dryRun(ctx, r, who, proposal)
	if err != nil {
		return err
	}
	for _, fact := range t.missing {
		a.errOut.Unwrapped("warning: state.%s is listed under keep, but the response has no such field; check its spelling", fact)
	}
	a.show(t, func() { a.out.showDryRun(t) })
	switch t.Decision {
	case api.Admitted:
		return nil
	case api.NeedsApproval:
		return exitOpen
	}
	return exitRefused
}

func (out printer) showDryRun(t dryRunResult) {
	out.Field("Consequence", t.Summary)
	out.Field("Resource", t.Resources...)
	out.showDocument("Arguments", t.Args)
	out.showFacts(t.State, t.Assumed)
	out.Field("Claims", citationLines(t.Claims)...)
	out.showAdvice(t.Advice)
	out.Field("Decision", string(t.Decision))
	out.Field("Reasons", reasonLines(t.Reasons)...)
	out.showRequest(t.Connector, t.Request, t.Notes)
	out.BlankLine()
	out.Line("Nothing was sent; try only reads state%s.%s", when(t.Advice != nil, " and asks policy services"),
		when(bytes.Contains(t.Request, []byte(kernel.DryRunKey)), " The zeros are a placeholder for intent.key."))
	out.Line("This assumes a grant that permits it, no earlier intents and unspent budgets.%s",
		when(t.inRun, " It also assumes a run in which the prerequisites are done."))
}
