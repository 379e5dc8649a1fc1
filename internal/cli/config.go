package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/connector/mcp"
	"github.com/doorsill/doorsill/internal/local/toolset"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/server"
)

const configFile = "doorsill.yaml"

func (a *app) checkConfigExists() error {
	if _, err := os.Stat(a.config); errors.Is(err, fs.ErrNotExist) {
		return withHint(fmt.Errorf("there is no %s", a.config), "Create one with `doorsill init`, or pass yours with --config.")
	}
	return nil
}

// loadRelease loads the release given by --config. A missing secret is only a warning, so that a release can be checked
// on a machine that does not have its secrets.
func (a *app) loadRelease() (*release.Release, error) { return a.loadReleaseAs(false) }

func (a *app) loadReleaseAs(asWorker bool) (*release.Release, error) {
	if err := a.checkConfigExists(); err != nil {
		return nil, err
	}
	options := a.releaseOptions()
	options.Worker = asWorker
	return release.Load(a.config, options)
}

func (a *app) releaseOptions() release.Options {
	options := server.ReleaseOptions(mcp.Options{Environ: a.Environ, Log: a.logger()})
	options.Upgrade = toolset.Upgrade
	options.Lenient = true
	return options
}

// showDiagnostics prints one diagnostic per line, in the file:line format that editors understand.
func (a *app) showDiagnostics(all yamlfile.Diagnostics) {
	fatal := 0
	for _, fault := range all {
		a.errOut.Unwrapped("%s", fault)
		if !fault.Warning {
			fatal++
		}
	}
	if fatal > 0 {
		a.errOut.Line("doorsill: found %s", count(fatal, "fault"))
	}
}

func (a *app) configFlag(c *cobra.Command) {
	c.Flags().StringVarP(&a.config, "config", "c", configFile, "the release's main `file`")
}
