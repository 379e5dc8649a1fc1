package cli

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os/exec"
	"runtime"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/release/identity"
)

func (a *app) consoleCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "console [ID]",
		Short: "Review and approve agents' actions in a browser",
		Long: `Open the web console in a browser, signed in as the person whose token this command uses. With an
ID, open that intent's page.

The sign-in link expires after 10 minutes and works once, for whoever opens it first. It is printed
if no browser can be opened. --json also prints it and does not open a browser.`,
		Example:           "  doorsill console\n  doorsill console ID --no-open",
		ValidArgsFunction: a.completeIntents(inboxStates),
	}
	noOpen := c.Flags().Bool("no-open", false, "print the sign-in link instead of opening a browser")
	return a.runWithRecord(c, func(ctx context.Context, o client.Operator, ids []string) error {
		link, err := o.ConsoleLink(ctx, strings.Join(ids, ""))
		if err == nil {
			link.URL, err = rewriteConsoleLink(link.URL, o.URL)
		}
		return a.reply(link, err, func() {
			if !*noOpen {
				err = a.openBrowser(link.URL)
				if err == nil {
					a.errOut.Line("The console is opening in your browser, as %s. If it does not, add --no-open.", link.Person)
					return
				}
				a.errOut.Line("No browser could be opened: %v.", err)
			}
			a.errOut.Line("This link signs in as %s, once, until %s:", link.Person, link.ExpiresAt.Local().Format("15:04"))
			a.out.Unwrapped("%s", link.URL)
		})
	})
}

// rewriteConsoleLink makes a sign-in link point at the server that issued it. A server without a public URL uses
// localhost in its links. Through a tunnel or from another host, opening such a link would send the sign-in code to
// whatever listens on that port here.
func rewriteConsoleLink(link, door string) (string, error) {
	to, err := url.Parse(link)
	if err != nil || to.Scheme != "http" && to.Scheme != "https" { // the OS would open any scheme, including file:
		return "", errors.New("the server's link is not an http or https URL")
	}
	if at, err := url.Parse(door); err == nil && identity.IsLoopback(to) &&
		(!identity.IsLoopback(at) || at.Port() != to.Port()) {
		to.Scheme, to.Host = at.Scheme, at.Host
	}
	return to.String(), nil
}

// openBrowser opens a URL in the user's default browser.
func (a *app) openBrowser(address string) error {
	argv := map[string][]string{"darwin": {"open"}, "windows": {"rundll32", "url.dll,FileProtocolHandler"}}[runtime.GOOS]
	if argv == nil {
		argv = []string{"xdg-open"}
		if a.env("DISPLAY")+a.env("WAYLAND_DISPLAY")+a.env("BROWSER") == "" {
			return errors.New("no desktop session was found")
		}
	}
	cmd := exec.Command(argv[0], append(argv[1:], address)...)
	for _, entry := range a.Environ {
		if !strings.HasPrefix(entry, "DOORSILL_") { // keep tokens out of the browser's environment
			cmd.Env = append(cmd.Env, entry)
		}
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	select {
	case err := <-ended:
		if err != nil {
			return fmt.Errorf("%s: %w", argv[0], err)
		}
	case <-time.After(3 * time.Second): // xdg-open may not exit until the browser does
	}
	return nil
}
