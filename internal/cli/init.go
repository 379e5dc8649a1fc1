package cli

import (
	"cmp"
	"context"
	_ "embed" // for the starter
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/internal/assure"
	"github.com/doorsill/doorsill/internal/release"
)

//go:embed starter.yaml
var starterRelease []byte

//go:embed starter_scenarios.yaml
var starterScenarios []byte

const (
	schemaFile = "doorsill.schema.json"

	// exampleInvoice exists in the practice ERP.
	exampleInvoice = "INV-1001"
	examplePayment = "payment.release invoice=" + exampleInvoice + " amount='500 GBP' beneficiary=acme"
)

const firstStepsText = `Start the practice bank and the server, each in its own terminal:
  doorsill demo bank
  doorsill serve

Check and test the release, and do a dry run of a payment:
  doorsill check
  doorsill test
  doorsill try ` + examplePayment + `

Give an agent a token, and make the payment:
  agent=$(doorsill grants create --requestor clerk --agent payer --action payment.release)
  doorsill propose --token "$agent" ` + examplePayment + `

A larger payment waits for your approval:
  doorsill propose --token "$agent" payment.release invoice=INV-1002 amount='5000 GBP' beneficiary=acme
  doorsill intents approve ID`

func (a *app) initCommand() *cobra.Command {
	return a.setRun(&cobra.Command{
		Use:   "init [DIR]",
		Short: "Create an example doorsill.yaml to adapt to your own API",
		Long: `Create a commented doorsill.yaml for a payment at the practice bank, test scenarios for it, and a
JSON Schema for your editor. Existing files are never overwritten.`,
		Example: `  doorsill init
  doorsill init payments`,
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
	}, func(_ context.Context, args []string) error {
		dir := cmp.Or(strings.Join(args, ""), ".")
		if err := a.writeStarter(dir); err != nil {
			return err
		}
		a.out.BlankLine()
		if dir != "." {
			a.out.Line("Run the following commands in %s.", dir)
		}
		a.out.UnwrappedLines(firstStepsText)
		return nil
	})
}

func (a *app) writeStarter(dir string) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	config, schema := filepath.Join(dir, configFile), filepath.Join(dir, schemaFile)
	err := a.createFile(config, starterRelease)
	if errors.Is(err, fs.ErrExist) {
		return withHint(fmt.Errorf("%s already exists, and was not changed", config),
			"Choose another folder: doorsill init DIR")
	} else if err != nil {
		return err
	}
	scenarios := filepath.Join(dir, assure.Folder)
	if err := os.Mkdir(scenarios, 0o777); err == nil { // leave an existing folder alone
		if err := a.createFile(filepath.Join(scenarios, "payments.yaml"), starterScenarios); err != nil {
			return err
		}
	}
	err = a.createFile(schema, release.Schema)
	if errors.Is(err, fs.ErrExist) {
		a.out.Line("Kept %s. `doorsill schema` prints the current one.", schema)
		return nil
	}
	return err
}

func (a *app) schemaCommand() *cobra.Command {
	c := &cobra.Command{
		Use:     "schema",
		Short:   "Print the JSON Schema of doorsill.yaml",
		Example: "  doorsill schema > " + schemaFile,
	}
	return a.setRun(c, func(context.Context, []string) error {
		_, err := a.Stdout.Write(release.Schema)
		return err
	})
}
