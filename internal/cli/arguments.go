package cli

import (
	"encoding/json"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/door"
)

const argumentsHelp = `Pass the arguments as name=value pairs, which are converted to the types in the action's schema, or
as one JSON object with --args.`

// argumentsFlag adds --args. The returned function builds an action's arguments from that flag or from name=value
// pairs.
func (a *app) argumentsFlag(c *cobra.Command) func(pairs []string) (json.RawMessage, error) {
	var whole string
	nonEmptyFlag(c, &whole, "args", "the arguments as `JSON`, @FILE, or - for stdin")
	c.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
		if strings.HasPrefix(err.Error(), "unknown flag") {
			return usageErrorf("%v; pass an action's arguments as name=value", err)
		}
		return err
	})
	return func(pairs []string) (json.RawMessage, error) {
		switch {
		case whole == "":
			return parseArgumentPairs(pairs)
		case len(pairs) > 0:
			return nil, usageErrorf("give either name=value pairs or --args, not both")
		}
		return a.readJSON("--args", whole)
	}
}

func parseArgumentPairs(pairs []string) (json.RawMessage, error) {
	args := canon.Object{}
	for _, pair := range pairs {
		name, value, ok := strings.Cut(pair, "=")
		if !ok || name == "" {
			return nil, usageErrorf("%q is not name=value; quote a value with spaces, as in amount='500 GBP'", pair)
		}
		if args[name] != nil {
			return nil, usageErrorf("%s is given twice; for a list, write JSON, as in %[1]s='[\"a\",\"b\"]'", name)
		}
		args[name] = value
	}
	return canon.Bytes(args), nil
}

// readJSON reads a flag whose value is JSON, @FILE or - for stdin. It returns nil if the flag is not set. The JSON is
// validated but not re-encoded, so that numbers are not rounded and duplicate keys are not dropped.
func (a *app) readJSON(flag, from string) (json.RawMessage, error) {
	if from == "" {
		return nil, nil
	}
	var in io.Reader = strings.NewReader(from)
	if from == "-" {
		in = a.Stdin
	} else if path, ok := strings.CutPrefix(from, "@"); ok {
		f, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer f.Close()
		in = f
	}
	data, err := io.ReadAll(io.LimitReader(in, door.MaxBody+1))
	if err != nil {
		return nil, err
	}
	if len(data) > door.MaxBody {
		return nil, usageErrorf("%s may have at most %d bytes", flag, door.MaxBody)
	}
	if _, err := canon.Parse(data); err != nil {
		return nil, usageErrorf("%s cannot be read as JSON: %v", flag, err)
	}
	return data, nil
}
