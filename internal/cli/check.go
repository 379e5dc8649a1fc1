package cli

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/internal/canon"
	"github.com/doorsill/doorsill/internal/contract"
	"github.com/doorsill/doorsill/internal/source"
)

type checked struct {
	OK      bool          `json:"ok"`
	Release string        `json:"release,omitempty"`
	Faults  source.Faults `json:"faults"`
	Actions []guarantees  `json:"actions,omitempty"`
	Notify  []destination `json:"notify,omitempty"`
}

func (a *app) check() *cobra.Command {
	c := &cobra.Command{
		Use:   "check",
		Short: "Find every fault of a release, and say what each action guarantees",
		Long: `Find every fault of a release, and say what each action guarantees. It reaches
no other system. A fault exits 1; a missing variable or file is only a warning.`,
		Example: "  doorsill check --config releases/doorsill.yaml",
	}
	a.configFlag(c)
	a.jsonFlag(c)
	return a.does(c, func(context.Context, []string) error {
		r, err := a.load()
		if faults, is := errors.AsType[source.Faults](err); is && a.json {
			a.out.JSON(checked{Faults: faults})
			return exitFailed
		} else if err != nil {
			return err
		}
		defer r.Close()
		actions, err := guaranteesOf(r)
		if err != nil {
			return err
		}
		a.show(checked{true, r.Digest, append(source.Faults{}, r.Warnings...), actions, destinationsOf(r)}, func() {
			for _, g := range actions {
				a.showGuarantees(g)
			}
			for _, d := range destinationsOf(r) {
				a.showDestination(d)
			}
			a.faults(r.Warnings)
			a.out.Line("%s has no faults: %s, %s.", a.config, count(len(actions), "action"), count(len(r.Warnings), "warning"))
		})
		return nil
	})
}

func (a *app) showGuarantees(g guarantees) {
	a.out.Line("%s (%s)", g.Name, g.Effect)
	if g.Effect != contract.Read {
		a.out.Field("  write", conditionalWords[g.ConditionalWrite])
		a.out.Field("  readback", readbackWords(g))
		a.out.Field("  resend", resendWords(g)...)
	}
	a.showDemands(g.demands)
	a.out.Field("  approval", when(g.AlwaysApprove, "always, whatever the rules say"))
	a.out.Field("  rules", append(each(g.Rules, ruleWords), when(len(g.Rules) == 0, "none, so every proposal is blocked"))...)
	a.out.Field("  services", each(g.Services, serviceWords)...)
	a.out.Field("  budgets", append(each(g.Budgets, budgetWords), when(len(g.Budgets) == 0, "none"))...)
	a.out.Gap()
}

var conditionalWords = map[bool]string{
	true:  "conditional: the target refuses it if the state has moved",
	false: "not conditional: state is checked only up to the gate",
}

func readbackWords(g guarantees) string {
	if g.Readback == nil {
		return "none: it can be reported, never verified"
	}
	return "through " + strings.Join(g.Readback, " and ") + map[string]string{
		"same":    ", by the same path as the write",
		"other":   ", by another path than the write",
		"unknown": "; whether by another path depends on a missing value",
	}[g.ReadbackPath]
}

func resendWords(g guarantees) []string {
	if len(g.SafeResend) == 0 {
		return []string{"never, once an attempt is in doubt"}
	}
	return each(g.SafeResend, func(ground string) string {
		switch ground {
		case "replay":
			return "safe for " + g.DedupesFor.String() + ", to ask the target what came of the key (replay)"
		case "dedupes_for":
			return "safe for " + g.DedupesFor.String() + ": the target drops a repeated key (dedupes_for)"
		case "conditional":
			return "safe: the target refuses the second write (conditional)"
		}
		return "safe if still absent " + g.SettlesWithin.String() + " after the deadline (settles_within)"
	})
}

func ruleWords(rule clause) string {
	words := rule.Name + ": " + rule.Then + prefixed(" when ", written(rule.When))
	if rule.Quorum != nil {
		words += "; " + quorumWords(*rule.Quorum)
	}
	return words
}

func serviceWords(rule clause) string {
	ask := rule.Ask
	return rule.Name + ": asks " + ask.Connector + prefixed(" by AuthZEN at ", ask.AuthZEN) + prefixed(" by OPA at ", ask.OPA) +
		when(ask.Keys != nil, ", for a signed answer") + ", which can only tighten; if it wants approval, " + quorumWords(*rule.Quorum)
}

func budgetWords(b clause) string {
	return b.Name + ": " + written(b.Amount) + written(b.Count) + " in " + b.Window + prefixed(" per ", written(b.Per))
}

// written puts a value of the release on one line.
func written(value any) string {
	return when(value != nil, strings.Join(strings.Fields(canon.Text(value)), " "))
}
