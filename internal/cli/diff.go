package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/canon"
	"github.com/doorsill/doorsill/internal/release"
)

func (a *app) diffReleases() *cobra.Command {
	c := &cobra.Command{
		Use:   "diff [FROM] [TO]",
		Short: "Say what differs between two releases, by meaning",
		Long: `Say what differs between two releases, however each is spelled or split into files.
With one id, from the active release to that; with none, from it to the files here.`,
	}
	a.configFlag(c)
	return a.asPerson(a.serverFlags(c), func(ctx context.Context, o client.Operator, args []string) error {
		from, was, err := a.fetch(ctx, o, args[:len(args)/2])
		if err != nil {
			return err
		}
		to, is := a.config, (*release.Release)(nil)
		if len(args) > 0 {
			to, is, err = a.fetch(ctx, o, args[len(args)-1:])
		} else if is, err = a.load(); err == nil {
			is.Close()
		}
		if err != nil {
			return err
		}
		all := append([]release.Difference{}, release.Diff(was, is)...)
		a.show(map[string]any{"from": from, "to": to, "differences": all}, func() {
			a.out.Line("From %s to %s: %s.", from, to, count(len(all), "difference"))
			a.showDifferences(all)
		})
		return nil
	})
}

// fetch loads a server's release here. It is inert, since someone else wrote it.
func (a *app) fetch(ctx context.Context, o client.Operator, args []string) (id string, r *release.Release, err error) {
	got, err := named(ctx, o, args)
	if err != nil {
		return "", nil, err
	}
	options := a.releaseOptions()
	options.Inert = true
	if r, err = release.Restore(got.Source, options); err != nil || r.Digest != got.Manifest.Release {
		return "", nil, hint(fmt.Errorf("%s means something else here than at the server", got.Manifest.ID), "Run the server's version of doorsill.")
	}
	return got.Manifest.ID, r, nil
}

func (a *app) showDifferences(all []release.Difference) {
	for _, d := range all {
		a.out.Gap()
		a.out.Line("%s: %s", joined(" ", d.Kind, d.Name), d.Change)
		for _, e := range d.Edits {
			was, is := spelled(e.Was), spelled(e.Is)
			if was == is { // such as a number and its digits as text
				was, is = string(canon.Bytes(e.Was)), string(canon.Bytes(e.Is))
			}
			for n, text := range []string{was, is} {
				if text != "" {
					a.out.Line("  %c %s", "-+"[n], joined(": ", e.Field, text))
				}
			}
		}
		for _, note := range d.Notes {
			a.out.Line("  ! %s", note)
		}
	}
}

func spelled(value any) string {
	if text, is := value.(string); value == nil || is && text != "" && text == strings.TrimSpace(text) {
		return text
	}
	return string(canon.Bytes(value))
}

func (a *app) releaseManifest() *cobra.Command {
	c := &cobra.Command{Use: "manifest [ID]", Short: "Print a release's signed manifest", Example: "  doorsill release manifest > manifest.txt"}
	return a.asPerson(a.serverFlags(c), func(ctx context.Context, o client.Operator, args []string) error {
		got, err := named(ctx, o, args)
		return a.reply(map[string]string{"signed": got.Signed}, err, func() { _, _ = fmt.Fprint(a.Stdout, got.Signed) })
	})
}

func (a *app) verifyManifest() *cobra.Command {
	c := &cobra.Command{
		Use:   "verify FILE",
		Short: "Check a signed manifest, offline",
		Long: `Check that a key of yours has signed a manifest, with no server. With --config, also
check that those files are the release. It exits 1 if either is not so.`,
		Example:           "  doorsill release verify manifest.txt --key doorsill.pub --config doorsill.yaml",
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault),
	}
	given := keyFlag(c)
	require(c, "key")
	a.configFlag(c)
	a.jsonFlag(c)
	return a.does(c, func(_ context.Context, args []string) error {
		keys, err := parseKeys(*given)
		if err != nil {
			return err
		}
		text, err := readText(args[0])
		if err != nil {
			return err
		}
		m, err := evidence.OpenManifest(text, keys)
		if err != nil {
			return fmt.Errorf("%s does not verify: %w", args[0], err)
		}
		if c.Flags().Changed("config") {
			err = a.matches(m)
		}
		return a.reply(m, err, func() {
			a.describeManifest(m, true)
			a.out.Field("Signed", "yes: by a key that you gave")
			a.out.Field("Files", when(c.Flags().Changed("config"), a.config+" is this release"))
		})
	})
}

// matches checks that the files here are the release of a manifest, and else names the parts that are not.
func (a *app) matches(m api.Manifest) error {
	r, err := a.load()
	if err != nil {
		return err
	}
	defer r.Close()
	here := r.Manifest
	if here.Release == m.Release && here.Files == m.Files {
		return nil
	} else if here.Release == m.Release {
		return fmt.Errorf("%s means the same as %s, but is written otherwise: in a description, in rekey, or in its spelling or the names of its files", a.config, m.ID)
	}
	parts := []string{when(here.Policy != m.Policy, "policy"), when(canon.Text(here.Versions) != canon.Text(m.Versions) && len(here.Versions)+len(m.Versions) > 0, "versions")}
	for _, pair := range [][2]map[string]string{{here.Contracts, m.Contracts}, {here.Connectors, m.Connectors}, {here.Packs, m.Packs}} {
		for _, name := range slices.Compact(slices.Sorted(slices.Values(append(canon.Keys(pair[0]), canon.Keys(pair[1])...)))) {
			parts = append(parts, when(pair[0][name] != pair[1][name], name))
		}
	}
	return fmt.Errorf("%s is not the release %s%s", a.config, m.ID, prefixed("; it differs in ", joined(", ", parts...)))
}
