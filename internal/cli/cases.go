package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/cli/screen"
	"github.com/doorsill/doorsill/internal/release/identity"
)

func (a *app) casesCommand() *cobra.Command {
	return a.serverFlags(commandGroup("cases", "Manage cases, the versioned records of a piece of business",
		a.casesPutCommand(), a.casesShowCommand(), a.casesListCommand(), a.casesHistoryCommand(),
		a.casesDiffCommand(), a.casesPackageCommand(), a.casesOfferCommand()))
}

func (a *app) casesPutCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "put ID",
		Short: "Create or update a case",
		Long: `Create a case, or store a new version of it. The owner and data are unchanged unless you pass them.
An intent that depends on an older version is stopped before it is sent.`,
		Example: `  doorsill cases put case-314 --status open --owner clerk --content @case.json
  doorsill cases put case-314 --status approved --version 1`,
		ValidArgsFunction: a.completeCases(),
	}
	var update api.CaseUpdate
	var content string
	nonEmptyFlag(c, &update.Status, "status", "the case's `status`, such as open")
	nonEmptyFlag(c, &update.Owner, "owner", "the `name` of a person who may update the case")
	nonEmptyFlag(c, &content, "content", "replace the case's data with this object: `JSON`, @FILE, or - for stdin")
	version := c.Flags().Int64("version", 0, "fail unless the case is at this `version`; 0 means that it must not exist yet")
	requireFlags(c, "status")
	c.PreRunE = func(*cobra.Command, []string) error {
		if strings.HasPrefix(a.data, "{") || strings.HasPrefix(a.data, "@") {
			return errors.New("--data is the server's folder; give the case's data with --content")
		}
		return nil
	}
	return a.runAsOperator(c, func(ctx context.Context, o client.Operator, args []string) (err error) {
		update.Owner = identity.Principal("person", update.Owner)
		if c.Flags().Changed("version") {
			update.Version = version
		}
		if update.Data, err = a.readJSON("--content", content); err != nil {
			return err
		}
		put, err := o.PutCase(ctx, args[0], update)
		return a.reply(put, err, func() { a.out.Line("%s is %s, at version %d.", put.ID, put.Status, put.Version) })
	})
}

func (a *app) casesShowCommand() *cobra.Command {
	c := &cobra.Command{
		Use:               "show ID",
		Short:             "Show a case with its claims, intents and outputs",
		ValidArgsFunction: a.completeCases(),
	}
	return a.runAsOperator(c, func(ctx context.Context, o client.Operator, args []string) error {
		f, err := o.Case(ctx, args[0])
		return a.reply(f, err, func() {
			a.out.Field("Case", describeCase(f.ID, f.Version))
			a.out.Field("Status", f.Status+prefixed("; can change to ", strings.Join(f.Next, " or ")))
			a.out.Field("Owner", f.Owner)
			a.out.Field("Updated", formatTime(f.UpdatedAt)+" by "+f.UpdatedBy)
			a.out.showDocument("Data", f.Data)
			for _, claim := range f.Claims {
				a.out.BlankLine()
				a.out.showClaim(claim)
			}
			for _, output := range f.Outputs {
				a.out.BlankLine()
				a.out.Field("Output", output.ID+", offered as a "+output.Kind+prefixed(" for ", output.Purpose),
					"by "+output.Agent+" at "+formatTime(output.At))
				a.out.showDocument("Content", output.Content)
			}
			a.out.BlankLine()
			a.out.showContradictions(f.Contradictions)
			a.out.Field("Pending", screen.Columns(each(f.Pending, intentRow))...)
			a.out.Field("Open", screen.Columns(each(f.Open, intentRow))...)
			a.out.Field("Done", screen.Columns(each(f.Effects, intentRow))...)
		})
	})
}

func (a *app) casesListCommand() *cobra.Command {
	return listCommand(a, "List cases, newest first", client.Operator.Cases, a.showCasePage)
}

func (a *app) casesHistoryCommand() *cobra.Command {
	c := &cobra.Command{
		Use:               "history ID",
		Short:             "List the versions of a case, newest first",
		ValidArgsFunction: a.completeCases(),
	}
	page := pageFlags(c)
	return a.runAsOperator(c, func(ctx context.Context, o client.Operator, args []string) error {
		got, err := o.CaseHistory(ctx, args[0], *page)
		return a.reply(got, err, func() { a.showCasePage(got) })
	})
}

func (a *app) showCasePage(got api.CasePage) {
	a.showList("cases", "ID VERSION STATUS OWNER UPDATED BY", each(got.Cases, func(c api.Case) []string {
		return []string{c.ID, fmt.Sprint(c.Version), c.Status, cmp.Or(c.Owner, "-"), formatTime(c.UpdatedAt), c.UpdatedBy}
	}), got.Next)
}

func (a *app) casesDiffCommand() *cobra.Command {
	c := &cobra.Command{
		Use:               "diff ID",
		Short:             "Compare two versions of a case",
		Example:           "  doorsill cases diff case-314 --from 1",
		ValidArgsFunction: a.completeCases(),
	}
	var from, to int64
	versionFlag(c, &from, "from", "the older `version` (default: the one before --to)")
	versionFlag(c, &to, "to", "the newer `version` (default: the latest)")
	return a.runAsOperator(c, func(ctx context.Context, o client.Operator, args []string) error {
		got, err := o.CompareCase(ctx, args[0], from, to)
		return a.reply(got, err, func() {
			a.out.Line("From version %d to %d: %s.", got.From, got.To, count(len(got.Changes), "change"))
			for _, change := range got.Changes {
				a.out.Field("Field", change.Field)
				a.out.Field("  was", cmp.Or(string(change.Before), "(absent)"))
				a.out.Field("  is", cmp.Or(string(change.After), "(absent)"))
			}
		})
	})
}

func (a *app) casesPackageCommand() *cobra.Command {
	c := &cobra.Command{
		Use:     "package ID",
		Short:   "Print a case as context for a model (needs an agent's token)",
		Example: `  doorsill cases package case-314 --token "$agent" --purpose limit-review`,
	}
	purpose := c.Flags().String("purpose", "", "the `purpose` of the work, which selects the claims to include")
	return a.runAsAgent(c, func(ctx context.Context, agent client.Agent, args []string) error {
		f, err := agent.Case(ctx, args[0], *purpose)
		return a.reply(f, err, func() { a.out.Lines(f.Text) })
	})
}

func (a *app) casesOfferCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "offer ID",
		Short: "Submit an agent's output for a case (needs an agent's token)",
		Long: `Submit an agent's output for a case, and print the output's id. It becomes a claim only when a
person runs "doorsill claims promote".`,
		Example: `  output=$(doorsill cases offer case-314 --token "$agent" --kind assessment --content @assessment.json)`,
	}
	var output api.Output
	var content string
	nonEmptyFlag(c, &output.Kind, "kind", "the `kind` of claim that the output is meant to become")
	c.Flags().StringVar(&output.Purpose, "purpose", "", "the `purpose` for which the output was produced")
	nonEmptyFlag(c, &content, "content", contentHelp)
	requireFlags(c, "kind", "content")
	return a.runAsAgent(c, func(ctx context.Context, agent client.Agent, args []string) (err error) {
		if output.Content, err = a.readJSON("--content", content); err != nil {
			return err
		}
		created, err := agent.Offer(ctx, args[0], output)
		return a.reply(created, err, func() {
			a.errOut.Line("The output is recorded. It becomes a claim only if a person promotes it.")
			a.out.Unwrapped("%s", created.ID)
		})
	})
}
