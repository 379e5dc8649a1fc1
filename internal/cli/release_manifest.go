package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/base/canon"
)

func (a *app) releaseManifestCommand() *cobra.Command {
	c := &cobra.Command{
		Use: "manifest [ID]", Short: "Print a release's signed manifest",
		Example: "  doorsill release manifest > manifest.txt",
	}
	return a.runAsOperator(a.serverFlags(c), func(ctx context.Context, o client.Operator, args []string) error {
		got, err := releaseOrActive(ctx, o, args)
		return a.reply(map[string]string{"signed": got.Signed}, err, func() { _, _ = fmt.Fprint(a.Stdout, got.Signed) })
	})
}

func (a *app) releaseVerifyCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "verify FILE",
		Short: "Verify a signed manifest, offline",
		Long: `Verify that a manifest was signed by a key that you trust. With --config, also verify that the local
files match the manifest. No server is needed. Exits 1 if either check fails.`,
		Example:           "  doorsill release verify manifest.txt --key doorsill.pub --config doorsill.yaml",
		ValidArgsFunction: completeFiles,
	}
	given := keyFlag(c)
	requireFlags(c, "key")
	a.configFlag(c)
	a.jsonFlag(c)
	return a.setRun(c, func(_ context.Context, args []string) error {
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
			err = a.checkConfigMatchesManifest(m)
		}
		return a.reply(m, err, func() {
			a.out.showManifest(m, true)
			a.out.Field("Signed", "yes: by a key that you gave")
			a.out.Field("Files", when(c.Flags().Changed("config"), a.config+" is this release"))
		})
	})
}

// checkConfigMatchesManifest returns an error that names the differing parts if the local files are not the manifest's
// release.
func (a *app) checkConfigMatchesManifest(m api.Manifest) error {
	r, err := a.loadRelease()
	if err != nil {
		return err
	}
	defer r.Close()
	here := r.Manifest
	if here.Release == m.Release && here.Files == m.Files {
		return nil
	} else if here.Release == m.Release {
		return fmt.Errorf("%s is equivalent to %s, but differs in a description, rekey, formatting or file names",
			a.config, m.ID)
	}
	versionsDiffer := canon.Text(here.Versions) != canon.Text(m.Versions) && len(here.Versions)+len(m.Versions) > 0
	parts := []string{when(here.Policy != m.Policy, "policy"), when(versionsDiffer, "versions")}
	for _, pair := range [][2]map[string]string{
		{here.Contracts, m.Contracts}, {here.Connectors, m.Connectors}, {here.Packs, m.Packs},
	} {
		for _, name := range slices.Compact(slices.Sorted(slices.Values(append(canon.Keys(pair[0]), canon.Keys(pair[1])...)))) {
			parts = append(parts, when(pair[0][name] != pair[1][name], name))
		}
	}
	return fmt.Errorf("%s is not the release %s%s", a.config, m.ID, prefixed("; it differs in ", joined(", ", parts...)))
}
