package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/release"
)

func (a *app) releaseDiffCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "diff [FROM] [TO]",
		Short: "Compare two releases",
		Long: `Compare two releases, ignoring formatting and how they are split into files. With one id, compare
the active release with that one. With no id, compare the active release with the local files.`,
	}
	a.configFlag(c)
	return a.runAsOperator(a.serverFlags(c), func(ctx context.Context, o client.Operator, args []string) error {
		from, before, err := a.fetchRelease(ctx, o, args[:len(args)/2])
		if err != nil {
			return err
		}
		to, after := a.config, (*release.Release)(nil)
		if len(args) > 0 {
			to, after, err = a.fetchRelease(ctx, o, args[len(args)-1:])
		} else {
			after, err = a.loadRelease()
		}
		if err != nil {
			return err
		}
		defer after.Close()
		all := append([]release.Difference{}, release.Diff(before, after)...)
		a.show(map[string]any{"from": from, "to": to, "differences": all}, func() {
			a.out.Line("From %s to %s: %s.", from, to, count(len(all), "difference"))
			a.out.showDifferences(all)
		})
		return nil
	})
}

// fetchRelease downloads a release from the server and loads it offline. Someone else wrote it, so it must not read
// local files or run commands.
func (a *app) fetchRelease(ctx context.Context, o client.Operator, args []string) (id string, r *release.Release, err error) {
	got, err := releaseOrActive(ctx, o, args)
	if err != nil {
		return "", nil, err
	}
	options := a.releaseOptions()
	options.Offline = true
	r, err = release.Restore(got.Source, options)
	if err != nil || r.Digest != got.Manifest.Release {
		return "", nil, withHint(fmt.Errorf("this version of doorsill interprets %s differently from the server",
			got.Manifest.ID), "Use the same version of doorsill as the server.")
	}
	return got.Manifest.ID, r, nil
}

func (out printer) showDifferences(all []release.Difference) {
	for _, d := range all {
		out.BlankLine()
		out.Line("%s: %s", joined(" ", d.Kind, d.Name), d.Change)
		for _, e := range d.Edits {
			before, after := formatEditValue(e.Was), formatEditValue(e.Is)
			if before == after { // for example, 7 and "7"
				before, after = string(canon.Bytes(e.Was)), string(canon.Bytes(e.Is))
			}
			for n, text := range []string{before, after} {
				if text != "" {
					out.Line("  %c %s", "-+"[n], joined(": ", e.Field, text))
				}
			}
		}
		for _, note := range d.Notes {
			out.Line("  ! %s", note)
		}
	}
}

func formatEditValue(value any) string {
	if text, ok := value.(string); value == nil || ok && text != "" && text == strings.TrimSpace(text) {
		return text
	}
	return string(canon.Bytes(value))
}
