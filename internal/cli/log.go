package cli

import (
	"errors"
	"log/slog"

	"github.com/spf13/cobra"
)

func (a *app) logFlags(c *cobra.Command) {
	c.Flags().Var(customValue{"text|json", "text", func(text string) error {
		a.logJSON = text == "json"
		if !a.logJSON && text != "text" {
			return errors.New("write text or json")
		}
		return nil
	}}, "log-format", "the format of the log on stderr")
	c.Flags().TextVar(&a.logLevel, "log-level", slog.LevelInfo,
		"the minimum log `level`: debug (logs every event), info, warn or error")
}

func (a *app) logger() *slog.Logger {
	options := &slog.HandlerOptions{Level: a.logLevel}
	if a.logJSON {
		return slog.New(slog.NewJSONHandler(a.Stderr, options))
	}
	return slog.New(slog.NewTextHandler(a.Stderr, options))
}
