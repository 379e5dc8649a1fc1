package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/release/identity"
	"github.com/doorsill/doorsill/internal/service/notify"
)

func (a *app) notifyCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "try NAME",
		Short: "Send a test message to a notification destination",
		Long: `Send a test message to one of the destinations under notify in the release, and report the result.
No server is needed. The URL and secret come from this shell's environment.`,
		Example: "  doorsill notify try controllers",
	}
	a.configFlag(c)
	return commandGroup("notify", "Test notification destinations", a.setRun(c, func(ctx context.Context, args []string) error {
		r, err := a.loadRelease()
		if err != nil {
			return err
		}
		defer r.Close()
		name := args[0]
		switch destination := r.Notify[name]; {
		case len(r.Notify) == 0:
			return fmt.Errorf("%s has no destination under notify", a.config)
		case destination == nil:
			return fmt.Errorf("there is no destination %q; %s", name, yamlfile.Suggest(name, canon.Keys(r.Notify)))
		case !destination.IsLocal():
			a.showDiagnostics(r.Warnings)
			return fmt.Errorf("nothing was sent, because a variable or file that %s needs is missing", name)
		}
		console := cmp.Or(r.Identity.URLs[identity.OperatorDoor], "http://localhost:7413")
		if err := notify.SendTest(ctx, r.Notify[name], console); err != nil {
			return fmt.Errorf("%s did not accept the test message: %w", name, err)
		}
		a.out.Line("%s accepted the test message.", name)
		return nil
	}))
}

// notifyDestination is an entry under notify in the release, as "doorsill check" reports it.
type notifyDestination struct {
	Name    string   `json:"name"`
	Kind    string   `json:"kind"`
	States  []string `json:"states,omitempty"`
	Actions []string `json:"actions,omitempty"`
	Roles   []string `json:"roles,omitempty"`
	Summary bool     `json:"summary"`
}

func notifyDestinations(r *release.Release) []notifyDestination {
	return each(canon.Keys(r.Notify), func(name string) notifyDestination {
		o := r.Notify[name]
		return notifyDestination{name, o.Kind.Name, o.States, o.Actions, o.Roles, o.Summary}
	})
}

func (out printer) showDestination(d notifyDestination) {
	out.Line("notify %s (%s)", d.Name, d.Kind)
	out.Field("  states", cmp.Or(commaList(d.States), "awaiting_approval, escalated"))
	out.Field("  actions", cmp.Or(commaList(d.Actions), "all"))
	out.Field("  roles", commaList(d.Roles))
	out.Field("  includes", "ids, codes and a link"+when(d.Summary, ", and the summary without its sensitive values"))
	out.BlankLine()
}
