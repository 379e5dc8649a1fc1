package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/release/identity"
)

func (a *app) routeCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "route",
		Short: "Delegate to the cheapest runtime that meets your requirements",
		Long: `Pick the cheapest registered runtime that meets your requirements, and create a narrower grant for
it. Describe the data that it will see with --class, or with --case and --purpose. The other flags
are those of "doorsill grants delegate".

` + tokenHelp,
		Example: `  helper=$(doorsill route --token "$agent" --capability extract --class confidential --ttl 60s)`,
	}
	var request api.NewRoute
	f := c.Flags()
	f.StringSliceVar(&request.Needs.Capabilities, "capability", nil,
		"the `name` of a capability that the runtime must have; repeatable")
	nonEmptyFlag(c, &request.Needs.Class, "class",
		"the `class` of data that the runtime must be cleared for: "+commaList(api.Classes()))
	exclude := f.StringArray("exclude", nil, "the `name` of a runtime to skip; repeatable")
	completeFlag(c, "class", api.Classes()...)
	terms := a.childGrantFlags(c)
	return a.runAsAgent(c, func(ctx context.Context, agent client.Agent, _ []string) (err error) {
		if request.Grant, err = terms(ctx, agent); err != nil {
			return err
		}
		switch g := request.Grant; {
		case g.Case == "" && request.Needs.Class == "":
			return usageErrorf("say what the runtime will see: give --class or --case")
		case g.Case != "" && len(g.Purposes) > 1:
			return usageErrorf("with --case, give at most one --purpose")
		case g.Case != "":
			request.Needs.Case, request.Needs.Purpose = g.Case, strings.Join(g.Purposes, "")
		}
		request.Exclude = each(*exclude, func(name string) string { return identity.Principal("agent", name) })
		got, err := agent.Route(ctx, request)
		return a.reply(got, err, func() {
			r := got.Runtime
			a.errOut.Line("%s is for %s%s%s, cleared for %s.", got.Grant.ID, r.ID, prefixed(" over ", r.Format),
				prefixed(" at ", r.Address), got.Clearance)
			for _, p := range got.PassedOver {
				a.errOut.Line("Skipped %s: %s.", p.Runtime, p.Message)
			}
			a.out.Unwrapped("%s", got.Grant.Token)
		})
	})
}
