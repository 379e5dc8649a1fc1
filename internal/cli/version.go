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

// build describes this binary.
func build() buildInfo {
	return buildInfo{version.String(), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
}

func (a *app) version() *cobra.Command {
	c := &cobra.Command{Use: "version", Short: "Print the version"}
	a.jsonFlag(c)
	return a.does(c, func(context.Context, []string) error {
		b := build()
		a.show(b, func() { a.out.Whole("doorsill %s, %s, %s", b.Version, b.Go, b.Platform) })
		return nil
	})
}
