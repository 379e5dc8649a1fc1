package cli

import (
	"context"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/internal/base/version"
)

type buildInfo struct {
	Version  string `json:"version"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func (a *app) versionCommand() *cobra.Command {
	c := &cobra.Command{Use: "version", Short: "Print the version"}
	a.jsonFlag(c)
	return a.setRun(c, func(context.Context, []string) error {
		b := buildInfo{version.String(), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
		a.show(b, func() { a.out.Unwrapped("doorsill %s, %s, %s", b.Version, b.Go, b.Platform) })
		return nil
	})
}
