package cli

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/release/identity"
)

func (a *app) evidenceEraseCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "erase [ID]",
		Short: "Permanently erase the content of an intent, a case or a person",
		Long: `Permanently erase arguments, facts, requests, results and notes. Events keep their ids and digests,
so the record still verifies and completed actions still count as done. The erasure itself is
recorded.

--case erases everything that was proposed or offered under the case, then all its versions and
claims. The versions and claims are kept while any of the case's intents is open.

Exits 3 if some intents were not erased because they are still open.`,
		Example: "  doorsill evidence erase ID\n  doorsill evidence erase --person clerk --yes",
	}
	var asked api.Erasure
	c.Flags().Var(nonEmpty{&asked.Case}, "case", "erase the case with this `id`, its claims, and everything proposed under it")
	c.Flags().Var(nonEmpty{&asked.Person}, "person", "erase everything proposed for the requestor with this `name`")
	sure := c.Flags().BoolP("yes", "y", false, "skip the confirmation prompt")
	return a.runWithRecord(c, func(ctx context.Context, o client.Operator, args []string) error {
		asked.ID, asked.Person = strings.Join(args, ""), identity.Principal("person", asked.Person)
		whose := joined(" ", asked.ID, asked.Case, asked.Person)
		if whose == "" || whose != asked.ID+asked.Case+asked.Person {
			return usageErrorf("give one of an ID, --case and --person")
		}
		if !*sure && a.isInteractive() && !a.askYesNo("Erase the content of "+whose+when(asked.Case != "", ", with its versions, its claims and all that was proposed under it")+"? It cannot be brought back.") {
			return errors.New("nothing was erased")
		}
		all := api.Erased{Erased: []string{}, Kept: []string{}}
		for more := true; more; {
			got, err := o.Erase(ctx, asked)
			if err != nil {
				return err
			}
			all.Erased, all.Kept, asked.After, more = append(all.Erased, got.Erased...), append(all.Kept, got.Kept...), got.Next, got.Next != ""
			all.Lingers = got.Lingers
		}
		a.show(all, func() {
			a.out.Line("%s", either(len(all.Erased) == 0, "Nothing was erased.", "Erased the content of "+count(len(all.Erased), "record")+"."))
			isCase := func(id string) bool { return id == asked.Case }
			a.out.Field("Case", when(slices.ContainsFunc(all.Erased, isCase), asked.Case+" is gone, with every version and claim"),
				when(slices.ContainsFunc(all.Kept, isCase), asked.Case+" and its claims stay; erase it again once its intents have closed"))
			a.out.Field("Still open", slices.DeleteFunc(slices.Clone(all.Kept), isCase)...)
			if all.Lingers {
				a.out.Line("Something is reading the database, whose files keep copies until a few seconds after that ends.")
			}
		})
		if len(all.Kept) > 0 {
			return exitOpen
		}
		return nil
	})
}
