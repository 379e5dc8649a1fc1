package cli

import (
	"errors"
	"log/slog"

	"github.com/spf13/cobra"
)

// logFormatValue is the --log-format flag.
type logFormatValue struct{ json *bool }

func (f logFormatValue) String() string { return either(*f.json, "json", "text") }
func (logFormatValue) Type() string     { return "text|json" }

func (f logFormatValue) Set(text string) error {
	*f.json = text == "json"
	if !*f.json && text != "text" {
		return errors.New("write text or json")
	}
	return nil
}

func (a *app) logFlags(c *cobra.Command) {
	c.Flags().Var(logFormatValue{&a.logJSON}, "log-format", "the format of the log on stderr")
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
