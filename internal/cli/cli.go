package cli

import (
	"context"
	"fmt"
	"log/slog"
	"os"

	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/server"
	"github.com/spf13/pflag"
)

func Main() int {
	c := server.Config{Environ: os.Environ(), Log: slog.Default()}
	pflag.StringVar(&c.Release, "config", "", "")
	pflag.StringVar(&c.Data, "data", "", "")
	pflag.StringVar(&c.Listen.Agent, "agent-addr", "", "")
	pflag.StringVar(&c.Listen.Worker, "worker-addr", "", "")
	pflag.StringVar(&c.Listen.Operator, "operator-addr", "", "")
	pflag.Parse()
	var err error
	if pflag.Arg(0) == "check" {
		_, err = release.Load(c.Release, server.ReleaseOptions(nil))
	} else if _, err = server.Start(context.Background(), c); err == nil {
		select {}
	}
	if err != nil {
		fmt.Println(err)
		return 1
	}
	return 0
}
