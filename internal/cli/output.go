package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/cli/screen"
)

// printer is one output stream. Its show methods, in the files of the commands that use them, print the API's types.
type printer struct{ *screen.Screen }

// reply prints the result of a call as show does, unless the call failed. It returns err.
func (a *app) reply(reply any, err error, printText func()) error {
	if err == nil {
		a.show(reply, printText)
	}
	return err
}

const tokenHelp = "The token is shown only once. Nothing else is printed on stdout, so a shell can capture it."

func (a *app) replyWithCredential(created api.Credential, err error, what string) error {
	return a.reply(created, err, func() {
		a.errOut.Line("%s %s.", created.ID, what)
		if created.Token != "" { // a worker with a SPIFFE id has no token
			a.out.Unwrapped("%s", created.Token)
		}
	})
}

func pageFlags(c *cobra.Command) *client.Page {
	var page client.Page
	c.Flags().IntVar(&page.Limit, "limit", 50, "the maximum number of entries to list, up to 500")
	c.Flags().StringVar(&page.After, "after", "", "continue from this `cursor`, printed after the previous page")
	return &page
}

// showList prints one page of a list as a table. The header has the column names, separated by spaces.
func (a *app) showList(things, header string, rows [][]string, next string) {
	if len(rows) > 0 {
		a.out.Table(append([][]string{strings.Fields(header)}, rows...))
	} else {
		a.errOut.Line("There are no %s%s.", things, when(next != "", " in this part of the record"))
	}
	if next != "" {
		a.errOut.Line("There %s more: add --after %s", either(len(rows) > 0, "are", "may be"), next)
	}
}

// show prints reply as JSON if --json is set, and otherwise calls printText.
func (a *app) show(reply any, printText func()) {
	if a.json {
		a.out.JSON(reply)
	} else {
		printText()
	}
}

func (a *app) jsonFlag(c *cobra.Command) {
	c.PersistentFlags().BoolVar(&a.json, "json", false, "print JSON, for scripts")
}

// listCommand returns a "list" subcommand that fetches one page from the operator door.
func listCommand[P any](a *app, short string, fetch func(client.Operator, context.Context, client.Page) (P, error),
	printText func(P)) *cobra.Command {
	c := &cobra.Command{Use: "list", Short: short}
	page := pageFlags(c)
	return a.runAsOperator(c, func(ctx context.Context, o client.Operator, _ []string) error {
		got, err := fetch(o, ctx, *page)
		return a.reply(got, err, func() { printText(got) })
	})
}

// showDocument prints a field with the outline of a JSON document, after any heading.
func (out printer) showDocument(label string, document []byte, heading ...string) {
	out.Field(label, append(heading, screen.Outline(document)...)...)
}
