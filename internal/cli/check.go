package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/kernel/text"
)

type checkReport struct {
	OK      bool                 `json:"ok"`
	Release string               `json:"release,omitempty"`
	Faults  yamlfile.Diagnostics `json:"faults"`
	Actions []text.Guarantees    `json:"actions,omitempty"`
	Drafts  []string             `json:"drafts,omitempty"`
	Notify  []notifyDestination  `json:"notify,omitempty"`
}

func (a *app) checkCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "check",
		Short: "Validate a release, and show what each action guarantees",
		Long: `Validate a release (a doorsill.yaml and the files that it includes), report all of its errors, and
show what each action guarantees. No other system is contacted.

Exits 1 if there is an error. A missing environment variable or secret file is only a warning.`,
		Example: `  doorsill check
  doorsill check --config releases/doorsill.yaml`,
	}
	a.configFlag(c)
	a.jsonFlag(c)
	return a.setRun(c, func(context.Context, []string) error {
		r, err := a.loadRelease()
		if faults, ok := errors.AsType[yamlfile.Diagnostics](err); ok && a.json {
			a.out.JSON(checkReport{Faults: faults})
			return exitFailed
		} else if err != nil {
			return err
		}
		defer r.Close()
		actions, err := text.GuaranteesOf(r)
		drafts, destinations := canon.Keys(r.Drafts), notifyDestinations(r)
		report := checkReport{true, r.Digest, append(yamlfile.Diagnostics{}, r.Warnings...), actions, drafts, destinations}
		return a.reply(report, err, func() {
			for _, name := range drafts {
				a.out.Line("%s (%s) is a draft", name, r.Drafts[name].Effect)
			}
			if len(drafts) > 0 {
				a.out.Line("A draft is not offered to agents or run. Review it, then remove its draft: true.")
				a.out.BlankLine()
			}
			for _, g := range actions {
				a.out.showGuarantees(g)
			}
			for _, d := range destinations {
				a.out.showDestination(d)
			}
			a.showDiagnostics(r.Warnings)
			a.out.Line("%s has no faults: %s%s, %s.", a.config, count(len(actions), "action"),
				when(len(drafts) > 0, ", "+count(len(drafts), "draft")),
				count(len(r.Warnings), "warning"))
		})
	})
}

func (out printer) showGuarantees(g text.Guarantees) {
	out.Line("%s (%s)", g.Name, g.Effect)
	out.showFields(g.Fields())
	out.BlankLine()
}

func (out printer) showFields(fields []text.Field) {
	for _, f := range fields {
		out.Field("  "+f.Label, f.Lines...)
	}
}
