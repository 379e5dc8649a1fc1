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
	var request api.Erasure
	nonEmptyFlag(c, &request.Case, "case",
		"erase the case with this `id`, its claims, and everything proposed under it")
	nonEmptyFlag(c, &request.Person, "person", "erase everything proposed for the requestor with this `name`")
	sure := c.Flags().BoolP("yes", "y", false, "skip the confirmation prompt")
	return a.runWithRecord(c, func(ctx context.Context, o client.Operator, args []string) error {
		request.ID, request.Person = strings.Join(args, ""), identity.Principal("person", request.Person)
		subject := joined(" ", request.ID, request.Case, request.Person)
		if subject == "" || subject != request.ID+request.Case+request.Person {
			return usageErrorf("give exactly one of ID, --case and --person")
		}
		if !*sure && a.isInteractive() {
			what := subject + when(request.Case != "", ", with its versions, its claims and everything proposed under it")
			confirmed := a.askYesNo("Erase the content of " + what + "? This cannot be undone.")
			if !confirmed {
				return errors.New("nothing was erased")
			}
		}
		all := api.Erased{Erased: []string{}, Kept: []string{}}
		for {
			got, err := o.Erase(ctx, request)
			if err != nil {
				return err
			}
			all.Erased = append(all.Erased, got.Erased...)
			all.Kept = append(all.Kept, got.Kept...)
			all.Lingers = got.Lingers
			if got.Next == "" {
				break
			}
			request.After = got.Next
		}
		a.show(all, func() {
			a.out.Line("%s", either(len(all.Erased) == 0, "Nothing was erased.",
				"Erased the content of "+count(len(all.Erased), "record")+"."))
			isCase := func(id string) bool { return id == request.Case }
			if slices.ContainsFunc(all.Erased, isCase) {
				a.out.Field("Case", request.Case+" is gone, with every version and claim")
			}
			if slices.ContainsFunc(all.Kept, isCase) {
				a.out.Field("Case", request.Case+" and its claims stay; erase it again once its intents have closed")
			}
			a.out.Field("Still open", slices.DeleteFunc(slices.Clone(all.Kept), isCase)...)
			if all.Lingers {
				a.out.Line("Copies remain in the database files until a few seconds after a current reader finishes.")
			}
		})
		if len(all.Kept) > 0 {
			return exitOpen
		}
		return nil
	})
}
