package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/release/identity"
)

func (a *app) peopleCommand() *cobra.Command {
	return a.serverFlags(commandGroup("people", "Manage the people who can approve and operate",
		a.peopleAddCommand(), a.peopleListCommand(), a.peopleRemoveCommand()))
}

func (a *app) peopleAddCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "add NAME",
		Short: "Add a person, and print their token",
		Long: `Add a person with the given roles and a new token. If the person exists, their roles and token are
replaced.

` + tokenHelp,
		Example: "  controller=$(doorsill people add controller --role controller)",
	}
	roles := c.Flags().StringSlice("role", nil,
		"a `role`: admin, operator, auditor, caseworker, or one that a rule names; repeatable")
	return a.runAsOperator(c, func(ctx context.Context, o client.Operator, args []string) error {
		created, err := o.EnrolPerson(ctx, api.Person{ID: identity.Principal("person", args[0]), Roles: *roles})
		return a.replyWithCredential(created, err, "is enrolled"+prefixed(" as ", commaList(*roles)))
	})
}

func (a *app) peopleListCommand() *cobra.Command {
	c := &cobra.Command{Use: "list", Short: "List people and their roles"}
	row := func(p api.Person) []string { return []string{p.ID, commaList(p.Roles)} }
	return a.runAsOperator(c, func(ctx context.Context, o client.Operator, _ []string) error {
		got, err := o.People(ctx)
		return a.reply(got, err, func() { a.showList("people", "ID ROLES", each(got.People, row), "") })
	})
}

func (a *app) peopleRemoveCommand() *cobra.Command {
	c := &cobra.Command{Use: "remove NAME", Short: "Remove a person, and revoke their token, approvals and grants"}
	return a.runAsOperator(c, func(ctx context.Context, o client.Operator, args []string) error {
		p, err := o.RemovePerson(ctx, identity.Principal("person", args[0]))
		return a.reply(p, err, func() {
			a.out.Line("%s is removed. Their token and their approvals no longer count. Their grants are revoked.", p.ID)
		})
	})
}
