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
	return a.serverFlags(commandGroup("grants", "Manage grants, which give agents their tokens and permissions",
		a.grantsCreateCommand(), a.grantsDelegateCommand(), a.grantsListCommand(), a.grantsRevokeCommand()))
}

func (a *app) grantsCreateCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "create",
		Short: "Create a grant, and print its token",
		Long: `Create a grant, which lets one agent act for one requestor. A limit that you omit does not apply,
except that --depth defaults to 8 and --clearance to internal.

` + constraintHelp + `

` + tokenHelp,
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
		created, err := o.IssueGrant(ctx, g)
		return a.replyWithCredential(created, err,
			fmt.Sprintf("lets %s act for %s for %s", g.Agent, g.Requestor, g.TTL.String()))
	})
}

func (a *app) grantsDelegateCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "delegate",
		Short: "Create a narrower grant for another agent (needs an agent's token)",
		Long: `Create a narrower grant for another agent. The new grant inherits every limit that you omit. Its
uses also count against the grants above it, and it ends when any of those ends.

` + constraintHelp + `

` + tokenHelp,
		Example: `  helper=$(doorsill grants delegate --token "$agent" --agent helper --max-amount '500 GBP' --uses 1 --depth 0)`,
	}
	name, terms := agentFlag(c), a.childGrantFlags(c)
	return a.runAsAgent(c, func(ctx context.Context, agent client.Agent, _ []string) error {
		g, err := terms(ctx, agent)
		if err != nil {
			return err
		}
		g.Agent = identity.Principal("agent", *name)
		created, err := agent.Delegate(ctx, g)
		return a.replyWithCredential(created, err, "lets "+g.Agent+" act within this token's grant")
	})
}

func agentFlag(c *cobra.Command) *string {
	name := c.Flags().String("agent", "", "the agent's `name`")
	requireFlags(c, "agent")
	return name
}

// childGrantFlags is like termsFlags, for a grant that an agent delegates from its own.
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

// termsFlags adds the flags for a new grant's limits. The returned function builds the grant. It takes the available
// actions, if they are known, to find the types of arguments.
func (a *app) termsFlags(c *cobra.Command, ttl time.Duration) func([]api.Action) (api.NewGrant, error) {
	var g api.NewGrant
	var maxAmount string
	f := c.Flags()
	f.StringSliceVar(&g.Actions, "action", nil, "an `action` that the agent may propose; accepts *; repeatable")
	f.StringArrayVar(&g.Resources, "resource", nil, "a `resource` that the agent may act on; accepts *; repeatable")
	f.StringArrayVar(&g.Purposes, "purpose", nil, "a `purpose` for which the agent may act; repeatable")
	f.StringArrayVar(&g.Workloads, "workload", nil, "the `name` of a workload that may execute its actions; repeatable")
	nonEmptyFlag(c, &g.Case, "case", "restrict the grant to the case with this `id`")
	nonEmptyFlag(c, &g.Clearance, "clearance",
		"the most confidential `class` of claim that the agent may see: "+commaList(api.Classes()))
	nonEmptyFlag(c, &maxAmount, "max-amount", "the maximum `money` amount of one intent, such as '2500 GBP'")
	uses := f.Int64("uses", 0, "the maximum number of intents and reads")
	depth := f.Int("depth", 0, "the maximum number of delegation levels, from 0 to 8")
	constraints := constraintFlags(c)
	durationFlag(c, (*time.Duration)(&g.TTL), "ttl", ttl, "how long the grant is valid, such as 90s, 8h or 7d")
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
		if f.Changed("ttl") && g.TTL == 0 { // zero would mean as long as the parent grant
			return g, usageErrorf("--ttl must be longer than zero, as in 1h")
		}
		g.MaxAmount, err = parseMaxAmount(maxAmount)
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
	return listCommand(a, "List grants, newest first", client.Operator.Grants, func(got api.GrantPage) {
		a.showList("grants", "ID STATUS AGENT REQUESTOR PARENT DEPTH ACTIONS LIMITS", each(got.Grants, grantRow), got.Next)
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
	return []string{
		g.ID, status, g.Agent, g.Requestor, parent, oneLine(g.Depth), strings.Join(g.Actions, ","),
		text.GrantLimits(g.Terms),
	}
}

func (a *app) grantsRevokeCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "revoke ID",
		Short: "Revoke a grant and the grants delegated from it",
		Long: `Revoke a grant and all grants delegated from it, and stop their intents that have not been sent. An
agent's token can revoke its own grant and any grant delegated from it.`,
	}
	return a.setRun(c, func(ctx context.Context, args []string) error {
		door := either(tokenDoor(a.explicitToken()) == agentDoor, agentDoor, operatorDoor)
		return a.withDoor(door, func(d client.Door) error {
			g, err := client.Operator(d).RevokeGrant(ctx, args[0]) // the agent door has the same route
			return a.reply(g, err, func() {
				a.out.Line("%s is revoked. Nothing more is sent under it, or under any grant delegated from it.", g.ID)
			})
		})
	})
}
