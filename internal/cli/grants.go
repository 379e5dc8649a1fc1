package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/money"
)

func (a *app) grants() *cobra.Command {
	return a.serverFlags(group("grants", "Say what an agent may do, and for whom", a.createGrant(), a.listGrants(), a.revokeGrant()))
}

func (a *app) createGrant() *cobra.Command {
	c := &cobra.Command{
		Use:   "create",
		Short: "Make a grant, and print its token",
		Long:  "Make a grant. A limit that is left out means any.\n\n" + tokenHelp,
		Example: `  agent=$(doorsill grants create --requestor clerk --agent payer --action payment.release)
  doorsill grants create --requestor clerk --agent payer --action 'payment.*' \
    --resource 'invoice:*' --max-amount '2500 GBP' --uses 10 --ttl 7d`,
	}
	var g api.NewGrant
	var ceiling string
	f := c.Flags()
	f.StringVar(&g.Requestor, "requestor", "", "the `name` of the person whom the agent acts for")
	f.StringVar(&g.Agent, "agent", "", "the agent's `name`")
	f.StringSliceVar(&g.Actions, "action", nil, "an `action` that it may propose; takes *; repeatable")
	f.StringArrayVar(&g.Resources, "resource", nil, "a `resource` that it may touch; takes *; repeatable")
	f.StringArrayVar(&g.Purposes, "purpose", nil, "a `purpose` that it may act for; repeatable")
	f.StringArrayVar(&g.Workloads, "workload", nil, "the `name` of a workload that may execute; repeatable")
	f.Var(filled{&ceiling}, "max-amount", "the most `money` that one intent may move, as in '2500 GBP'")
	uses := f.Int64("uses", 0, "how many intents and reads it pays for")
	durationFlag(c, (*time.Duration)(&g.TTL), "ttl", time.Hour, "how long it lasts, as in 90s, 8h or 7d")
	require(c, "requestor", "agent", "action")
	_ = c.RegisterFlagCompletionFunc("action", a.completeActions)
	return a.asPerson(c, func(ctx context.Context, o client.Operator, _ []string) (err error) {
		g.Requestor, g.Agent = principal("person", g.Requestor), principal("agent", g.Agent)
		g.Workloads = each(g.Workloads, func(name string) string { return principal("workload", name) })
		if f.Changed("uses") {
			g.Uses = uses
		}
		if g.MaxAmount, err = parseCeiling(ceiling); err != nil {
			return err
		}
		made, err := o.IssueGrant(ctx, g)
		return a.credential(made, err, fmt.Sprintf("lets %s act for %s for %s", g.Agent, g.Requestor, g.TTL.String()))
	})
}

func parseCeiling(text string) (*api.Money, error) {
	if text == "" {
		return nil, nil
	}
	amount, err := money.From(text)
	if err != nil {
		return nil, usage("--max-amount: %v", err)
	}
	return &api.Money{Currency: amount.Currency(), Value: api.Decimal(amount.Value())}, nil
}

func (a *app) listGrants() *cobra.Command {
	c := &cobra.Command{Use: "list", Short: "List grants, newest first"}
	page := pageFlags(c)
	return a.asPerson(c, func(ctx context.Context, o client.Operator, _ []string) error {
		got, err := o.Grants(ctx, *page)
		return a.reply(got, err, func() {
			a.list("grants", []string{"ID", "STATUS", "AGENT", "REQUESTOR", "ACTIONS", "LIMITS"}, each(got.Grants, grantRow), got.Next)
		})
	})
}

func grantRow(g api.Grant) []string {
	status := "until " + moment(g.ExpiresAt)
	if !g.RevokedAt.IsZero() {
		status = "revoked"
	} else if time.Now().After(g.ExpiresAt) {
		status = "expired"
	}
	limits := []string{
		prefixed("on ", strings.Join(g.Resources, ",")), prefixed("for ", strings.Join(g.Purposes, ",")),
		prefixed("through ", strings.Join(g.Workloads, ",")), prefixed("in case ", g.Case),
	}
	if g.MaxAmount != nil {
		limits = append(limits, "up to "+g.MaxAmount.String())
	}
	if g.Uses != nil {
		limits = append(limits, count(int(*g.Uses), "use"))
	}
	return []string{g.ID, status, g.Agent, g.Requestor, strings.Join(g.Actions, ","), joined("; ", limits...)}
}

func (a *app) revokeGrant() *cobra.Command {
	c := &cobra.Command{Use: "revoke ID", Short: "End a grant, and stop the intents that still wait under it"}
	return a.asPerson(c, func(ctx context.Context, o client.Operator, args []string) error {
		g, err := o.RevokeGrant(ctx, args[0])
		return a.reply(g, err, func() { a.out.Line("%s is revoked. Nothing more is sent under it.", g.ID) })
	})
}
