package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/internal/cli/importer/openapi"
	"github.com/doorsill/doorsill/internal/local/toolset"
)

func (a *app) importOpenAPICommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "openapi FILE",
		Short: "Generate draft contracts from an OpenAPI description",
		Long: `Print a release with a draft contract for each operation in an OpenAPI 3.0, 3.1 or Swagger 2.0
description, in JSON or YAML. FILE can be - for stdin. No other file or URL is read. A draft is not
offered to agents or run until you remove its "draft: true".

Operations that cannot be imported are skipped and listed on stderr. The flags that select
operations accept * and can be repeated.`,
		Example: `  doorsill import openapi tracker.yaml > doorsill.yaml
  doorsill import openapi swagger.v1.json --url https://git.example.com --tag issue > gitea.yaml`,
		ValidArgsFunction: cobra.FixedCompletions([]string{"json", "yaml", "yml"}, cobra.ShellCompDirectiveFilterFileExt),
	}
	var o openapi.Options
	nonEmptyFlag(c, &o.Name, "name",
		"a `name` for the connector and the prefix of its actions (default: a word of the API's title)")
	nonEmptyFlag(c, &o.URL, "url", "the API's base `URL`; if it has no path, the description's base path is added")
	c.Flags().StringSliceVar(&o.Operations, "operation", nil, "import only the operation with this `id`")
	c.Flags().StringArrayVar(&o.Tags, "tag", nil, "import only operations with this `tag`")
	c.Flags().StringArrayVar(&o.Paths, "path", nil, "import only operations on this `path`, as written in the description")
	c.Flags().StringSliceVar(&o.Methods, "method", nil, "import only operations with this HTTP `method`")
	return a.setRun(c, func(_ context.Context, args []string) error {
		if err := toolset.CheckName(o.Name); o.Name != "" && err != nil {
			return usageError{err}
		}
		drafts, err := a.draftFromOpenAPI(args[0], o)
		if faulty, ok := errors.AsType[openapi.OptionError](err); ok {
			return usageError{faulty}
		} else if err != nil {
			return err
		}
		for _, s := range drafts.Skipped {
			a.errOut.Unwrapped("Skipped %s: %v", s.Operation, s.Reason)
		}
		if drafts.Count == 0 {
			return errors.New("no operation could be imported")
		}
		if _, err := a.Stdout.Write(drafts.Release); err != nil {
			return err
		}
		a.errOut.Line("Drafted %s%s. None runs until you have reviewed it and removed its draft: true.",
			count(drafts.Count, "action"),
			when(drafts.Skipped != nil, ", and skipped "+count(len(drafts.Skipped), "operation")))
		return nil
	})
}

func (a *app) draftFromOpenAPI(path string, o openapi.Options) (*openapi.Drafts, error) {
	from := a.Stdin
	if path != "-" {
		file, err := os.Open(path)
		if err != nil && strings.Contains(path, "://") {
			return nil, withHint(errors.New("descriptions are not downloaded from URLs"),
				"Download it and pass the file, or pipe it in and pass -.")
		} else if err != nil {
			return nil, err
		}
		defer file.Close()
		from = file
	}
	drafts, err := openapi.Import(from, o)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", either(path == "-", "stdin", path), err)
	}
	return drafts, nil
}
