package cli

import (
	"cmp"
	"context"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

type buildInfo struct {
	Version  string `json:"version"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

// build describes this binary. Go derives the version from the tag or the commit.
func build() buildInfo {
	b := buildInfo{"unknown", runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
	if info, ok := debug.ReadBuildInfo(); ok {
		b.Version = cmp.Or(info.Main.Version, b.Version)
	}
	return b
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
