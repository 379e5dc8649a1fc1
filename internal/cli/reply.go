package cli

import (
	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
)

// reply shows what a call gave, unless it failed.
func (a *app) reply(reply any, err error, words func()) error {
	if err == nil {
		a.show(reply, words)
	}
	return err
}

const tokenHelp = "The token is shown only once. Nothing else is printed on stdout, so a shell can capture it."

func (a *app) replyWithCredential(made api.Credential, err error, what string) error {
	return a.reply(made, err, func() {
		a.errOut.Line("%s %s.", made.ID, what)
		if made.Token != "" { // a worker with a SPIFFE id has none
			a.out.Unwrapped("%s", made.Token)
		}
	})
}

func pageFlags(c *cobra.Command) *client.Page {
	var page client.Page
	c.Flags().IntVar(&page.Limit, "limit", 50, "the maximum number of entries to list, up to 500")
	c.Flags().StringVar(&page.After, "after", "", "continue from this `cursor`, printed after the previous page")
	return &page
}

func (a *app) showList(things string, header []string, rows [][]string, next string) {
	if len(rows) > 0 {
		a.out.Table(append([][]string{header}, rows...))
	} else {
		a.errOut.Line("There are no %s%s.", things, when(next != "", " in this stretch of the record"))
	}
	if next != "" {
		a.errOut.Line("There %s more: add --after %s", either(len(rows) > 0, "are", "may be"), next)
	}
}

// show writes a reply: as it is under --json, or else in words.
func (a *app) show(reply any, words func()) {
	if a.json {
		a.out.JSON(reply)
	} else {
		words()
	}
}

func (a *app) jsonFlag(c *cobra.Command) {
	c.PersistentFlags().BoolVar(&a.json, "json", false, "print JSON, for scripts")
}
