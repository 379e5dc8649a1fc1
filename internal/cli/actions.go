package cli

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/cli/screen"
	"github.com/doorsill/doorsill/internal/kernel/text"
)

func (a *app) actionsCommand() *cobra.Command {
	c := &cobra.Command{
		Use:     "actions",
		Short:   "List the actions that an agent's token allows",
		Example: `  doorsill actions --token "$agent"`,
	}
	return a.runAsAgent(c, func(ctx context.Context, agent client.Agent, _ []string) error {
		catalogue, err := agent.Actions(ctx)
		return a.reply(catalogue, err, func() {
			for _, action := range catalogue.Actions {
				a.out.showAction(action)
			}
			a.out.Line("This grant allows %s%s%s.", count(len(catalogue.Actions), "action"),
				prefixed(", in the case ", catalogue.Case), prefixed(", for ", strings.Join(catalogue.Purposes, " or ")))
		})
	})
}

func (out printer) showAction(action api.Action) {
	out.Line("%s (%s)", action.Name, action.Effect)
	out.Field("  does", strings.Split(action.Description, "\n")...)
	out.Field("  takes", screen.Columns(inputRows(action.Input))...)
	out.showFields(text.Requirements{
		Needs: action.Needs, Purposes: action.Purposes, CaseStatuses: action.CaseStatuses, Claims: action.Claims,
		After: action.After,
	}.Fields())
	out.BlankLine()
}

// inputRows summarizes the top-level properties of a schema. The --json output has the whole schema.
func inputRows(document []byte) (rows [][]string) {
	var schema struct {
		Required   []string
		Properties map[string]struct{ Type, Format, Description any }
	}
	_ = json.Unmarshal(document, &schema) // a property that is not an object is left blank
	for _, name := range canon.Keys(schema.Properties) {
		p := schema.Properties[name]
		kind := joined(", ", oneLine(p.Format), when(p.Format == nil, oneLine(p.Type)),
			when(!slices.Contains(schema.Required, name), "optional"))
		rows = append(rows, []string{name, kind, oneLine(p.Description)})
	}
	return rows
}
