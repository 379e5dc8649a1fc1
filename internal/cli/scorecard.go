package cli

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/internal/assure/scorecard"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
)

func (a *app) scorecardCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "scorecard [FILE...]",
		Short: "Score how much of a system would survive replacing the agent",
		Long: `Score how much would survive replacing the agent's runtime, in seven areas: identity, state,
context, action, authority, evidence and recovery. An area scores 2 if you own it and its test has
just passed, 1 if its gap has an owner and a deadline, and otherwise 0. The effective score is the
lowest of the seven.

By default the release is scored, by running its scenarios; --system and --drill score something
else. Exits 1 if the effective score is below --need.`,
		Example: `  doorsill scorecard --remedies remedies.yaml
  doorsill scorecard --template > other.yaml; doorsill scorecard --system other.yaml
  doorsill scorecard --drill record.jsonl --key doorsill.pub`,
	}
	var remedies, system, intent string
	export := &recordSource{app: a, keys: keyFlag(c)}
	need := c.Flags().Int("need", 1, "the minimum effective `score`: 1 or 2")
	template := c.Flags().Bool("template", false, "print an empty file for --system")
	nonEmptyFlag(c, &remedies, "remedies", "a `file` with an owner and a deadline for each gap in the release")
	nonEmptyFlag(c, &system, "system", "score another system, from this completed template `file`")
	nonEmptyFlag(c, &export.path, "drill", "check that this `export` alone answers the question for each area")
	nonEmptyFlag(c, &intent, "intent", "with --drill, check only the intent with this `id`")
	c.MarkFlagsMutuallyExclusive("remedies", "system", "drill", "template")
	return a.runCheck(c, func(ctx context.Context, paths []string) (err error) {
		var sheet scorecard.Sheet
		switch path := remedies + system; {
		case *need != 1 && *need != 2:
			return usageErrorf("--need must be 1 or 2; a score of 0 always fails")
		case export.path == "" && (intent != "" || len(*export.keys) > 0):
			return usageErrorf("--intent and --key require --drill")
		case len(paths) > 0 && (*template || system+export.path != ""):
			return usageErrorf("unexpected argument %q", paths[0])
		case *template:
			_, err = io.WriteString(a.Stdout, scorecard.Template())
			return err
		case export.path != "":
			return a.runDrill(ctx, export, intent)
		case path != "":
			text, err := yamlfile.ReadFile(path)
			if err != nil {
				return err
			}
			sheet, err = scorecard.ReadSheet(path, text, system == "")
			if err != nil {
				return err
			}
		}
		if system != "" {
			return a.showScorecard(sheet.Score(time.Now()), *need)
		}
		return a.withScenarios(ctx, paths, func(ctx context.Context, r scenarioRun) error {
			card, err := sheet.ScoreRelease(ctx, r.stage, r.report, a.releaseOptions(), time.Now())
			if err != nil {
				return err
			}
			return a.showScorecard(card, *need)
		})
	})
}

func (a *app) showScorecard(card scorecard.Card, need int) error {
	ok := card.Effective >= need
	a.show(struct {
		OK bool `json:"ok"`
		scorecard.Card
	}{ok, card}, func() {
		a.out.Line("%s", card.System)
		for _, s := range card.Scores {
			lines := append([]string{prefixed("passed: ", commaList(s.Passed))}, s.Gaps...)
			a.out.Field(fmt.Sprintf("%d %s", s.Score, s.Primitive),
				append(lines, when(s.Owner != "", s.Owner+" is to fix this by "+s.Until))...)
		}
		a.out.BlankLine()
		a.out.Line("The effective score is %d%s.", card.Effective, when(card.Effective == 0, ", which blocks"))
	})
	return exitUnless(ok)
}

func (a *app) runDrill(ctx context.Context, export *recordSource, intent string) error {
	drill := scorecard.NewDrill(a.releaseOptions(), intent)
	if err := export.forEachEntry(ctx, "", drill.Visit); err != nil {
		return err
	}
	result, err := drill.Finish()
	if err != nil {
		return err
	}
	a.show(result, func() {
		for _, q := range result.Questions {
			a.out.Field(q.Primitive, q.Question,
				fmt.Sprintf("Answered for %d of %s.", q.Answered, count(result.Intents, "intent")),
				prefixed("For "+q.Intent+": ", q.Answer), prefixed("NOT for "+q.Intent+": ", q.Lacks))
			a.out.BlankLine()
		}
		a.out.Line("The export %s all seven questions.", either(result.OK, "answers", "does not answer"))
	})
	return exitUnless(result.OK)
}
