package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/base/money"
	"github.com/doorsill/doorsill/internal/kernel/text"
	"github.com/doorsill/doorsill/internal/release/identity"
)

func (a *app) grantsCommand() *cobra.Command {
	return a.serverFlags(commandGroup("grants", "Say what an agent may do, and for whom", a.grantsCreateCommand(), a.grantsDelegateCommand(), a.grantsListCommand(), a.grantsRevokeCommand()))
}

func (a *app) grantsCreateCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "create",
		Short: "Make a grant, and print its token",
		Long:  "Make a grant. A limit that is left out means any, but the depth is 8 and the\nclearance internal.\n\n" + constraintHelp + "\n\n" + tokenHelp,
		Example: `  agent=$(doorsill grants create --requestor clerk --agent payer --action payment.release)
  doorsill grants create --requestor clerk --agent payer --action 'payment.*' \
    --resource 'invoice:*' --arg beneficiary=acme --max-amount '2500 GBP' --uses 10 --ttl 7d`,
	}
	name, terms := agentFlag(c), a.termsFlags(c, time.Hour)
	requestor := c.Flags().String("requestor", "", "the `name` of the person whom the agent acts for")
	requireFlags(c, "requestor", "action")
	return a.runAsOperator(c, func(ctx context.Context, o client.Operator, _ []string) error {
		g, err := terms(nil)
		if err != nil {
			return err
		}
		g.Agent, g.Requestor = identity.Principal("agent", *name), identity.Principal("person", *requestor)
		made, err := o.IssueGrant(ctx, g)
		return a.replyWithCredential(made, err, fmt.Sprintf("lets %s act for %s for %s", g.Agent, g.Requestor, g.TTL.String()))
	})
}

func (a *app) grantsDelegateCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "delegate",
		Short: "Make a narrower grant for another agent, with an agent's token",
		Long: `Make a narrower grant for another agent. It inherits each limit that is left out,
spends its ancestors' uses, and ends when any of them does.` + "\n\n" + constraintHelp + "\n\n" + tokenHelp,
		Example: `  helper=$(doorsill grants delegate --token "$agent" --agent helper --max-amount '500 GBP' --uses 1 --depth 0)`,
	}
	name, terms := agentFlag(c), a.childGrantFlags(c)
	return a.runAsAgent(c, func(ctx context.Context, agent client.Agent, _ []string) error {
		g, err := terms(ctx, agent)
		if err != nil {
			return err
		}
		g.Agent = identity.Principal("agent", *name)
		made, err := agent.Delegate(ctx, g)
		return a.replyWithCredential(made, err, "lets "+g.Agent+" act within this token's grant")
	})
}

func agentFlag(c *cobra.Command) *string {
	name := c.Flags().String("agent", "", "the agent's `name`")
	requireFlags(c, "agent")
	return name
}

// childGrantFlags is termsFlags for a grant that narrows an agent's own.
func (a *app) childGrantFlags(c *cobra.Command) func(context.Context, client.Agent) (api.NewGrant, error) {
	terms := a.termsFlags(c, 0)
	c.Flags().Lookup("ttl").DefValue = "as long as its parent"
	return func(ctx context.Context, agent client.Agent) (api.NewGrant, error) {
		catalogue, err := agent.Actions(ctx)
		if err != nil {
			return api.NewGrant{}, err
		}
		return terms(catalogue.Actions)
	}
}

// termsFlags adds the flags of a new grant's limits, and returns what gathers it, given the actions if they are known.
func (a *app) termsFlags(c *cobra.Command, ttl time.Duration) func([]api.Action) (api.NewGrant, error) {
	var g api.NewGrant
	var ceiling string
	f := c.Flags()
	f.StringSliceVar(&g.Actions, "action", nil, "an `action` that it may propose; takes *; repeatable")
	f.StringArrayVar(&g.Resources, "resource", nil, "a `resource` that it may touch; takes *; repeatable")
	f.StringArrayVar(&g.Purposes, "purpose", nil, "a `purpose` that it may act for; repeatable")
	f.StringArrayVar(&g.Workloads, "workload", nil, "the `name` of a workload that may execute; repeatable")
	f.Var(nonEmpty{&g.Case}, "case", "the `id` of the one case that it may work on")
	f.Var(nonEmpty{&g.Clearance}, "clearance", "the most confidential `class` of claim that it is shown: "+strings.Join(api.Classes(), ", "))
	f.Var(nonEmpty{&ceiling}, "max-amount", "the most `money` that one intent may move, as in '2500 GBP'")
	uses := f.Int64("uses", 0, "how many intents and reads it pays for")
	depth := f.Int("depth", 0, "how many times over it may be delegated, from 0 to 8")
	constraints := constraintFlags(c)
	durationFlag(c, (*time.Duration)(&g.TTL), "ttl", ttl, "how long it lasts, as in 90s, 8h or 7d")
	completeFlag(c, "clearance", api.Classes()...)
	_ = c.RegisterFlagCompletionFunc("action", a.completeActions)
	return func(known []api.Action) (_ api.NewGrant, err error) {
		g.Workloads = each(g.Workloads, func(name string) string { return identity.Principal("workload", name) })
		if f.Changed("uses") {
			g.Uses = uses
		}
		if f.Changed("depth") {
			g.Depth = depth
		}
		if f.Changed("ttl") && g.TTL == 0 { // a delegated grant would last as long as its parent
			return g, usageErrorf("--ttl must be longer than zero, as in 1h")
		}
		g.MaxAmount, err = parseMaxAmount(ceiling)
		if err == nil {
			g.Constraints, err = constraints(known)
		}
		return g, err
	}
}

func parseMaxAmount(text string) (*api.Money, error) {
	if text == "" {
		return nil, nil
	}
	amount, err := money.From(text)
	if err != nil {
		return nil, usageErrorf("--max-amount: %v", err)
	}
	return &api.Money{Currency: amount.Currency(), Value: api.Decimal(amount.Value())}, nil
}

func (a *app) grantsListCommand() *cobra.Command {
	c := &cobra.Command{Use: "list", Short: "List grants, newest first"}
	page := pageFlags(c)
	return a.runAsOperator(c, func(ctx context.Context, o client.Operator, _ []string) error {
		got, err := o.Grants(ctx, *page)
		return a.reply(got, err, func() {
			a.showList("grants", []string{"ID", "STATUS", "AGENT", "REQUESTOR", "PARENT", "DEPTH", "ACTIONS", "LIMITS"}, each(got.Grants, grantRow), got.Next)
		})
	})
}

func grantRow(g api.Grant) []string {
	status := "until " + formatTime(g.ExpiresAt)
	if !g.RevokedAt.IsZero() {
		status = "revoked"
	} else if time.Now().After(g.ExpiresAt) {
		status = "expired"
	}
	parent := append(g.Ancestors, api.Holder{Grant: "-"})[0].Grant
	return []string{g.ID, status, g.Agent, g.Requestor, parent, written(g.Depth), strings.Join(g.Actions, ","), text.GrantLimits(g.Terms)}
}

func (a *app) grantsRevokeCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "revoke ID",
		Short: "End a grant and its descendants, and stop the intents that still wait under them",
		Long: `End a grant and its descendants, and stop the intents that still wait under them.
An agent's token may revoke its own grant, and any that descends from it.`,
	}
	return a.setRun(c, func(ctx context.Context, args []string) error {
		door := operatorDoor
		if tokenOwner(a.explicitToken()) == tokenOwners[agentDoor] {
			door = agentDoor
		}
		return a.withDoor(door, func(d client.Door) error {
			g, err := client.Operator(d).RevokeGrant(ctx, args[0]) // both doors have the route
			return a.reply(g, err, func() {
				a.out.Line("%s is revoked. Nothing more is sent under it, or under any grant delegated from it.", g.ID)
			})
		})
	})
}
