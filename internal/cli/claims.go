package cli

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/kernel/text"
)

const (
	contentHelp = "the content as `JSON`, @FILE, or - for stdin"
	timesHelp   = `A time is a date (the start of that day, in local time), an RFC 3339 time, or an offset from now such
as 90d or -1h.`
)

func (a *app) claimsCommand() *cobra.Command {
	return a.serverFlags(commandGroup("claims", "Manage claims, the facts in a case that a person vouches for",
		a.claimsAddCommand(), a.claimsPromoteCommand(), a.claimsListCommand()))
}

func (a *app) claimsAddCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "add CASE ID",
		Short: "Add a claim to a case",
		Long: `Add a claim to a case. A claim cannot be edited, but a later claim can supersede it.

` + timesHelp,
		Example: `  doorsill claims add case-314 policy-44 --kind limits-policy --source 'Credit policy, section 4' \
    --content '{"max_limit": "5000 GBP"}' --purpose limit-review --valid-until 90d`,
	}
	var claim api.NewClaim
	var content string
	nonEmptyFlag(c, &claim.Source, "source", "where the claim comes from, such as a document name or a `URL`")
	nonEmptyFlag(c, &content, "content", contentHelp)
	timeFlag(c, &claim.RetrievedAt, ago, "retrieved-at",
		"when it was retrieved from its source, or how long ago (default: now)")
	requireFlags(c, "source", "content")
	return a.runAddClaim(c, &claim, &content)
}

func (a *app) claimsPromoteCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "promote CASE ID",
		Short: "Turn a read or an agent's output into a claim",
		Long: `Create a claim from a read or an agent's output that belongs to this case. Its source and content
are taken from the record. In the release, cases.claims defines what may become each kind of claim.

` + timesHelp,
		Example: `  doorsill claims promote case-314 assessment-1 --from "$output" --kind assessment --purpose limit-review --valid-until 7d`,
	}
	var claim api.NewClaim
	nonEmptyFlag(c, &claim.From, "from", "the `id` of an output, or of a read listed by \"doorsill search --case\"")
	requireFlags(c, "from")
	return a.runAddClaim(c, &claim, new(""))
}

// runAddClaim adds the flags that "claims add" and "claims promote" share, and makes the command submit the claim.
func (a *app) runAddClaim(c *cobra.Command, claim *api.NewClaim, content *string) *cobra.Command {
	nonEmptyFlag(c, &claim.Kind, "kind", "the `kind` of claim, as named in contracts")
	c.Flags().StringArrayVar(&claim.Purposes, "purpose", nil,
		"a `purpose` for which it may be used, or * for any; repeatable")
	timeFlag(c, &claim.ValidFrom, ahead, "valid-from", "when the claim takes effect (default: now)")
	timeFlag(c, &claim.ValidUntil, ahead, "valid-until", "when the claim expires")
	nonEmptyFlag(c, &claim.About, "about",
		"the claim's `subject`; only claims of the same kind and subject can contradict each other")
	nonEmptyFlag(c, &claim.Confidentiality, "confidentiality",
		"the confidentiality `class`: public, internal (the default), confidential or restricted")
	nonEmptyFlag(c, &claim.Supersedes, "supersedes", "the `id` of a claim that expires when this one takes effect")
	requireFlags(c, "kind", "purpose", "valid-until")
	completeFlag(c, "confidentiality", api.Classes()...)
	c.ValidArgsFunction = a.completeCases()
	return a.runAsOperator(c, func(ctx context.Context, o client.Operator, args []string) (err error) {
		if claim.Content, err = a.readJSON("--content", *content); err != nil {
			return err
		}
		claim.ID = args[1]
		added, err := o.AddClaim(ctx, args[0], *claim)
		return a.reply(added, err, func() { a.out.showClaim(added) })
	})
}

func (a *app) claimsListCommand() *cobra.Command {
	c := &cobra.Command{
		Use:               "list CASE",
		Short:             "List a case's claims and any contradictions between them",
		ValidArgsFunction: a.completeCases(),
	}
	return a.runAsOperator(c, func(ctx context.Context, o client.Operator, args []string) error {
		f, err := o.Case(ctx, args[0])
		return a.reply(map[string]any{"claims": f.Claims, "contradictions": f.Contradictions}, err, func() {
			a.showList("claims", "ID KIND STATUS PURPOSES CLASS SOURCE", each(f.Claims, func(c api.CaseClaim) []string {
				return []string{
					c.ID, c.Kind, text.ClaimStatus(c, time.Now()), strings.Join(c.Purposes, ","), c.Confidentiality, truncate(c.Source),
				}
			}), "")
			a.out.showContradictions(f.Contradictions)
		})
	})
}

func (out printer) showClaim(c api.CaseClaim) {
	out.Field("Claim", c.ID+", a "+c.Kind+prefixed(" about ", c.About))
	out.Field("Status", text.ClaimStatus(c, time.Now())+prefixed("; it supersedes ", c.Supersedes))
	out.Field("Valid", "from "+formatTime(c.ValidFrom)+" until "+formatTime(c.ValidUntil))
	out.Field("Purposes", commaList(c.Purposes))
	out.Field("Class", c.Confidentiality)
	out.Field("Source", c.Source,
		"retrieved at "+formatTime(c.RetrievedAt)+prefixed(", promoted from ", c.From)+", recorded by "+c.RecordedBy)
	out.showDocument("Content", c.Content)
}

func (out printer) showContradictions(all []api.Contradiction) {
	out.Field("Disputed", each(all, func(c api.Contradiction) string {
		return strings.Join(c.Claims, " and ") + " contradict each other" + prefixed(" on ", commaList(c.Fields))
	})...)
}
