package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/release/identity"
)

func (a *app) peopleCommand() *cobra.Command {
	return a.serverFlags(commandGroup("people", "Enrol those who approve and resolve", a.peopleAddCommand(), a.peopleListCommand(), a.peopleRemoveCommand()))
}

func (a *app) peopleAddCommand() *cobra.Command {
	c := &cobra.Command{
		Use:     "add NAME",
		Short:   "Enrol a person, and print their token",
		Long:    "Give a person these roles and a new token, in place of any earlier ones.\n\n" + tokenHelp,
		Example: "  controller=$(doorsill people add controller --role controller)",
	}
	roles := c.Flags().StringSlice("role", nil, "a `role` that a rule names, or admin, operator, auditor or caseworker; repeatable")
	return a.runAsOperator(c, func(ctx context.Context, o client.Operator, args []string) error {
		made, err := o.EnrolPerson(ctx, api.Person{ID: identity.Principal("person", args[0]), Roles: *roles})
		return a.replyWithCredential(made, err, "is enrolled"+prefixed(" as ", strings.Join(*roles, ", ")))
	})
}

func (a *app) peopleListCommand() *cobra.Command {
	c := &cobra.Command{Use: "list", Short: "List everyone who is enrolled"}
	row := func(p api.Person) []string { return []string{p.ID, strings.Join(p.Roles, ", ")} }
	return a.runAsOperator(c, func(ctx context.Context, o client.Operator, _ []string) error {
		got, err := o.People(ctx)
		return a.reply(got, err, func() { a.showList("people", []string{"ID", "ROLES"}, each(got.People, row), "") })
	})
}

func (a *app) peopleRemoveCommand() *cobra.Command {
	c := &cobra.Command{Use: "remove NAME", Short: "End a person's token and approvals, and revoke their grants"}
	return a.runAsOperator(c, func(ctx context.Context, o client.Operator, args []string) error {
		p, err := o.RemovePerson(ctx, identity.Principal("person", args[0]))
		return a.reply(p, err, func() {
			a.out.Line("%s is removed. Their token and their approvals no longer count. Their grants are revoked.", p.ID)
		})
	})
}
